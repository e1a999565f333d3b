# shellcheck shell=bash disable=SC2034,SC2154
# What the trials of `tools/container.sh` share. That script sets $store and $work.
set -euo pipefail

base=docker.io/library/debian:bookworm-slim
course=tools/container/course

podman() {
  (cd / && setpriv --reuid nobody --regid nogroup --clear-groups env -i PATH=/usr/bin:/usr/sbin \
    HOME="$store/home" XDG_RUNTIME_DIR="$store/run" podman --runroot "$store/run/storage" \
    --tmpdir "$store/run/podman" --runtime runc --cgroup-manager cgroupfs --events-backend none "$@")
}

# build TAG CONTEXT [OPTION]... < CONTAINERFILE
build() {
  cat > "$work/Containerfile"
  podman build --pull-never --network host --tag "$1" --file "$work/Containerfile" "${@:3}" "$2"
}

# Shows its input, and fails unless a line matches.
has() {
  local text
  text=$(cat)
  echo "$text"
  grep -qE "$1" <<< "$text" || { echo "expected: $1" >&2 && return 1; }
}
