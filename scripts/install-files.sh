#!/bin/sh
# Installs the binary PROGRAM and its support files under PREFIX, such as /usr/local.
# Usage: install-files.sh PROGRAM PREFIX. bin/heddle generates the completions, since PROGRAM may be for another architecture.
set -eu
umask 022
program=$1 prefix=$2
share=$prefix/share

install -D -m 755 "$program" "$prefix/bin/heddle"
rm -rf "$share/heddle"
mkdir -p "$share/heddle/scripts" "$share/heddle/configs" "$share/doc/heddle" "$prefix/lib/systemd/system" \
	"$share/bash-completion/completions" "$share/zsh/vendor-completions" "$share/fish/vendor_completions.d"
# List the files explicitly: ansible/ may also contain a user's inventory and secrets.
cp -R --parents ansible/ansible.cfg ansible/*-heddle.yml ansible/chameleon*.yml ansible/deploy.yml ansible/experiment.yml \
	ansible/inventory.example.yml ansible/roles ansible/templates "$share/heddle"
cp -R configs/*/ configs/*.yaml "$share/heddle/configs"
cp scripts/nightly.sh "$share/heddle/scripts"
cp -R README.md CHANGELOG.md docs "$share/doc/heddle"
cp LICENSE "$share/doc/heddle/copyright"
for unit in configs/systemd/*; do
	sed "s|/usr/share/heddle|${share#"${DESTDIR-}"}/heddle|" "$unit" >"$prefix/lib/systemd/system/${unit##*/}"
done
bin/heddle completion bash >"$share/bash-completion/completions/heddle"
bin/heddle completion zsh >"$share/zsh/vendor-completions/_heddle"
bin/heddle completion fish >"$share/fish/vendor_completions.d/heddle.fish"
