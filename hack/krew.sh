#!/usr/bin/env bash
# Prints the krew manifest of a release, from the archives in the current folder.
#   krew.sh TAG REPOSITORY_URL
set -euo pipefail

readonly tag=$1 repository=$2

cat <<EOF
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata: {name: hubgate}
spec:
  version: $tag
  homepage: $repository
  shortDescription: Decide which clusters join a Fleet or OCM hub
  description: Invites, accepts and revokes clusters on a hub that runs hubgate, and rotates its exported tokens.
  platforms:
EOF
for architecture in amd64 arm64; do
  archive=hubgate-$tag-linux-$architecture.tar.gz
  checksum=$(sha256sum "$archive" | cut -d ' ' -f 1)
  cat <<EOF
  - selector: {matchLabels: {os: linux, arch: $architecture}}
    uri: $repository/releases/download/$tag/$archive
    sha256: $checksum
    bin: hubgate
EOF
done
