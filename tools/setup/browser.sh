#!/bin/sh
# Installs Firefox's WebDriver, which Debian lacks.
set -eu
prefix=${SKEP_TOOLS:-/opt/skep}/geckodriver
[ -x "$prefix/bin/geckodriver" ] && exit
if command -v micromamba >/dev/null; then
    micromamba create -qy -p "$prefix" -c conda-forge geckodriver
else
    cargo install --quiet --locked --root "$prefix" geckodriver
fi
