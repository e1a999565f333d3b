#!/bin/bash
# The programs whose logs the shipped mappings read. They are unpacked and not installed, since
# installing them would start an SSH server and the kernel's auditing on this machine.
set -euo pipefail
prefix=${SKEP_TOOLS:-/opt/skep}/log-writers
[ -d "$prefix" ] && exit
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
packages=(auditd logrotate openssh-server rsyslog)
apt-get download -qq "${packages[@]}" || { apt-get update -qq && apt-get download -qq "${packages[@]}"; }
for package in *.deb; do dpkg-deb --extract "$package" unpacked; done
mkdir -p "$(dirname "$prefix")"
mv unpacked "$prefix"
