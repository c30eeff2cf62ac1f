---
# vms_image, the path on the hypervisor or the URL of a Debian or Ubuntu cloud image, and vms_gateway must be given.
vms_bridge: br0
vms_prefix: 24
vms_nameservers: ["{{ vms_gateway }}"]
vms_memory_mb: 8192
vms_disk: 100G
vms_public_key: "{{ lookup('file', '~/.ssh/id_ed25519.pub') }}"
vms_directory: /var/lib/libvirt/images/heddle
