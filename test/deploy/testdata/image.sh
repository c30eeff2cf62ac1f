#!/bin/sh
# Builds the root file system of a new Debian server in a directory. Test hosts have no route out, so it also holds the
# packages that the playbooks install, downloaded and not installed.
set -eu
image=$1
rm -rf "$image.new"
debootstrap --variant=minbase --include=systemd-sysv,dbus,openssh-server,sudo,python3,python3-apt,iproute2 bookworm "$image.new"
chroot "$image.new" sh -ec 'apt-get update -qq
	apt-get install -qq --download-only --no-install-recommends nftables default-jre-headless python3-venv python3-packaging python3-setuptools memcached
	useradd --create-home --password "*" admin'
echo 'admin ALL=(ALL) NOPASSWD: ALL' >"$image.new/etc/sudoers.d/admin"
echo force-unsafe-io >"$image.new/etc/dpkg/dpkg.cfg.d/unsafe"

python3 -m pip download --quiet --dest "$image.new/wheels" --only-binary :all: --python-version 3.11 swift==2.38.3 eventlet==0.41.4
printf '[global]\nno-index = true\nfind-links = /wheels\n' >"$image.new/etc/pip.conf"
: >"$image.new/etc/resolv.conf"
mv "$image.new" "$image"
