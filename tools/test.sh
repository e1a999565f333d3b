#!/bin/bash
# Runs the tests. Other arguments go to the test harness.
#
#   tools/test.sh            installs what the tests need, lints, and runs them all. Then it runs the
#                            main suites again on the release build, whose templates warm up in full.
#   tools/test.sh --quick    a part of them that needs no root, and only what building needs.
set -euo pipefail
cd "$(dirname "$0")/.."
export SKEP_TOOLS=${SKEP_TOOLS:-/opt/skep} PATH=$HOME/.cargo/bin:$PATH

is_quick=false
if [ "${1:-}" = --quick ]; then
  is_quick=true
  shift
else
  tools/setup.sh --all
  tools/lint.sh
fi

scratch=$(mktemp -d)
chmod 755 "$scratch"
trap 'rm -rf "$scratch"' EXIT
failed=0

# Runs `cargo test`, and goes on if it fails. The tests keep their files and templates in a folder
# that lasts for this one call. A template leaves when its socket is gone.
run() {
  local folder
  folder=$(mktemp -d -p "$scratch" XXXX)
  chmod 1777 "$folder"
  TMPDIR=$folder SKEP_RUNTIME_DIR=$folder/run \
    cargo test --locked --workspace --no-fail-fast "$@" </dev/null || failed=1
  rm -rf "$folder"
}

# Each line of a suite's file has a test program, and then the names of the tests to run in it.
run_suite() {
  local suite=$1 words
  shift
  while read -ra words; do
    run --test "${words[0]}" -- "${words[@]:1}" "$@"
  done < <(grep -v -e '^#' -e '^$' "tools/suites/$suite.txt")
}

if $is_quick; then
  # These tests ask for JDK 17, and work with any. They get the one that builds skep.
  javac=$(realpath "$(command -v "${JAVA_HOME:+$JAVA_HOME/bin/}javac")")
  SKEP_TOOLS=$scratch
  ln -s "${javac%/bin/javac}" "$SKEP_TOOLS/jdk-17"
  run --lib --bins -- "$@"
  run_suite quick "$@"
else
  run --lib --bins -- "$@"
  # The library's examples start the program.
  cargo test --locked --workspace --no-run
  run --doc
  # One at a time, so that the templates of each are gone before the next starts its own.
  for program in $(printf '%s\n' crates/*/tests/*.rs crates/*/tests/*/main.rs | cut -d / -f 4 | sort -u); do
    run --test "${program%.rs}" -- "$@"
  done
  cargo build --locked --release -p skep-cli
  SKEP_TEST_RELEASE=$(realpath "${CARGO_TARGET_DIR:-target}/release/skep") run_suite release "$@"
fi
exit $failed
