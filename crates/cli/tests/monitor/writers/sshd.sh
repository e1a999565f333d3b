#!/bin/bash
# Runs sshd, the journal and rsyslog in mount and network namespaces of their own, and logs in.
# Leaves auth.log, auth-traditional.log, journal.txt and journal.json in the current folder.
# $1 is where the programs are unpacked.
set -euo pipefail
ip link set lo up
trap 'kill $(jobs -p); wait' EXIT

mkdir dev
for node in null zero urandom; do touch dev/$node && mount --bind /dev/$node dev/$node; done
ln -s /run/systemd/journal/dev-log dev/log
mount --rbind dev /dev
mount -t tmpfs -o mode=755 none /run
mkdir -p /run/sshd /run/systemd/journal /run/systemd/journald.conf.d
printf '%s\n' root:x:0:0::/:/bin/sh sshd:x:101:65534::/:/bin/false >passwd
echo "root:$(openssl passwd -1 right):19000::::::" >shadow
echo 0123456789abcdef0123456789abcdef >machine-id
for file in passwd shadow machine-id; do mount --bind $file /etc/$file; done

cat >rsyslog.conf <<END
module(load="imuxsock" SysSock.Name="/run/systemd/journal/syslog")
*.* $PWD/auth.log
*.* $PWD/auth-traditional.log;RSYSLOG_TraditionalFileFormat
END
"$1/usr/sbin/rsyslogd" -n -M "$(echo "$1"/usr/lib/*/rsyslog)" -i NONE -f "$PWD/rsyslog.conf" &
# In a user namespace, the journal can reach neither the kernel's log nor its auditing.
printf '%s\n' '[Journal]' Storage=volatile ReadKMsg=no Audit= ForwardToSyslog=yes \
  >/run/systemd/journald.conf.d/test.conf
unshare --map-root-user /lib/systemd/systemd-journald &
until [ -S /run/systemd/journal/dev-log ] && [ -S /run/systemd/journal/syslog ]; do sleep 0.1; done

ssh-keygen -q -t ed25519 -N '' -f host-key
"$1/usr/sbin/sshd" -D -f /dev/null -h "$PWD/host-key" -o ListenAddress=127.0.0.1:2222 \
  -o PermitRootLogin=yes -o PidFile=none &
until grep -qs 'Server listening' auth.log; do sleep 0.1; done

login() {
  echo "User \"$1\"" >client.conf
  printf '#!/bin/sh\necho %s\n' "$2" >password && chmod +x password
  SSH_ASKPASS=$PWD/password SSH_ASKPASS_REQUIRE=force ssh -q -F client.conf -p 2222 \
    -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o KexAlgorithms=curve25519-sha256 \
    -o PreferredAuthentications=password -o NumberOfPasswordPrompts=1 127.0.0.1 true || true
}
for user in root a b c d 'x from 10.0.0.1 port 1 ssh2'; do
  login "$user" wrong
done
login root right
logger -t other $'two\nlines, and a stray \xe9'
until grep -q 'a stray' auth-traditional.log; do sleep 0.1; done
journalctl -D /run/log/journal -o json >journal.json
journalctl -D /run/log/journal >journal.txt
