#!/bin/bash
# Gradescope runs this once, as root, while it builds the autograder's image.
set -euo pipefail

apt-get update
DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends openjdk-17-jdk-headless junit5
install /autograder/source/skep /usr/local/bin/skep

# This leaves an archive that makes each compilation quicker, even if no cell can be made here.
HOME=/root skep warm --isolation landlock || true
skep stop
