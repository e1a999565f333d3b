#!/bin/bash
# Builds and tries the Containerfile, and the recipes for Gradescope and GitHub Actions, under
# rootless podman with its default profile.
#
#   tools/container.sh [--binary FILE] [image|gradescope|actions]...
#
# It pulls no image: debootstrap and this machine's Rust stand in for the Containerfile's two bases.
# --binary takes the place of the stage that builds skep. Variables such as
# CARGO_PROFILE_RELEASE_OPT_LEVEL reach that stage.
#
# This needs root, actionlint, and Debian's podman, runc, catatonit, uidmap, debootstrap, jq and
# python3-yaml. podman runs as `nobody`, and keeps its images in $SKEP_TOOLS.
set -euo pipefail
export PATH=$HOME/.cargo/bin:$PATH

# The subordinate ids below are lent to `nobody` only in a mount namespace of this script's own.
[ -n "${SKEP_OWN_MOUNTS:-}" ] || SKEP_OWN_MOUNTS=1 exec unshare --mount "$0" "$@"

binary=''
if [ "${1:-}" = --binary ]; then binary=$(realpath "$2") && shift 2; fi
[ $# -gt 0 ] || set -- image gradescope actions
cd "$(dirname "$0")/.."

export store=${SKEP_TOOLS:-/opt/skep}/container work
work=$(mktemp -d)
chmod 755 "$work"
rm -rf "$store/run"
install -d -o nobody -g nogroup "$store" "$store/home" "$store/run"
echo nobody:2000000000:65536 > "$work/ids"
mount --bind "$work/ids" /etc/subuid
mount --bind "$work/ids" /etc/subgid
# shellcheck source=tools/container/common.sh
. tools/container/common.sh
# This ends the process that holds podman's user namespace.
trap 'podman rm --all --force --time 0 > /dev/null; podman system migrate; rm -rf "$work"' EXIT

mkdir "$work/source"
git ls-files -z --cached --others --exclude-standard | tar -c --null -T - | tar -xC "$work/source"
chmod -R a+rX "$work/source"

if ! podman image exists "$base"; then
  [ -d "$store/root" ] || debootstrap --variant=minbase bookworm "$store/root" ${MIRROR:+"$MIRROR"}
  tar -cC "$store/root" --exclude='./dev/*' --exclude='*.deb' . | podman import --quiet - "$base"
  rm -rf "$store/root"
fi

options=()
if [ -n "$binary" ]; then
  install -D "$binary" "$work/built/built/bin/skep"
  options=(--build-context "build=$work/built")
else
  cargo fetch --locked
  mkdir -p "$work/rust/registry"
  cp -r "$(rustc --print sysroot)"/{bin,lib} "$work/rust"
  cp -r "${CARGO_HOME:-$HOME/.cargo}"/registry/{index,cache} "$work/rust/registry"
  chmod -R a+rX "$work/rust"
  build docker.io/library/rust:1-slim-bookworm "$work/rust" <<END
FROM $base
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev
COPY . /usr/local
ENV CARGO_HOME=/usr/local CARGO_NET_OFFLINE=true $(env | grep -E '^CARGO_(PROFILE|BUILD)_' | xargs)
END
fi
build skep "$work/source" "${options[@]}" < Containerfile
podman run --rm --network none --entrypoint cat skep /usr/local/bin/skep > "$work/skep"
chmod 755 "$work/skep"

for trial; do
  echo "== $trial"
  bash "tools/container/$trial.sh"
done
echo 'container: passed'
