# A template. What is named after .Generation is replaced at each reload, so nothing may be kept by name.
listen: ["{{.Plain}}", "https://{{.Secure}}"]
tls: {cert: site.pem}
api: {listen: "{{.API}}", token: "{{.Token}}"}
access_log: access.log
cache: {memory: 8MB}
bus: {dedupe: 1m, history: 30s}
{{if .Traced}}
tracing: {otlp: "{{.Collector}}", sample: 0.1, service: "weir-{{.Generation}}"}
{{end}}

upstreams:
  app: &app
    servers: ["{{index .Servers 0}}", "{{index .Servers 1}}"]
    timeout: 3s
    health: {path: /healthz, every: 1s, passive: {max_cooldown: 1s}}
    breaker: {max_cooldown: 1s}
  app-{{.Generation}}: *app

routes:
  hot: {match: "GET /hot/{n}", upstream: app, cache: {ttl: 1h}}
  cold: {match: "GET /cold/{n}", upstream: app, cache: {ttl: 10m, tags: ["cold:{n}"]}}
  stale: {match: "GET /stale/{n}", upstream: app, cache: {ttl: 1s, stale_while_revalidate: 30s}}
  purged: {match: "GET /purged/{n}", upstream: app, cache: {ttl: 1h, tags: ["purged:{n}"]}}
  switched: {match: "GET /switched/{n}", upstream: app, cache: {ttl: 1s}, fallback: {status: 503, body: later}}
  batch: {match: GET /batch, upstream: app, batch: {param: ids, id: id}, cache: {ttl: 1m}}
  page:
    match: GET /page/{few}/{n}
    merge: {parts: {hot: "/hot/{few}", aging: "/stale/{few}", cold: "/cold/{n}"}}
  pass: {match: [/echo, /events, /large], upstream: app, cache: false}
  limited:
    match: GET /limited
    upstream: app
    cache: {ttl: 1h}
    limits: [{key: "{header.X-Caller}", rate: 1/m}, {key: "{header.X-Caller}", concurrent: 2}]
  signup: {match: POST /signups, publish: soak.signup}
  order: {match: POST /work/orders, queue: orders}
  passing-{{.Generation}}: {match: "GET /passing/{n}", upstream: "app-{{.Generation}}", cache: {ttl: 1m}}

groups:
  pulled: {topics: ["soak.*"], retry: &retry {attempts: 100, backoff: 100ms, max_backoff: 1s}}
  pushed: {topics: ["soak.*"], qos: 2, push: {upstream: app, path: /work/pushed}, retry: *retry}
  doomed: {topics: [soak.signup], push: {upstream: app, path: /refuse}, retry: *retry}
  bulk: {topics: [bulk], qos: 2, purge: [bulk]}
  purging: {topics: [soak.keyed], purge: ["cold:{body.n}"]}
  passing-{{.Generation}}: {topics: [soak.keyed], push: {upstream: "app-{{.Generation}}", path: /echo}}

queues:
  orders: {push: {upstream: app}, retry: *retry}
  tasks: {retry: *retry}
  ticks: {push: {upstream: app, path: /work/ticks}, retry: *retry}

schedules:
  tick: {every: 1s, queue: ticks, payload: {n: 0}}
