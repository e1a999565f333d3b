# Grades the code in src/ by the JUnit tests in tests/. Copy it to .github/workflows, and give the
# repository or its organisation the two variables below, which name skep's Debian package.
name: Grade
on: [push, workflow_dispatch]
permissions:
  contents: read

jobs:
  grade:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    env:
      # Ubuntu forbids user namespaces to ordinary users, and this tier needs none.
      SKEP_ISOLATION: landlock
      SKEP_DEB_URL: ${{ vars.SKEP_DEB_URL }}
      SKEP_DEB_SHA256: ${{ vars.SKEP_DEB_SHA256 }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Install skep
        run: |
          cd "$RUNNER_TEMP"
          curl -fsSL -o skep.deb "$SKEP_DEB_URL"
          echo "$SKEP_DEB_SHA256  skep.deb" | sha256sum --check
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends ./skep.deb junit5

      - name: Grade
        run: |
          # The log quotes the submission's messages, which the runner must not take for commands.
          token=$(cat /proc/sys/kernel/random/uuid)
          echo "::stop-commands::$token"
          trap 'echo "::$token::"' EXIT
          skep test --cold --student-view --tests tests src
