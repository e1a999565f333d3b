#!/bin/bash
# Installs the package, uses each of its services, and removes it. It changes the machine, so give
# it one of its own:
#
#   tools/other-kernel.sh --as root --file "$(tools/deb.sh)" --file /usr/sbin/nats-server \
#     --file packaging/try.sh 'bash try.sh'
set -euxo pipefail
export PATH=/usr/bin:/usr/sbin
trap 'journalctl --no-pager -u "skep-*"' EXIT

eventually() { timeout 120 bash -c "until $1; do sleep 0.5; done"; }

# Prints the server's answer to a job.
job() {
  curl -sS --retry 60 --retry-connrefused --retry-delay 1 localhost:2358/v1/run -d "$1" \
    -H "Authorization: Bearer a-token-for-this-trial"
}

has() { tee /dev/stderr | grep -E "$1" > /dev/null; }

# Whether a job ends at its memory limit, with both limits kept by cgroup v2.
limits_jobs() {
  job '{"language": "bash", "source": "tail /dev/zero", "limits": {"memory": "32M"}}' |
    has '"memory:cgroup-v2","cpu:cgroup-v2".*"status":"memory-limit"'
}

dpkg --install skep_*.deb
systemd-analyze verify --man=no skep-serve.service skep-worker.service skep-node.service
# The package gives AppArmor no profile to load at boot.
test ! -e /etc/apparmor.d/skep
apparmor_parser --skip-kernel-load --skip-cache /etc/apparmor.d

# Emulated, each template would take minutes.
echo 'SKEP_OPTIONS=--cold' | tee /etc/default/skep-{serve,worker,node}
echo 'SKEP_TOKEN=a-token-for-this-trial' >> /etc/default/skep-serve
systemctl enable --now skep-serve
limits_jobs
job '{"language": "bash", "source": "while :; do :; done", "limits": {"cpu": "200ms"}}' | has '"cpu-limit"'
job '{"source": "class Main { public static void main(String[] a) { System.out.print(6 * 7); } }"}' |
  has '"memory:cgroup-v2".*"stdout":"42"'
test "$(systemctl show --value -p NRestarts skep-serve)" = 0
systemd-cgls --no-pager --unit skep-serve.service

# After a crash the service starts again, though its cgroup had passed a controller on.
systemctl kill --kill-whom main --signal KILL skep-serve
limits_jobs
test "$(systemctl show --value -p NRestarts skep-serve)" = 1

systemd-run --unit nats "$PWD/nats-server" -js -a 127.0.0.1
echo 'SKEP_OPTIONS=--nats nats://127.0.0.1:4222' >> /etc/default/skep-serve
systemctl restart skep-serve skep-worker
eventually 'curl -fs localhost:2358/health'
limits_jobs
systemctl stop skep-serve skep-worker

export SKEP_NODE=/var/lib/skep-node
systemctl start skep-node
eventually 'skep node status'
cd "$(mktemp -d)"
printf '[[signer]]\nkey = "%s"\n' "$(skep protocol key)" >> $SKEP_NODE/node.toml
systemctl restart skep-node
skep protocol new census && skep protocol pack census && skep protocol sign census.jar
eventually 'skep node status'
skep protocol inject census.jar
echo who | skep node session census --count 1 | has .
cat /sys/fs/cgroup/system.slice/skep-node.service/skep-[0-9]*/memory.max | has "^$((128 << 20))$"

dpkg --purge skep
test "$(systemctl is-active skep-node)" = inactive
test ! -L /etc/systemd/system/multi-user.target.wants/skep-serve.service
test -e $SKEP_NODE/node.toml
