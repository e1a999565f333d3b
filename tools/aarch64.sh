#!/bin/bash
# Runs a shell command on aarch64, under qemu, as root. It has no network.
#
#   tools/aarch64.sh [--cpu MODEL] [--file FILE]... [COMMAND]
#
# On its PATH are a debug build of `skep` and the test program `run`. It starts in a folder that has
# each FILE. By default it runs `skep doctor` and the suites of the walls, warm start and rewinding.
# The default processor is Graviton 2's. `max` adds pointer authentication and SVE.
#
# This needs root, and Debian's qemu-system-arm, mmdebstrap, cpio, gcc-aarch64-linux-gnu and
# libc6-dev-arm64-cross. The machine's clock counts instructions, so no time limit runs out because
# the host is slow or busy.
set -euo pipefail

cpu=neoverse-n1 files=()
while [ $# -gt 1 ]; do
  case $1 in
    --cpu) cpu=$2 ;;
    --file) files+=("$(realpath "$2")") ;;
    *) echo "$0: unknown option $1" >&2 && exit 2 ;;
  esac
  shift 2
done
# qemu's own algorithm for signing pointers is much the quickest to emulate.
[ "$cpu" != max ] || cpu=max,pauth-impdef=on,sve256=on
suites='walls:: templates:: same:: rewind::'
command=${1:-skep doctor && run --test-threads 1 $suites}
cd "$(dirname "$0")/.."
machine=${SKEP_TOOLS:-/opt/skep}/aarch64
[ -e "$machine/disk" ] || tools/aarch64/machine.sh "$machine"

share=$(mktemp -d)
trap 'rm -rf "$share"' EXIT
mkdir -p "$share/files/bin"
built=target/aarch64/aarch64-unknown-linux-gnu/emulated
tools/aarch64/cargo.sh test --profile emulated -p skep-cli --no-default-features --test run \
  --no-run 2>&1 | tee "$share/log"
cp "$(sed -n 's:.*Executable tests/run/.*(\(.*\)):\1:p' "$share/log")" "$share/files/bin/run"
cp -r crates/cli/tests tools/aarch64/init "${files[@]}" "$share/files"
cp "$built/skep" "$share/files/bin"
echo "$command" > "$share/files/command"
printf '%s\n' "$PWD" "$built" > "$share/files/built-in"
mkfs.ext4 -q -d "$share/files" "$share/disk" 1G
rm -rf "$share/files"

qemu-system-aarch64 -machine virt -cpu "$cpu" -accel tcg,tb-size=2047 -icount shift=0 \
  -m 4G -nographic -no-reboot -nic none -snapshot \
  -drive "file=$machine/disk,format=raw,if=virtio" -drive "file=$share/disk,format=raw,if=virtio" \
  -kernel "$machine/vmlinuz" -initrd "$machine/initrd.img" \
  -append 'console=ttyAMA0 quiet panic=-1 mitigations=off norandmaps' </dev/null | tee "$share/log"
grep -q 'aarch64: passed' "$share/log"
