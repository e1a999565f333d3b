#!/bin/bash
# The shell of a reader who has the files that the manual speaks of. $SHIP is this folder.
set -o pipefail
exec < /dev/null
ip link set lo up
trap 'skep stop' EXIT

javac() { "$JAVA_HOME/bin/javac" -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC "$@"; }
jar() { "$JAVA_HOME/bin/jar" "$@"; }
python() { "$SKEP_TOOLS/judge0-clients/bin/python" "$@"; }
generate() { cat jobs.jsonl; }
score() { grep -c '"status"'; }

cp -r "$SHIP/files" "$SHIP/../../../../examples" .
mkdir files/out
javac -d classes files/Main.java && jar cfe files/app.jar Main -C classes .
jar cfM files/ada.zip -C files/handins/ada .
jar cfM files/submissions.zip -C files/handins .
skep warm

# Enters a folder of the page's own, with the files that all pages have and those of this one.
begin() {
  local page
  page=$(basename "$1" .md)
  mkdir -p "pages/$1" && cp -r files/. examples "pages/$1" && cd "pages/$1" || exit
  if [ -d "pages/$page" ]; then cp -r "pages/$page/." .; fi
  case $page in
    check)
      # The application is compiled against a method that the library has since lost.
      javac -d built src/*/*.java && jar cfe app.jar app.Main -C built app
      sed -i 's/size/count/' src/lib/Store.java && javac -d built src/lib/Store.java
      mkdir lib && jar cf lib/store.jar -C built lib
      ;;
    guard) cp examples/shop/shop.xml . ;;
    rules) javac -d built Main.java && jar cfe app.jar Main -C built . ;;
    server)
      openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=skep \
        -keyout client.key -out client.pem 2> /dev/null
      cp client.pem ca.pem
      ;;
  esac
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
