# Apply changes with `systemctl reload weir`, and see the result with
# `sudo weir status -c /etc/weir/weir.yaml`. Every key is described in
# /usr/share/doc/weir/docs/configuration.md. Secrets go in weir.env, since all users can read this file.

listen: 127.0.0.1:8080 # ":80" for all interfaces
api:
  listen: 127.0.0.1:8081 # its token is in the data folder

# Keep this line: the service can write only here, in /var/log/weir and in /run/weir.
data: /var/lib/weir
# access_log: /var/log/weir/access.log

# Every request gets 404 until there is a route.
# upstreams:
#   app: {servers: ["http://localhost:3000"], pool: {max: auto}}
# routes:
#   site: {match: /, upstream: app}
