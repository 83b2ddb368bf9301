listen: {{.Listen}}
api: {listen: "{{.API}}"}
data: {{.Dir}}/data
upstreams:
  origin: {servers: ["http://{{.Origin}}"]}
routes:
  all:
    match: /
    upstream: origin
    cache: {{.Cache}}
