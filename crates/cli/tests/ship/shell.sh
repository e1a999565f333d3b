#!/bin/bash
# The shell of a reader of the manual.
set -o pipefail
exec < /dev/null
ip link set lo up
trap 'skep stop' EXIT

javac() { "$JAVA_HOME/bin/javac" -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC "$@"; }
jar() { "$JAVA_HOME/bin/jar" "$@"; }
java() { "$JAVA_HOME/bin/java" -XX:TieredStopAtLevel=1 -XX:+UseSerialGC "$@"; }

# Enters a folder of the page's own, which has only the examples.
enter() {
  mkdir -p "pages/$1" "$HOME" && cp -r "$REPOSITORY/examples" "pages/$1" && cd "pages/$1" || exit
}

# Writes the last exit code to a file, and keeps it for a command that shows `$?`.
record_code() {
  local code=$?
  echo "$code" > "$1"
  return "$code"
}

# Succeeds once the process has a socket for clients, and fails if it ends before.
listens() {
  until [[ $(ss -Hlptx) = *"pid=$1,"* ]]; do
    kill -0 "$1" 2> /dev/null || return
    sleep 0.05
  done
}

end() {
  jobs -pr | xargs -r kill
  wait
} 2> /dev/null
