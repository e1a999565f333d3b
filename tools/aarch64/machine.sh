#!/bin/bash
# Makes a kernel, an initrd and a disk for aarch64 in the given folder: Debian 13, with Debian 12's
# JDK 17 beside its own 21 and 25. Packages are only unpacked, so nothing is emulated here.
set -euo pipefail
machine=$1
root=$machine/root
mirror=${MIRROR:-http://deb.debian.org/debian}
rm -rf "$machine" && mkdir -p "$machine"

packages=(base-files base-passwd bash dash coreutils diffutils findutils grep sed mawk gzip tar
  util-linux mount libc-bin hostname procps iproute2 openssl curl perl-base python3-minimal gcc
  libc6-dev busybox-static linux-image-cloud-arm64 openjdk-{17,21,25}-jdk-headless)
mmdebstrap --variant=extract --architectures=arm64 --include="${packages[*]}" \
  --dpkgopt='path-exclude=/usr/share/doc/*' trixie "$root" \
  "deb $mirror trixie main" "deb $mirror bookworm main"

# What the packages' own scripts would have done.
cp "$root/usr/share/base-passwd/passwd.master" "$root/etc/passwd"
cp "$root/usr/share/base-passwd/group.master" "$root/etc/group"
echo '127.0.0.1 localhost' > "$root/etc/hosts"
ln -sf gcc "$root/usr/bin/cc"
ln -sf mawk "$root/usr/bin/awk"
mkdir -p "$root"/{proc,sys,dev,run,tmp,mnt,opt/skep}
for version in 17 21 25; do
  home=/usr/lib/jvm/java-$version-openjdk-arm64
  rm -rf "$root$home/jmods"
  ln -s "$home" "$root/opt/skep/jdk-$version"
done
ln -s /usr/lib/jvm/java-17-openjdk-arm64/bin/java{,c} "$root/usr/bin"

initrd=$machine/initrd
mkdir -p "$initrd"/{dev,new}
cp "$root/usr/bin/busybox" "$initrd"
for module in virtio_mmio virtio_blk; do
  find "$root/usr/lib/modules" -name "$module.ko.xz" -exec xzcat {} + > "$initrd/$module.ko"
done
cat > "$initrd/init" <<'END'
#!/busybox sh
for module in /*.ko; do [ ! -s "$module" ] || /busybox insmod "$module"; done
/busybox mount -t devtmpfs dev /dev
/busybox mount -t ext4 /dev/vda /new
/busybox mount -t ext4 /dev/vdb /new/mnt
exec /busybox switch_root /new /bin/sh /mnt/init
END
chmod +x "$initrd/init"
(cd "$initrd" && find . | cpio --quiet -o -H newc) > "$machine/initrd.img"
cp "$root"/boot/vmlinuz-* "$machine/vmlinuz"
rm -rf "$root/usr/lib/modules"
mkfs.ext4 -q -d "$root" "$machine/disk" 6G
rm -rf "$initrd" "$root"
