#!/bin/bash
# Runs cargo for aarch64. With no arguments, it checks that the workspace compiles.
# For a program, give `build --release -p skep-cli`.
#
# It needs Debian's gcc-aarch64-linux-gnu and libc6-dev-arm64-cross. If this Rust has no library for
# the target (`rustup target add`), one that has is taken from conda-forge, into $SKEP_TOOLS.
set -euo pipefail
cd "$(dirname "$0")/../.."
export PATH=$HOME/.cargo/bin:$PATH
target=aarch64-unknown-linux-gnu

if [ ! -d "$(rustc --print target-libdir --target $target)" ]; then
  rust=${SKEP_TOOLS:-/opt/skep}/rust-aarch64
  if [ ! -x "$rust/bin/rustc" ]; then
    micromamba create -qy -p "$rust" -c conda-forge rust=1.90 "rust-std-$target=1.90"
  fi
  export RUSTC=$rust/bin/rustc
fi

[ $# -gt 0 ] || set -- check --workspace
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
cargo "$@" --locked --target $target --target-dir target/aarch64
