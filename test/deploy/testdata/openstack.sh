#!/bin/sh
# A fake of the openstack command. It stores each resource as a file in CLOUD, and fails the call that starts with REFUSE.
set -eu
cd "${CLOUD:?}"
for last; do :; done
case "$*" in
"${REFUSE:?}"*) exit 1 ;;
"reservation lease create"*) echo "$last" >lease ;;
"reservation lease show"*) printf '%s\n' '{"id": "L", "status": "ACTIVE", "reservations": "{\"id\": \"R\", \"lease_id\": \"L\"}"}' ;;
"reservation lease list"*) echo another; [ ! -e lease ] || cat lease ;;
"reservation lease delete"*) [ "$last" = "$(cat lease)" ] && rm lease ;;
"server create"*"--hint reservation=R "*) touch "server-${last##*-}" ;;
"server list -f json"*) printf '[%s]\n' "$(for s in server-*; do echo "{\"Status\": \"ACTIVE\", \"Networks\": {\"sharednet1\": [\"127.0.0.${s#*-}\"]}}"; done | paste -sd,)" ;;
"server list"*) find . -name 'server-*' ;;
"server add floating ip"*) ;;
"floating ip create"*) echo 127.0.0.1 | tee address ;;
"floating ip list"*) find . -name address ;;
"server delete"* | "floating ip delete"*) rm "$last" ;;
*) exit 2 ;;
esac
