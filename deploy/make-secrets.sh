#!/bin/sh
# Makes a certificate authority, a certificate for each host, the passwords, and the files that name them.
set -eu

if [ $# -lt 2 ]; then
  echo "usage: $0 FOLDER HOST...    where each HOST is a DNS name or an IPv4 address" >&2
  exit 2
fi
folder=$1
shift
for host; do
  case $host in
    '' | [!A-Za-z0-9]* | *[!A-Za-z0-9.-]*)
      echo "$0: \"$host\" is not a DNS name or an IPv4 address" >&2
      exit 2
      ;;
  esac
done

umask 077
# Fails if it exists, so that a running cluster's secrets are never replaced by mistake.
mkdir -- "$folder"
cd -- "$folder"

# Takes the key's file, the certificate's file, and further options.
certify() {
  key=$1 certificate=$2
  shift 2
  openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out "$key"
  openssl req -x509 -new -config /dev/null -key "$key" -out "$certificate" "$@"
  chmod 644 "$certificate"
}

# nats-server would take one that starts with a digit for a number.
password() {
  echo "p$(openssl rand -hex 24)"
}

certify ca.key ca.pem -days 3650 -subj '/CN=natstorm authority' \
  -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign
daemon=$(password) submitter=$(password) viewer=$(password) dashboard=$(password)
urls=$(printf 'tls://%s:4222,' "$@")
routes=$(printf 'nats://%s:6222,' "$@")

for host; do
  case $host in
    *[!0-9.]*) name=DNS:$host ;;
    *) name=IP:$host ;;
  esac
  mkdir "$host"
  cp -p ca.pem "$host"
  certify "$host/server.key" "$host/server.pem" -days 825 -subj '/CN=natstorm server' -CA ca.pem -CAkey ca.key \
    -addext "subjectAltName=$name" -addext extendedKeyUsage=serverAuth,clientAuth
  cat >"$host/nats.env" <<END
NATS_SERVER_NAME=nats-$(echo "$host" | tr . -)
NATS_ROUTES=[${routes%,}]
NATS_ADVERTISE='"$host:6222"'
NATSTORM_DAEMON_PASSWORD=$daemon
NATSTORM_SUBMITTER_PASSWORD=$submitter
NATSTORM_VIEWER_PASSWORD=$viewer
END
  printf 'NATS_URL=%s\nNATS_USER=daemon\nNATS_PASSWORD=%s\n' "${urls%,}" "$daemon" >"$host/daemon.env"
  echo "NATSTORM_UI_TOKEN=$dashboard" >"$host/nimbus.env"
done

printf 'NATS_URL=%s\nNATS_USER=submitter\nNATS_PASSWORD=%s\n' "${urls%,}" "$submitter" >submitter.env
printf 'NATS_URL=%s\nNATS_USER=viewer\nNATS_PASSWORD=%s\n' "${urls%,}" "$viewer" >viewer.env
