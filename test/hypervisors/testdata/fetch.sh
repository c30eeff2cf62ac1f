#!/bin/sh
# Unpacks Debian packages and their dependencies into a new directory. Nothing is installed.
# Arguments: the directory, a release of Debian, and the packages.
set -eu
tree=$1 release=$2
shift 2
[ ! -d "$tree" ] || exit 0
mkdir -p "$(dirname "$tree")"
work=$(mktemp -d "$tree.XXXXXX")
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial" "$work/archives/partial"

# shellcheck disable=SC2016 # apt fills this in.
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m 1 '/debian/$') || {
	echo "apt's sources name no Debian mirror: run these tests on Debian." >&2
	exit 1
}
for suite in "$release" "$release-backports"; do
	echo "deb [arch=amd64 signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
done >"$work/sources.list"
private_apt() {
	apt-get -qq -o Dir::Etc::sourcelist="$work/sources.list" -o Dir::Etc::sourceparts=- -o Dir::State="$work" \
		-o Dir::State::status=/dev/null -o Dir::Cache="$work" -o Debug::NoLocking=true -o Acquire::Retries=3 "$@"
}
private_apt update
private_apt install --download-only --no-install-recommends -y "$@"
for package in "$work"/archives/*.deb; do
	dpkg -x "$package" "$work/tree"
done
mv -T "$work/tree" "$tree"
