package config

import (
	"cmp"
	"path/filepath"
)

// Values of Host.Backend, which selects how an agent sets vCPU counts.
const (
	BackendCgroup  = "cgroup"
	BackendSysfs   = "sysfs"
	BackendXL      = "xl"
	BackendLibvirt = "libvirt"
)

// Values of Libvirt.Route, which selects how libvirt changes a vCPU count.
const (
	RoutePlug       = "plug"
	RouteGuestAgent = "guest-agent"
)

// Libvirt holds the connection settings for a host's libvirt daemon.
type Libvirt struct {
	Socket string `yaml:"socket,omitempty"`
	URI    string `yaml:"uri,omitempty"`
	Route  string `yaml:"route,omitempty"`
}

func (h Host) hasDomains() bool { return h.Backend == BackendXL || h.Backend == BackendLibvirt }

func (h *Host) setBackendDefaults() {
	h.Backend = cmp.Or(h.Backend, BackendCgroup)
	if h.Backend == BackendLibvirt {
		h.Libvirt.URI = cmp.Or(h.Libvirt.URI, "qemu:///system")
		h.Libvirt.Route = cmp.Or(h.Libvirt.Route, RoutePlug)
	}
	for i, vm := range h.VMs {
		if h.hasDomains() {
			h.VMs[i].Domain = cmp.Or(vm.Domain, vm.Name)
		}
	}
}

// validateBackend also rejects the settings of other backends, which would otherwise be silently ignored.
func (h Host) validateBackend(p *ValidationErrors, keyPath string) {
	p.RequireChoice(keyPath+".backend", h.Backend, BackendCgroup, BackendSysfs, BackendXL, BackendLibvirt)
	p.RequireTrue(h.VCPUShare >= 0.02 && h.VCPUShare <= 1, "%s.vcpu_share: must be from 0.02 to 1, got %g", keyPath, h.VCPUShare)
	p.RequireTrue(h.Backend == BackendCgroup || h.VCPUShare == 1, "%s.vcpu_share: is only valid for backend cgroup", keyPath)
	p.RequireTrue(h.Backend != BackendSysfs || len(h.VMs) == 1, "%s.vms: backend sysfs runs inside a guest, so exactly 1 VM is required, got %d", keyPath, len(h.VMs))
	if h.Backend != BackendLibvirt {
		p.RequireTrue(h.Libvirt == Libvirt{}, "%s.libvirt: is only valid for backend libvirt", keyPath)
		return
	}
	p.RequireTrue(filepath.IsAbs(h.Libvirt.Socket),
		"%s.libvirt.socket: %q must be the absolute path of the daemon's socket, such as /run/libvirt/libvirt-sock", keyPath, h.Libvirt.Socket)
	p.RequireChoice(keyPath+".libvirt.route", h.Libvirt.Route, RoutePlug, RouteGuestAgent)
}

// validateBackendID checks vm.Domain or vm.Cgroup, which identifies vm to the backend and must be unique on the host.
func (h Host) validateBackendID(p *ValidationErrors, keyPath string, vm VM, seen map[string]bool) {
	p.RequireTrue(!h.hasDomains() || vm.Cgroup == "", "%s.cgroup: is only valid for backend cgroup or sysfs", keyPath)
	p.RequireTrue(h.hasDomains() || vm.Domain == "", "%s.domain: is only valid for backends xl and libvirt", keyPath)
	if h.hasDomains() {
		p.RequireTrue(!seen[vm.Domain], "%s.domain: %q is used twice", keyPath, vm.Domain)
		seen[vm.Domain] = true
	}
	if h.Backend == BackendCgroup || vm.Cgroup != "" {
		cgroup := normalizeCgroupPath(vm.Cgroup)
		p.RequireTrue(isCgroupPath(vm.Cgroup) && !seen[cgroup],
			"%s.cgroup: %q must be a cgroup exclusive to this VM, relative to the cgroup mount", keyPath, vm.Cgroup)
		seen[cgroup] = true
	}
}
