#!/bin/bash
# The Containerfile's image: `doctor`, a graded job and the server.

# The server is to listen only on the loopback of a network of this script's own.
[ -n "${SKEP_OWN_NETWORK:-}" ] || SKEP_OWN_NETWORK=1 exec unshare --net bash "$0"
ip link set lo up
# shellcheck source=tools/container/common.sh
. tools/container/common.sh

run() { podman run --rm --network none --volume "$work/source/$course:/course:ro" "$@"; }

run --entrypoint grep skep -E '^(Uid|CapEff|Seccomp):' /proc/self/status | xargs |
  has '^Uid: 10001 .* CapEff: 0+ Seccomp: 2$'
run skep doctor | has '^ok +warm start'
(! run skep doctor --isolation namespaces) | has 'use .--isolation landlock'
(! run skep test --tests /course/tests /course/src) | has '2 passed, 1 failed'

job() {
  curl -sS --noproxy '*' --retry 60 --retry-connrefused --retry-delay 1 127.0.0.1:2358/v1/run \
    -H 'Authorization: Bearer a-token-for-this-trial' -d "$1"
}
# Without --init, the server is process 1.
for init in true false; do
  podman run --detach --init=$init --name server --network host --env SKEP_TOKEN=a-token-for-this-trial skep
  for _ in {1..600}; do
    [[ $(podman logs server 2>&1) != *'"event":"ready"'* ]] || break
    sleep 1
  done
  job '{"source": "class Main { public static void main(String[] a) { System.out.print(6 * 7); } }"}' |
    has '"warm":true.*"stdout":"42"'
  job '{"language": "bash", "source": "tail /dev/zero", "limits": {"memory": "32M"}}' | has '"memory-limit"'
  job '{"language": "bash", "source": "test -e /var/lib/skep/data || echo hidden"}' | has '"stdout":"hidden'
  # Nothing that a job leaves running stays, not even as a zombie.
  job '{"language": "bash", "source": "(sleep 600 &); echo left"}' | has '"stdout":"left'
  podman exec server timeout 60 sh -c 'while grep -qsx sleep /proc/[0-9]*/comm; do :; done'
  podman stop --time 60 server
  podman wait server | has '^0$'
  podman rm --volumes server
done
