# yaml-language-server: $schema=weir.schema.json
# weir's configuration. Check it with `weir check`, start with `weir run`, and apply changes with
# `weir reload`. Every key is described in docs/configuration.md.
listen: 127.0.0.1:8080
api:
  listen: 127.0.0.1:8081 # its token is written to the data folder
data: ./weir-data
# access_log: stdout
# trusted_proxies: [10.0.0.0/8] # load balancers whose X-Forwarded-* fields are believed

cache:
  memory: 256MB

upstreams:
  app:
    servers: ["http://localhost:3000"]
    # health: {path: /healthz}
    # pool: {max: auto} # send no more at once than the app can bear

routes:
  # Everything goes to the app, and is cached as far as the app's own headers allow.
  site:
    match: /
    upstream: app
    # limits: [{key: "{ip}", rate: 100/s}]
    # fallback: {status: 503, body: "Back in a minute."}

  # With a ttl, a page is cached even if the app says nothing. The app then gets no cookies or other
  # headers for it, so that it cannot make the page for one user.
  # product:
  #   match: GET /products/{sku}
  #   upstream: app
  #   cache:
  #     ttl: 30s
  #     stale_while_revalidate: 30s
  #     tags: ["sku:{sku}"] # weir purge --tag sku:42
