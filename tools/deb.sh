#!/bin/bash
# Builds a Debian package for this machine's architecture, and prints its path.
#
#   tools/deb.sh [--binary FILE] [--out DIR]
#
# Without --binary it makes a release build. The package goes into target/debian. Its maintainer is
# "$DEBFULLNAME <$DEBEMAIL>", or else the author of the last commit.
set -euo pipefail
export PATH=$HOME/.cargo/bin:$PATH
umask 022
repository=$(realpath "$(dirname "$0")/..")

binary='' out=$repository/target/debian
while [ $# -gt 0 ]; do
  case $1 in
    --binary) binary=$(realpath "${2:?--binary needs a file}") ;;
    --out) out=$(realpath -m "${2:?--out needs a folder}") ;;
    *) echo "$0: unknown option $1" >&2 && exit 2 ;;
  esac
  shift 2
done
cd "$repository"
if [ -z "$binary" ]; then
  tools/setup.sh >&2
  cargo build --release --locked -p skep-cli
  binary=$repository/target/release/skep
fi

version=$("$binary" --version | cut -d ' ' -f 2)
maintainer="${DEBFULLNAME:-$(git log -1 --format=%an)} <${DEBEMAIL:-$(git log -1 --format=%ae)}>"
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/skep
share=$root/usr/share
doc=$share/doc/skep

# Writes standard input to a file, whose folder need not exist.
put() { install -D -m 644 /dev/stdin "$1"; }

install -D "$binary" "$root/usr/bin/skep"
strip --remove-section=.comment "$root/usr/bin/skep"
mkdir -p "$share/java"
java/host/build.sh "$share/java/skep-host-$version.jar"
ln -s "skep-host-$version.jar" "$share/java/skep-host.jar"

"$binary" man "$share/man/man1"
"$binary" completions bash | put "$share/bash-completion/completions/skep"
"$binary" completions zsh | put "$share/zsh/vendor-completions/_skep"
"$binary" completions fish | put "$share/fish/vendor_completions.d/skep.fish"

for unit in skep-serve skep-worker skep-node; do
  sed "s/@UNIT@/$unit/" packaging/systemd/{"$unit",common}.in | put "$root/usr/lib/systemd/system/$unit.service"
done
install -D -t "$root/usr/libexec/skep" packaging/systemd/{in-subgroup,load-profile}
put "$root/usr/lib/sysusers.d/skep.conf" < packaging/systemd/skep.sysusers
install -D -m 644 -t "$share/skep/apparmor" packaging/apparmor/*

while IFS= read -r -d '' page; do
  put "$doc/$page" < "$page"
  [ ! -x "$page" ] || chmod 755 "$doc/$page"
done < <(find README.md ARCHITECTURE.md CHANGELOG.md docs examples -type f -print0)
{
  cat packaging/debian/copyright LICENSE-MIT
  printf '\nThe program is built from these Rust crates, each under the licence named:\n\n'
  cargo tree --locked -p skep-cli --edges normal,no-proc-macro --prefix none --format '{p}: {l}' |
    sed '/^skep/d; s/ (\*)$//' | sort -u
} | put "$doc/copyright"
printf 'skep (%s) unstable; urgency=medium\n\n  * See CHANGELOG.md.\n\n -- %s  %s\n' \
  "$version" "$maintainer" "$(date -Ru -d "@$SOURCE_DATE_EPOCH")" | tee "$work/debian/changelog" > "$doc/changelog"
gzip -9n "$doc/changelog" "$share"/man/man1/*

install -D -t "$root/DEBIAN" packaging/debian/{postinst,prerm,postrm}
control=$(< packaging/debian/control)
echo "${control/@MAINTAINER@/"$maintainer"}" > "$work/debian/control"
cd "$work"
dpkg-shlibdeps "$root/usr/bin/skep"
dpkg-gencontrol -P"$root"
(cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum > DEBIAN/md5sums)

package=$out/skep_${version}_$(dpkg --print-architecture).deb
mkdir -p "$out"
dpkg-deb --root-owner-group --build "$root" "$package" >&2
echo "$package"
