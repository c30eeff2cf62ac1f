#!/bin/sh
# Packs dist/heddle-linux-ARCH as a Debian package. Usage: build-deb.sh ARCH VERSION
set -eu
umask 022
arch=$1
# A Debian version must start with a digit. Untagged builds sort by commit timestamp.
case $2 in
v[0-9]*) version=$(echo "${2#v}" | tr - +) ;;
*) version=0~$(TZ=UTC git log -1 --format=%cd --date=format-local:%Y%m%d%H%M%S 2>/dev/null || true).$(echo "$2" | tr - +) ;;
esac
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"

DESTDIR=$root scripts/install-files.sh "dist/heddle-linux-$arch" "$root/usr"
mkdir "$root/DEBIAN"
cat >"$root/DEBIAN/control" <<EOF
Package: heddle
Version: $version
Architecture: $arch
Maintainer: The Heddle project
Section: admin
Priority: optional
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Suggests: ansible-core, maven
Description: gets more jobs out of the machines that run Hadoop
 An agent, a coordinator and a benchmark harness for unmodified YARN, HDFS and
 OpenStack Swift. "heddle testbed setup" installs what the testbed needs.
EOF
dpkg-deb --root-owner-group -Zgzip --build "$root" "dist/heddle_${version}_$arch.deb"
