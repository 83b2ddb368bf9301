#!/usr/bin/env bash
# Prints the licences of all that is compiled into weir, which must go with every copy of the binary.
set -euo pipefail
cd "$(dirname "$0")/.."

{
  echo "Go 1 $(go env GOROOT)"
  echo "dashboard 9 internal/dashboard/static"
  CGO_ENABLED=0 go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} 9 {{.Dir}}{{end}}{{end}}' ./cmd/weir | sort -u
} | while read -r name depth folder; do
  find "$folder/" -maxdepth "$depth" -type f ! -name '*.go' ! -name '*.sh' \( -iname '*licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' \) -printf '%P\n' |
    sort | while read -r file; do
    printf '==> %s: %s <==\n\n%s\n\n' "$name" "$file" "$(<"$folder/$file")"
  done
done
