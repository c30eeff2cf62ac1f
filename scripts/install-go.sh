#!/bin/sh
# Installs a Go toolchain in DIR/go if the installed version is older than go.mod requires.
set -eu
tools=$1
toolchain=go1.27.3
needed=$(sed -n 's/^go //p' go.mod)

"$(dirname "$0")/install-packages.sh" go:golang-go update-ca-certificates:ca-certificates
found=$(cd / && go env GOVERSION)
if printf '%s\n' "$needed" "${found#go}" | sort -V -C; then
	exit 0
fi

# Go publishes its toolchains as modules, which even an old Go can download and verify.
echo "Downloading $toolchain, because $found is older than $needed"
module=golang.org/toolchain@v0.0.1-$toolchain.$(go env GOOS)-$(go env GOARCH)
(cd / && go mod download "$module")
root=$(go env GOMODCACHE)/$module
mkdir -p "$tools"
rm -rf "$tools/go.new"
cp -R "$root" "$tools/go.new"
chmod -R u+w "$tools/go.new"
chmod -R +x "$tools/go.new/bin" "$tools/go.new/pkg/tool"
rm -rf "$tools/go"
mv "$tools/go.new" "$tools/go"
