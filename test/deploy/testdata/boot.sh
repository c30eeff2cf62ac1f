#!/bin/sh
# Starts systemd in a root file system, with write access to no host kernel state except its own cgroups.
set -eu
[ $$ = 1 ] || exit 1
cd "$1"
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
	mount -t cgroup2 cgroup2 sys/fs/cgroup
else
	mount -t tmpfs -o mode=755 tmpfs sys/fs/cgroup
	hierarchies=$(grep ' /sys/fs/cgroup/[^ ]* cgroup' /proc/mounts)
	echo "$hierarchies" | while read -r _ dir type options _; do
		mkdir ".$dir"
		mount -t "$type" -o "$options" cgroup ".$dir"
	done
	# systemd assumes that cpu and cpuacct are one hierarchy, as they are when it mounts them.
	if [ -d sys/fs/cgroup/cpuacct ]; then
		mkdir -p sys/fs/cgroup/cpuacct/hadoop.slice etc/systemd/system/hadoop-.service.d
		cat >etc/systemd/system/hadoop-.service.d/cpuacct.conf <<-'END'
			[Service]
			ExecStartPost=-+/bin/sh -c 'grep -q hadoop.slice /proc/self/cgroup && echo $MAINPID >/sys/fs/cgroup/cpuacct/hadoop.slice/cgroup.procs'
		END
	fi
fi

mount -t tmpfs -o mode=755 tmpfs dev
for device in null zero full random urandom tty; do
	touch "dev/$device"
	mount --bind "/dev/$device" "dev/$device"
done
mkdir dev/pts dev/shm old
mount -t devpts -o newinstance,ptmxmode=666,gid=5 devpts dev/pts
ln -s pts/ptmx dev/ptmx

pivot_root . old
umount --lazy /old
exec env -i container=other setpriv --bounding-set -sys_module,-sys_time,-sys_boot,-sys_rawio,-mknod /lib/systemd/systemd
