#!/bin/sh
# Makes the certificates by which the extender and kube-scheduler know each other.
set -eu

if [ $# = 0 ] || [ "${1#-}" != "$1" ]; then
    cat >&2 <<'END'
Usage: make-certificates.sh FOLDER [DNS-NAME]

Writes FOLDER/extender and FOLDER/scheduler, each with tls.crt, tls.key and ca.crt, valid for a
year. DNS-NAME is that of provreq's Service (default: provreq.provreq-system.svc).
Run it again to renew them: the authority in FOLDER is kept, and is valid for ten years.
END
    exit 2
fi
service=${2:-provreq.provreq-system.svc}
umask 077
mkdir -p "$1"
cd "$1"

# request KEY-FILE SUBJECT OPTION...
request() {
    key=$1 subject=$2
    shift 2
    openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out "$key"
    openssl req -new -key "$key" -subj "/CN=$subject" "$@"
}

# issue NAME EXTENSION...
issue() {
    name=$1
    shift
    mkdir -p "$name"
    printf '%s\n' basicConstraints=CA:FALSE "$@" >extensions
    request "$name/tls.key" "provreq-$name" -out request.pem
    openssl x509 -req -in request.pem -CA ca.crt -CAkey ca.key -CAcreateserial -days 365 \
        -extfile extensions -out "$name/tls.crt"
    cp ca.crt "$name"
    rm extensions request.pem
}

# The authority signs nothing else, since each of its clients can have pods bound.
[ -f ca.crt ] || request ca.key provreq-ca -x509 -days 3650 -addext keyUsage=keyCertSign -out ca.crt
issue extender extendedKeyUsage=serverAuth "subjectAltName=DNS:$service"
issue scheduler extendedKeyUsage=clientAuth
