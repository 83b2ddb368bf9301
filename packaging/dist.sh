#!/usr/bin/env bash
# Usage: dist.sh FOLDER OS/ARCH...
# Writes an archive for each platform, a .deb for each Linux one, and their SHA256SUMS.
set -euo pipefail
umask 022
export CGO_ENABLED=0

(($# >= 2)) || { echo "usage: $0 FOLDER OS/ARCH..., such as: $0 dist linux/amd64" >&2; exit 2; }
platforms=("${@:2}")
for platform in "${platforms[@]}"; do
  [[ $platform =~ ^(linux|darwin)/(amd64|arm64)$ ]] || { echo "$platform is not one of {linux,darwin}/{amd64,arm64}" >&2; exit 2; }
done
for program in dpkg-deb sha256sum; do
  command -v "$program" >/dev/null || { echo "$program is not installed" >&2; exit 1; }
done
out=$(realpath -m "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$(dirname "$0")/.."

maintainer=${MAINTAINER:-weir maintainers <maintainers@weir.example>}
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}

# Go takes the version from the commit and its tags.
build() {
  GOOS=${1%/*} GOARCH=${1#*/} go build -trimpath -buildvcs=auto -ldflags='-s -w' -o "$work/$1/weir" ./cmd/weir
}

archive() {
  local name=weir_${release}_${1/\//_}
  local root=$work/$name
  mkdir -p "$root"
  cp -R "$work/$1/weir" "$work/$1/third-party-notices" "$work/completions" README.md docs packaging/prometheus/alerts.yaml "$root"
  tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" -c "$name" | gzip -n >"$work/out/$name.tar.gz"
}

deb() {
  local arch=${1#*/} root=$work/$1/deb
  local doc=usr/share/doc/weir
  put() { install -D -m "$1" "$2" "$root/$3"; }
  put 755 "$work/$1/weir" usr/bin/weir
  put 644 packaging/deb/weir.yaml etc/weir/weir.yaml
  put 600 packaging/deb/weir.env etc/weir/weir.env
  put 644 packaging/deb/logrotate etc/logrotate.d/weir
  put 644 packaging/deb/weir.service lib/systemd/system/weir.service
  put 644 packaging/deb/lintian-overrides usr/share/lintian/overrides/weir
  put 644 packaging/prometheus/alerts.yaml usr/share/weir/alerts.yaml
  put 644 "$work/completions/weir.bash" usr/share/bash-completion/completions/weir
  put 644 "$work/completions/weir.zsh" usr/share/zsh/vendor-completions/_weir
  put 644 "$work/completions/weir.fish" usr/share/fish/vendor_completions.d/weir.fish
  for page in README.md docs/*.* docs/tasks/*; do put 644 "$page" "$doc/$page"; done
  gzip -9n <"$work/$1/third-party-notices" >"$root/$doc/third-party-notices.gz"
  printf 'weir (%s) unstable; urgency=medium\n\n  * Build of weir %s.\n\n -- %s  %s\n' \
    "$deb_version" "$version" "$maintainer" "$(date -uRd "@$SOURCE_DATE_EPOCH")" | gzip -9n >"$root/$doc/changelog.gz"

  for script in postinst prerm postrm; do put 755 "packaging/deb/$script" "DEBIAN/$script"; done
  find "$root/etc" -type f -printf '/etc/%P\n' | sort >"$root/DEBIAN/conffiles"
  (cd "$root" && find lib usr -type f | sort | xargs md5sum) >"$root/DEBIAN/md5sums"
  {
    printf 'Package: weir\nVersion: %s\nArchitecture: %s\nMaintainer: %s\nInstalled-Size: %s\n' \
      "$deb_version" "$arch" "$maintainer" "$(du -sk --apparent-size "$root" | cut -f1)"
    cat packaging/deb/control
  } >"$root/DEBIAN/control"
  dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$work/out/weir_${release}_$arch.deb" >/dev/null
}

host=$(go env GOHOSTOS)/$(go env GOHOSTARCH)
build "$host"
read -r _ version _ < <("$work/$host/weir" version)
release=${version#v}
# To dpkg, as to Go, 1.2.0~rc.1 comes before 1.2.0. Outside a clone the version is "devel".
deb_version=$(sed 's/-/~/g; s/^devel$/0~devel/' <<<"$release")

mkdir "$work/completions" "$work/out"
for shell in bash zsh fish; do "$work/$host/weir" completion "$shell" >"$work/completions/weir.$shell"; done

for platform in "${platforms[@]}"; do
  echo "packing weir $version for $platform"
  build "$platform"
  GOOS=${platform%/*} GOARCH=${platform#*/} packaging/notices.sh >"$work/$platform/third-party-notices"
  archive "$platform"
  if [[ $platform == linux/* ]]; then deb "$platform"; fi
done

(cd "$work/out" && sha256sum weir_* >SHA256SUMS)
mkdir -p "$out"
rm -f "$out"/weir_*.{tar.gz,deb}
mv "$work/out"/* "$out"
