#!/bin/sh
# Boots hosts node1 to nodeN at 10.78.0.1N, each with systemd and a root file system of its own, and then waits.
# Run it as PID 1 of new PID, mount and network namespaces, where 10.78.0.1 is the control node.
# Usage: hosts.sh IMAGE WORK_DIR N, with the authorized SSH key at WORK_DIR/key.pub
set -eu
[ $$ = 1 ] || { echo "this must be the first process of its own namespaces" >&2 && exit 1; }
image=$1 work=$2 count=$3
# Each host's systemd gets separate cgroups. Under v1 they are nested in the caller's, so its limits still apply.
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
	mkdir -p /sys/fs/cgroup/heddle-hosts
	echo +cpu >/sys/fs/cgroup/heddle-hosts/cgroup.subtree_control
	echo /sys/fs/cgroup/heddle-hosts
else
	sed -E '/:cpuset:/d; s/^0::/0:unified:/; s|^[0-9]+:(name=)?([^:]*):(.*)|/sys/fs/cgroup/\2\3/heddle-hosts|' /proc/self/cgroup
fi >"$work/groups"

mount -t tmpfs tmpfs /run
ip link set lo up
ip link add switch type bridge
ip address add 10.78.0.1/24 dev switch
ip link set switch up

for n in $(seq "$count"); do
	host=$work/node$n
	mkdir -p "$host/changes" "$host/work" "$host/root"
	mount -t overlay overlay -o "lowerdir=$image,upperdir=$host/changes,workdir=$host/work" "$host/root"
	install -D -m 644 "$work/key.pub" "$host/root/home/admin/.ssh/authorized_keys"
	# As on a cloud instance, the hostname differs from the inventory name and resolves to a loopback address.
	echo "machine$n" >"$host/root/etc/hostname"
	printf '127.0.0.1 localhost\n127.0.1.1 machine%s\n' "$n" >"$host/root/etc/hosts"
	touch "$host/root/var/lib/apt/lists"

	ip netns add "node$n"
	ip link add "port$n" master switch up type veth peer name eth0 netns "node$n"
	ip -n "node$n" address add "10.78.0.1$n/24" dev eth0
	ip -n "node$n" link set eth0 up
	(
		while read -r group; do
			mkdir -p "$group/node$n"
			echo 0 >"$group/node$n/cgroup.procs"
		done <"$work/groups"
		exec nsenter --net="/run/netns/node$n" unshare --mount --uts --ipc --pid --cgroup --fork sh "$(dirname "$0")/boot.sh" "$host/root"
	) >"$host/boot.log" 2>&1 &
done
touch "$work/booting"
wait
