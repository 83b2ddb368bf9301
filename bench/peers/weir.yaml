listen: {{if .TLS}}https://{{end}}{{.Listen}}
api: {listen: "{{.API}}", token: "{{.Secret}}"}
data: {{.Dir}}/data
{{- if .TLS}}
tls: {cert: {{.Dir}}/site.pem}
{{- end}}
{{- if .Impatient}}
clients: {header_timeout: {{.ClientTimeout}}, body_timeout: {{.ClientTimeout}}, send_timeout: {{.ClientTimeout}}}
{{- end}}
{{- if .Memory}}
cache: {memory: {{.Memory}}{{if .Policy}}, policy: {{.Policy}}{{end}}}
{{- end}}
{{- if and .Keys (not .Missing)}}
cache: {memory: 8GB}
{{- end}}
{{- if .Logged}}
access_log: {{.Dir}}/access.log
{{- end}}
{{- if .Sample}}
tracing: {otlp: "http://{{.Origin}}", sample: {{.Sample}}}
{{- end}}
{{- if .Store}}
stores:
  shared: { {{- .Store}}: [{{range .Shards}}"{{.}}", {{end}}]}
{{- end}}
upstreams:
  origin: {servers: ["http://{{.Origin}}"]}
{{- if .Backends}}
  backends:
    servers: [{{range .Backends}}"http://{{.}}", {{end}}]
    {{- if eq .Pool "auto"}}
    pool: {max: auto}
    {{- end}}
{{- end}}
{{- if .Receiver}}
  receiver: {servers: ["http://{{.Receiver}}"]}
{{- end}}
{{- if .Bus}}
{{- if .Jobs}}
bus: {max_history: 5000000} # The checks count every record.
queues:
{{- else}}
{{- if .Peers}}
bus:
  cluster: {name: n{{.Node}}, listen: "{{index .Peers .Node}}", peers: [{{range .Peers}}"{{.}}", {{end}}], secret: "{{.Secret}}"}
{{- else if .Broker}}
bus: {rabbitmq: "amqp://guest:guest@{{.Broker}}"}
{{- end}}
groups:
{{- end}}
{{- range $group, $topic := .Subscriptions}}
  {{$group}}:
    {{- if $.Jobs}}
    lease: 30s # The default, so that a queue has a key.
    {{- else}}
    topics: [{{$topic}}]
    qos: {{$.QoS}}
    {{- end}}
    {{- if $.Concurrency}}
    push: {upstream: receiver, path: {{$.PushPath}}}
    concurrency: {{$.Concurrency}}
    {{- end}}
{{- end}}
{{- end}}
routes:
{{- if .Writes}}
  write: {match: POST {{.WritePath}}, queue: {{.Queue}}}
{{- end}}
{{- if .Backends}}
  work: {match: /work, upstream: backends, cache: false}
{{- end}}
{{- if .Parts}}
  part: {match: /part/, upstream: origin}
  page:
    match: GET /page{{.Parts}}
    merge:
      parts:
      {{- range .PartNames}}
        {{.}}: /part/{{.}}?id={query.id}
      {{- end}}
{{- end}}
{{- if .Items}}
  item:
    match: GET /item
    upstream: origin
    {{- template "weir store" .}}
  items:
    match: GET /items
    upstream: origin
    batch: {param: ids, id: id}
    {{- template "weir store" .}}
{{- end}}
{{- range .RouteNumbers}}
  r{{.}}: {match: "GET /small/{{.}}/{name}", upstream: origin}
{{- end}}
  all:
    match: /
    upstream: origin
{{- if eq .Guard "jwt"}}
    auth: {jwt: {secret: "{{.Secret}}", audience: bench}}
    cache: {ttl: 10m} # Lets those who have a token share entries.
{{- else}}
    cache: {{.Cache}}
{{- end}}
{{- if eq .Guard "checks"}}
    deny: {ips_file: {{.Dir}}/addresses}
    params:
      id: {type: int, required: true, min: 1, max: 1000}
      sort: {enum: [price, name]}
    limits: [{key: "{ip}", rate: 1000000/s}]
{{- else if eq .Guard "agents"}}
    deny: {user_agents_file: {{.Dir}}/agents}
{{- end}}
{{- define "weir store"}}
    {{- if .Store}}
    cache: {store: shared, ignore: {host: true}} # Each node has a port of its own.
    {{- end}}
{{- end}}
