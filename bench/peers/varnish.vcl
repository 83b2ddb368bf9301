vcl 4.1;

backend origin { .host = "{{.Origin}}"; }
{{if not .Cache}}
# Skips the lookup and the hit-for-miss objects.
sub vcl_recv { return (pass); }
{{end}}
{{- if .Gzip}}
# Varnish compresses once and stores the result.
sub vcl_backend_response { set beresp.do_gzip = true; }
{{end}}
