#!/bin/bash
# Unpacks the JUnit of Debian's unstable suite, which has class templates. Nothing is installed.
set -euo pipefail
prefix=${SKEP_TOOLS:-/opt/skep}/junit-new
[ -e "$prefix/junit-jupiter-params.jar" ] && exit
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
chmod 755 .
mkdir -p lists/partial jars

# The mirror that this machine already uses.
mirror=$(apt-get --print-uris update | sed -n "s|^'\([^']*/debian\)/dists/.*|\1|p" | sed -n 1p)
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror sid main" >sources.list
apart=(-qq -o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/none"
  -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o Acquire::Languages=none
  -o "APT::Sandbox::User=$(id -un)")
apt-get "${apart[@]}" update
apt-get "${apart[@]}" download junit5 libopentest4j-java
for package in *.deb; do dpkg -x "$package" root; done

cp -L root/usr/share/java/{junit-jupiter-{api,engine,params},junit-platform-{commons,engine,launcher}}.jar \
  root/usr/share/java/{junit-vintage-engine,opentest4j}.jar jars/
# Their manifests would bring in the system's older jars.
for jar in jars/*.jar; do zip -qd "$jar" META-INF/MANIFEST.MF; done
chmod -R a+rX jars
rm -rf "$prefix"
mv jars "$prefix"
