#!/bin/bash
# The files and commands that the reference speaks of. $SHIP is this folder.

python() { "$SKEP_TOOLS/judge0-clients/bin/python" "$@"; }
generate() { cat jobs.jsonl; }
score() { grep -c '"status"'; }

cp -r "$SHIP/files" .
mkdir files/out
javac -d classes files/Main.java && jar cfe files/app.jar Main -C classes .
jar cfM files/ada.zip -C files/handins/ada .
jar cfM files/submissions.zip -C files/handins .

# Enters a folder of the page's own, with the files that all pages have and those of this one.
begin() {
  local page files=$PWD/files
  page=$(basename "$1" .md)
  enter "$1"
  cp -r "$files/." .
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
