#!/bin/sh
# Installs the Debian package of each program that is missing. Arguments are PROGRAM or PROGRAM:PACKAGE.
set -eu
missing=
for argument in "$@"; do
	PATH=$PATH:/usr/sbin:/sbin command -v "${argument%%:*}" >/dev/null || missing="$missing ${argument#*:}"
done
[ -n "$missing" ] || exit 0

if ! command -v apt-get >/dev/null; then
	echo "Install these with this system's package manager, then try again:$missing" >&2
	exit 1
fi
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
echo "Installing$missing"
$sudo apt-get update -qq
# shellcheck disable=SC2086 # One word per package.
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
