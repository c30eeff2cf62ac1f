#!/bin/busybox sh
# shellcheck shell=dash
# The init of every test guest. It runs each line from the console, and marks the output and the exit status.
if [ "$$" != 1 ]; then
	echo "This script changes CPUs, and runs only as a guest's init." >&2
	exit 1
fi
/bin/busybox --install -s /bin
export PATH=/bin
mkdir -p /proc /sys /dev /run /tmp
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
for module in /modules/*; do
	[ ! -e "$module" ] || insmod "$module"
done
[ ! -e /bin/systemd-udevd ] || systemd-udevd --daemon --resolve-names=never
[ ! -e /bin/qemu-ga ] || {
	until ls /dev/vport*p1; do sleep 1; done
	qemu-ga -d -p /dev/vport*p1 -t /tmp -f /run/qemu-ga.pid
}
ip link set lo up
[ ! -e /sys/class/net/eth0 ] || ifconfig eth0 10.0.2.15 up

count_cpus() { grep -c ^processor /proc/cpuinfo; }

start_agent() {
	heddle agent --config /etc/heddle/heddle.yaml --host host "$@" >/dev/console 2>&1 &
	agent=$!
}

stop_agent() {
	kill "$agent"
	wait "$agent" || true # The agent exits non-zero, since it cannot restore YARN node sizes.
}

# Under TCG, QEMU reports an unplugged CPU only at the next change to its memory map. This function triggers such changes.
trigger_unplug() {
	while sleep 0.2; do
		for command in '\007' '\003'; do
			printf %b "$command" | dd of=/sys/bus/pci/devices/0000:00:00.0/config bs=1 seek=4 conv=notrunc
		done
	done >/dev/null 2>&1 &
}

start_xen() {
	mkdir -p /dev/pts /etc/xen /run/xen /run/xenstored /var/run/xen /var/run/xenstored /var/lib/xen /var/lib/xenstored \
		/var/lock /var/log/xen/console
	touch /etc/xen/xl.conf
	mount -t devpts devpts /dev/pts && mount -t xenfs xenfs /proc/xen && xenstored && xen-init-dom0 &&
		xenconsoled --log=guest --log-dir=/var/log/xen/console
}

# create_domain NAME boots a Xen guest, and waits for its copy of this script.
create_domain() {
	rm -f "/var/log/xen/console/guest-$1.log"
	xl create /guest/xl.cfg "name=\"$1\"" || return
	until grep -qs ^@end "/var/log/xen/console/guest-$1.log"; do sleep 1; done
}

# count_domain_cpus NAME prints the online CPU count of a Xen guest.
count_domain_cpus() {
	log=/var/log/xen/console/guest-$1.log
	answers=$(grep -c ^@end "$log")
	id=$(xl list | awk -v name="$1" '$1 == name { print $2 }')
	echo count_cpus >"$(xenstore-read "/local/domain/$id/console/tty")"
	until [ "$(grep -c ^@end "$log")" -gt "$answers" ]; do sleep 0.2; done
	sed -n 's/^@out //p' "$log" | tail -n 1
}

stty -echo
printf '\n@end 0\n'
while read -r line; do
	eval "$line" >/tmp/output 2>&1 </dev/null
	status=$?
	sed 's/^/@out /' /tmp/output
	echo "@end $status"
done
poweroff -f
