#!/bin/sh
# Runs "heddle bench run --engine cluster" as the coordinator's user, with the service stopped meanwhile. It needs root.
set -eu
# shellcheck disable=SC1091
. /etc/profile.d/heddle.sh
cd /var/lib/heddle/home
if systemctl is-active --quiet heddle-coordinator; then
	trap 'systemctl start heddle-coordinator' EXIT
	trap 'exit 130' HUP INT TERM
	systemctl stop heddle-coordinator
fi
HOME=$PWD setpriv --reuid heddle --regid heddle --init-groups heddle bench run --engine cluster "$@"
