#!/bin/bash
# The JDKs that only Debian unstable has. They are unpacked into $SKEP_TOOLS, and apt keeps its
# lists of that suite in a temporary folder, so the system stays as it is.
set -euo pipefail

missing=()
for version in 26 27; do
  [ -x "$SKEP_TOOLS/jdk-$version/bin/javac" ] || missing+=("$version")
done
[ ${#missing[@]} -gt 0 ] || exit 0

patch=$PWD/tools/setup/older_glibc.py
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial cache/archives/partial
# shellcheck disable=SC2016 # apt expands it
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m 1 '/debian/$')
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror sid main" >sources.list
apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=/dev/null
  -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" -o Acquire::Languages=none
  -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update

for version in "${missing[@]}"; do
  root=$SKEP_TOOLS/debian-jdk-$version
  rm -rf "$root"
  "${apt[@]}" download "openjdk-$version-jre-headless" "openjdk-$version-jdk-headless"
  for package in openjdk-"$version"-*.deb; do dpkg -x "$package" "$root"; done
  home=$(echo "$root/usr/lib/jvm/java-$version-openjdk-"*)
  # Its configuration is in the unpacked /etc. The certificates are the system's.
  find "$home" -lname '/etc/java-*' | while read -r link; do
    ln -sfn "$root$(readlink "$link")" "$link"
  done
  rm -rf "$home/jmods"
  python3 "$patch" "$home"/lib/*.so "$home"/lib/server/*.so "$home/lib/jspawnhelper"
  ln -sfn "$home" "$SKEP_TOOLS/jdk-$version"
done
