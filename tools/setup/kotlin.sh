#!/bin/bash
# The Kotlin compiler, which Debian has only in a version from 2019.
set -euo pipefail

if [ ! -x "$SKEP_TOOLS/conda-kotlin/bin/kotlinc" ]; then
  micromamba create -qy -p "$SKEP_TOOLS/conda-kotlin" -c conda-forge --no-deps kotlin
fi
