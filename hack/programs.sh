#!/usr/bin/env bash
# Prints the paths of etcd, kube-apiserver, kube-controller-manager and kubectl, one a line, and fetches them if need be:
# from PATH, else with micromamba or conda, else from the official releases with their checksums verified.
set -euo pipefail

readonly kubernetes=1.34.3
readonly conda_etcd=3.4.16 # the newest on conda-forge
readonly release_etcd=3.6.4
readonly programs=(etcd kube-apiserver kube-controller-manager kubectl)
readonly kubernetes_releases=${HUBGATE_KUBERNETES_RELEASES:-https://dl.k8s.io/release}
readonly etcd_releases=${HUBGATE_ETCD_RELEASES:-https://github.com/etcd-io/etcd/releases/download}
readonly home=${XDG_CACHE_HOME:-$HOME/.cache}/hubgate/kubernetes-$kubernetes

fail() {
  echo "$*" >&2
  exit 1
}

from_conda() {
  local tool
  tool=$(command -v micromamba || command -v conda) || return 1
  echo "Installing Kubernetes $kubernetes and etcd into $home with ${tool##*/}" >&2
  "$tool" create --quiet --yes --prefix "$home" --override-channels --channel conda-forge \
    "kubernetes-server=$kubernetes" "kubernetes-client=$kubernetes" "etcd=$conda_etcd" >&2
}

fetch() {
  curl --fail --silent --show-error --location --retry 3 "$1" || fail "cannot download $1"
}

# download URL FILE SHA256
download() {
  fetch "$1" >"$2"
  [[ $(sha256sum <"$2") == "$3  -" ]] || fail "$1 does not match its published checksum"
}

from_releases() {
  local arch program url sum
  case $(uname -sm) in
    "Linux x86_64") arch=amd64 ;;
    "Linux aarch64") arch=arm64 ;;
    *) fail "there is no control plane for $(uname -sm); put ${programs[*]} on PATH" ;;
  esac
  echo "Downloading Kubernetes $kubernetes and etcd $release_etcd into $home" >&2
  rm -rf "$home"
  mkdir -p "$home/bin"
  for program in "${programs[@]:1}"; do
    url=$kubernetes_releases/v$kubernetes/bin/linux/$arch/$program
    sum=$(fetch "$url.sha256")
    download "$url" "$home/bin/$program" "$sum"
    chmod +x "$home/bin/$program"
  done
  local folder=etcd-v$release_etcd-linux-$arch
  url=$etcd_releases/v$release_etcd
  sum=$(fetch "$url/SHA256SUMS" | awk -v file="$folder.tar.gz" '$2 == file { print $1 }')
  download "$url/$folder.tar.gz" "$home/etcd.tar.gz" "$sum"
  tar -xzf "$home/etcd.tar.gz" -C "$home/bin" --no-same-owner --strip-components=1 "$folder/etcd"
  rm "$home/etcd.tar.gz"
}

if type -P "${programs[@]}" >/dev/null; then
  type -P "${programs[@]}"
  exit
fi

mkdir -p "${home%/*}"
exec 9>"$home.lock"
flock 9
if [[ ! -e $home/complete ]]; then
  rm -rf "$home"
  from_conda || from_releases
  touch "$home/complete"
fi
printf '%s\n' "${programs[@]/#/$home/bin/}"
