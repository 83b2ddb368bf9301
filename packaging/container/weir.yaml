# The image's configuration: one backend, cached as far as its own headers allow. Mount your own in its place.
upstreams:
  app: {servers: ["${WEIR_UPSTREAM}"]}
routes:
  site: {match: /, upstream: app}
