# shellcheck shell=sh disable=SC1091
# Gives root, and members of the group heddle, the coordinator's deployment file and login.
if [ -r /etc/default/heddle ]; then
	set -a
	. /etc/default/heddle
	set +a
fi
