#!/usr/bin/env bash
# Assembles an OCI archive from a static hubgate, with no container engine and no base image.
#   image.sh BINARY amd64|arm64 ARCHIVE
# The same binary, CA certificates and commit give the same bytes.
set -euo pipefail

readonly binary=$1 architecture=$2 archive=$3
readonly certificates=${CA_CERTIFICATES:-/etc/ssl/certs/ca-certificates.crt}
version=$("$binary" --version | cut -d ' ' -f 2)
revision=$(git rev-parse HEAD)
epoch=$(git log -1 --format=%ct)
work=$(mktemp -d)
readonly version revision epoch work
trap 'rm -rf "$work"' EXIT

# pack FOLDER ENTRY...
pack() {
  tar --create --sort=name --mtime="@$epoch" --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX --directory "$@"
}

digest_of() {
  sha256sum "$1" | cut -d ' ' -f 1
}

# store FILE TYPE moves it among the blobs, and prints the fields that point at it
store() {
  local digest size
  digest=$(digest_of "$1")
  size=$(stat --format=%s "$1")
  mv "$1" "$work/oci/blobs/sha256/$digest"
  echo "\"mediaType\": \"application/vnd.oci.image.$2\", \"digest\": \"sha256:$digest\", \"size\": $size"
}

mkdir -p "$work/oci/blobs/sha256"
install -D "$binary" "$work/root/usr/local/bin/hubgate"
install -D --mode=644 "$certificates" "$work/root/etc/ssl/certs/ca-certificates.crt"
pack "$work/root" etc usr >"$work/layer"
unpacked=$(digest_of "$work/layer")
gzip --no-name "$work/layer"
layer=$(store "$work/layer.gz" layer.v1.tar+gzip)

cat >"$work/config" <<EOF
{
  "created": "$(date --utc --date="@$epoch" +%FT%TZ)",
  "architecture": "$architecture",
  "os": "linux",
  "config": {
    "User": "65532:65532",
    "Env": ["PATH=/usr/local/bin"],
    "ExposedPorts": {"10250/tcp": {}, "8080/tcp": {}},
    "Entrypoint": ["/usr/local/bin/hubgate"],
    "Cmd": ["serve"],
    "Labels": {
      "org.opencontainers.image.title": "hubgate",
      "org.opencontainers.image.description": "The front door of a multi-cluster Kubernetes hub",
      "org.opencontainers.image.licenses": "Apache-2.0",
      "org.opencontainers.image.version": "$version",
      "org.opencontainers.image.revision": "$revision"
    }
  },
  "rootfs": {"type": "layers", "diff_ids": ["sha256:$unpacked"]}
}
EOF
config=$(store "$work/config" config.v1+json)

cat >"$work/manifest" <<EOF
{"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json", "config": {$config}, "layers": [{$layer}]}
EOF
manifest=$(store "$work/manifest" manifest.v1+json)

cat >"$work/oci/index.json" <<EOF
{"schemaVersion": 2, "manifests": [{$manifest, "annotations": {"org.opencontainers.image.ref.name": "$version"}}]}
EOF
echo '{"imageLayoutVersion": "1.0.0"}' >"$work/oci/oci-layout"
pack "$work/oci" blobs index.json oci-layout >"$archive"
echo "$archive"
