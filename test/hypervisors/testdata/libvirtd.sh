#!/bin/sh
# Runs an unpacked libvirtd as an ordinary user, in new user, mount, network and process namespaces.
# Arguments: a scratch directory, the tree that holds libvirt, and the tree that holds QEMU.
set -eu
if [ "$$" != 1 ]; then
	echo "This script mounts over /dev, and runs only in namespaces of its own." >&2
	exit 1
fi
dir=$1 libvirt=$2 qemu=$3
libraries=usr/lib/x86_64-linux-gnu
mkdir -p "$dir/dev" "$dir/drivers" "$dir/config/libvirt"

# libvirt probes KVM if /dev/kvm exists, and hard-codes the path of its CPU models.
for device in null zero random urandom; do
	touch "$dir/dev/$device"
	mount --bind "/dev/$device" "$dir/dev/$device"
done
mount --rbind "$dir/dev" /dev
mount --bind "$libvirt/usr/share" /usr/share
# This QEMU aborts if it loads the modules of the host's QEMU.
mount --bind "$qemu/$libraries/qemu" "/$libraries/qemu"

cat >"$dir/qemu" <<END
#!/bin/sh
exec "$qemu/$libraries/ld-linux-x86-64.so.2" --library-path "$qemu/$libraries" "$qemu/usr/bin/qemu-system-x86_64" \\
	-L "$qemu/usr/share/qemu" -L "$qemu/usr/share/seabios" "\$@"
END
chmod +x "$dir/qemu"
ln -s "$libvirt/$libraries/libvirt/connection-driver/libvirt_driver_qemu.so" "$dir/drivers"
printf 'unix_sock_dir="%s"\nauth_unix_rw="none"\n' "$dir" >"$dir/libvirtd.conf"
printf 'stdio_handler="file"\nsecurity_driver="none"\n' >"$dir/config/libvirt/qemu.conf"

# The shell stays pid 1 to reap QEMU, for which libvirt would otherwise wait 40 s.
env -i PATH=/usr/bin:/bin HOME="$dir" XDG_RUNTIME_DIR="$dir/run" XDG_CONFIG_HOME="$dir/config" XDG_CACHE_HOME="$dir/cache" \
	DBUS_SYSTEM_BUS_ADDRESS="unix:path=$dir/no-bus" DBUS_SESSION_BUS_ADDRESS="unix:path=$dir/no-bus" \
	LIBVIRT_DRIVER_DIR="$dir/drivers" LIBVIRT_STORAGE_FILE_DIR="$libvirt/$libraries/libvirt/storage-file" \
	unshare --map-user=65534 --map-group=65534 \
	"$libvirt/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2" --library-path "$libvirt/lib/x86_64-linux-gnu:$libvirt/$libraries" \
	"$libvirt/usr/sbin/libvirtd" -f "$dir/libvirtd.conf" -p "$dir/libvirtd.pid"
