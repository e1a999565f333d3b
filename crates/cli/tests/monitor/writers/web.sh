#!/bin/bash
# Runs nginx and Apache on a loopback of their own, and sends each the same requests. Leaves
# nginx.log, apache.log and apache-vhost.log in the current folder.
set -euo pipefail
ip link set lo up
trap 'kill $(jobs -p); wait' EXIT
chmod 755 .
mkdir -p site/private
echo secret | tee site/.env site/index.html >site/private/index.html
echo "ann:$(openssl passwd -apr1 right)" >users

cat >nginx.conf <<END
daemon off; master_process off; pid nginx.pid; events {}
http {
  access_log $PWD/nginx.log;
  server {
    listen 127.0.0.1:8001; root $PWD/site;
    location /private { auth_basic private; auth_basic_user_file $PWD/users; }
    location /broken { return 503; }
  }
}
END
{
  for module in mpm_event alias auth_basic authn_core authn_file authz_core authz_user; do
    echo "LoadModule ${module}_module /usr/lib/apache2/modules/mod_$module.so"
  done
  cat <<END
ServerName site.test
Listen 127.0.0.1:8002
User nobody
Group nogroup
PidFile apache.pid
ErrorLog apache.errors
DocumentRoot site
CustomLog apache.log "%h %l %u %t \"%r\" %>s %b \"%{Referer}i\" \"%{User-Agent}i\""
CustomLog apache-vhost.log "%v:%p %h %l %u %t \"%r\" %>s %O \"%{Referer}i\" \"%{User-Agent}i\""
Redirect 503 /broken
<Location /private>
  AuthType Basic
  AuthName private
  AuthUserFile users
  Require valid-user
</Location>
END
} >apache.conf
/usr/sbin/nginx -p "$PWD" -e nginx.errors -c nginx.conf &
/usr/sbin/apache2 -X -d "$PWD" -f apache.conf &

# get LINES PATH [OPTION...] returns once the server's logs have so many lines. Apache logs a request
# after it has answered, so another of its threads could log the next one first.
get() {
  curl -s --noproxy '*' -A agent "${@:3}" "http://127.0.0.1:$port$2" >/dev/null
  for log in "${logs[@]}"; do
    until [ "$(wc -l <"$log.log")" -ge "$1" ]; do sleep 0.02; done
  done
}

for port in 8001 8002; do
  if ((port == 8001)); then logs=(nginx); else logs=(apache apache-vhost); fi
  get 1 /index.html --retry 30 --retry-delay 1 --retry-connrefused
  get 32 '/missing[1-31]'
  get 53 '/broken/[1-21]'
  get 63 '/private/[1-10]' -u ann:wrong
  get 64 /private/index.html -u 'x - y [1/Jan] "GET /" 200 1:wrong' -A 'é" "\ x'
  get 65 /.env
  exec 3<>"/dev/tcp/127.0.0.1/$port"
  printf '\026\003\001 junk\r\n\r\n' >&3
  cat <&3 >/dev/null
done
for log in nginx apache apache-vhost; do
  until [ "$(wc -l <"$log.log")" = 66 ]; do sleep 0.1; done
done
