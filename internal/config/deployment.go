// Package config reads the deployment file that agents and the coordinator share.
package config

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"heddle/internal/model"
)

const defaultMaxOvercommit, maxOvercommitLimit = 2, 16

// Deployment describes the hosts, their VMs and the Hadoop clusters on them.
type Deployment struct {
	// Certificates is the output directory of "heddle certs".
	Certificates string `yaml:"certificates"`
	// StateDir holds each agent's audit log, and the CoordinatorDir.
	StateDir    string        `yaml:"state_dir"`
	Coordinator string        `yaml:"coordinator"`
	Lease       time.Duration `yaml:"lease,omitempty"`
	Locality    Locality      `yaml:"locality,omitempty"`
	Sharing     `yaml:",inline"`
	Clusters    []Cluster `yaml:"clusters"`
	Hosts       []Host    `yaml:"hosts"`
	// Offload is nil if no jobs run on storage nodes.
	Offload *Offload `yaml:"offload,omitempty"`
}

// Locality selects and tunes the locality policy.
type Locality struct {
	Policy  string        `yaml:"policy,omitempty"`
	MaxWait time.Duration `yaml:"max_wait,omitempty"`
	// QueueBlind disables drr-queue's replica selection by queue length.
	QueueBlind bool `yaml:"queue_blind,omitempty"`
	// MaxOvercommit limits a host's allocated vcores, as a multiple of its cores.
	MaxOvercommit float64 `yaml:"max_overcommit,omitempty"`
}

// Host is a physical machine and its agent.
type Host struct {
	Name   string `yaml:"name"`
	Agent  string `yaml:"agent"`
	Cores  int    `yaml:"cores"`
	Uplink Rate   `yaml:"uplink,omitempty"`
	// UplinkInterface is the uplink's network interface. Empty selects all physical interfaces.
	UplinkInterface string `yaml:"uplink_interface,omitempty"`
	// Backend selects how the agent sets vCPU counts.
	Backend string  `yaml:"backend,omitempty"`
	Libvirt Libvirt `yaml:"libvirt,omitempty"`
	// VCPUShare is the fraction of a physical core that one vCPU may use.
	VCPUShare float64 `yaml:"vcpu_share,omitempty"`
	// Power is the energy source. Empty selects the first available of DCMI, RAPL and PowerCurve.
	Power      string `yaml:"power,omitempty"`
	PowerCurve Curve  `yaml:"power_curve,omitempty,flow"`
	// NodeCommand receives four arguments: start or stop, nodemanager or datanode, the pool VM's name, and the cluster name.
	NodeCommand []string `yaml:"node_command,omitempty,flow"`
	// Exclude sets VM.Exclude on all of the host's VMs.
	Exclude bool `yaml:"exclude,omitempty"`
	VMs     []VM `yaml:"vms"`
}

// VM is a guest. Its name is the host name of its NodeManager and DataNode.
type VM struct {
	Name    string `yaml:"name"`
	Cluster string `yaml:"cluster,omitempty"`
	// Pool marks a VM that is assigned to clusters on demand. It is mutually exclusive with Cluster.
	Pool     bool   `yaml:"pool,omitempty"`
	Cgroup   string `yaml:"cgroup,omitempty"`
	Domain   string `yaml:"domain,omitempty"`
	VCPUs    int    `yaml:"vcpus"`
	MinVCPUs int    `yaml:"min_vcpus,omitempty"`
	MaxVCPUs int    `yaml:"max_vcpus,omitempty"`
	MemoryMB int    `yaml:"memory_mb"`
	// Disk is the read throughput in bytes per second.
	Disk Bytes `yaml:"disk,omitempty"`
	// Exclude disables changes to the VM's vCPU count and NodeManager size.
	Exclude bool `yaml:"exclude,omitempty"`
}

// BaseResources returns the NodeManager's size without Heddle.
func (v VM) BaseResources() model.Resources {
	return model.Resources{MemoryMB: v.MemoryMB, VCores: v.VCPUs}
}

// LoadDeployment reads the deployment file at path, applies defaults and validates it against names.
func LoadDeployment(path string, names PolicyNames) (*Deployment, error) {
	var d Deployment
	if err := ReadYAML(path, &d); err != nil {
		return nil, err
	}
	paths := []*string{&d.Certificates, &d.StateDir}
	if d.Offload != nil {
		paths = append(paths, &d.Offload.Model)
	}
	for _, dir := range paths {
		if *dir != "" && !filepath.IsAbs(*dir) {
			*dir = filepath.Join(filepath.Dir(path), *dir)
		}
	}
	d.SetDefaults()
	return &d, d.validateSettings(names).Err(path)
}

// CoordinatorDir returns the coordinator's state directory. An agent, which runs as root, never writes inside it.
func (d *Deployment) CoordinatorDir() string { return filepath.Join(d.StateDir, "coordinator") }

// GatePolicy returns the name of the configured policy that places containers through the gate, or "" if YARN places them.
func (d *Deployment) GatePolicy() string {
	switch {
	case !slices.Contains([]string{"", PolicyHeddle, PolicyOff}, d.Locality.Policy):
		return "locality policy " + d.Locality.Policy
	case d.Colocate.Policy != "" && d.Colocate.Policy != PolicyHeddle:
		return "colocate policy " + d.Colocate.Policy
	}
	return ""
}

// FindHost returns the host called name, and whether it exists.
func (d *Deployment) FindHost(name string) (Host, bool) {
	if i := slices.IndexFunc(d.Hosts, func(h Host) bool { return h.Name == name }); i >= 0 {
		return d.Hosts[i], true
	}
	return Host{}, false
}

// SetDefaults assigns default values to unset optional fields.
func (d *Deployment) SetDefaults() {
	d.Lease = cmp.Or(d.Lease, 10*time.Second)
	d.Locality.Policy = cmp.Or(d.Locality.Policy, PolicyHeddle)
	d.Locality.MaxWait = cmp.Or(d.Locality.MaxWait, 45*time.Second)
	d.Locality.MaxOvercommit = cmp.Or(d.Locality.MaxOvercommit, defaultMaxOvercommit)
	d.Sharing = d.WithDefaults()
	for i := range d.Clusters {
		d.Clusters[i].setDefaults()
	}
	if d.Offload != nil {
		d.Offload.setDefaults(d.Clusters)
	}
	for i := range d.Hosts {
		host := &d.Hosts[i]
		host.Uplink = cmp.Or(host.Uplink, 1e9)
		host.VCPUShare = cmp.Or(host.VCPUShare, 1)
		host.setBackendDefaults()
		for j := range host.VMs {
			vm := &host.VMs[j]
			vm.MinVCPUs = cmp.Or(vm.MinVCPUs, 1)
			vm.MaxVCPUs = cmp.Or(vm.MaxVCPUs, host.Cores)
			vm.Exclude = vm.Exclude || host.Exclude
		}
	}
}

// ValidateSettings appends errors under keyPath to p. Zero values select the default and are valid.
func (l Locality) ValidateSettings(p *ValidationErrors, keyPath string, names PolicyNames) {
	p.RequireChoice(keyPath+".policy", l.Policy, names.Locality...)
	p.RequireTrue(l.MaxOvercommit == 0 || l.MaxOvercommit >= 1 && l.MaxOvercommit <= maxOvercommitLimit, "%s.max_overcommit: must be from 1 to %d, got %g", keyPath, maxOvercommitLimit, l.MaxOvercommit)
	p.RequireTrue(l.MaxWait == 0 || l.MaxWait >= time.Second, "%s.max_wait: must be at least 1s, got %s", keyPath, l.MaxWait)
}

func (d *Deployment) validateSettings(names PolicyNames) ValidationErrors {
	var p ValidationErrors
	p.RequireTrue(d.Certificates != "", `certificates: is required: specify the output directory of "heddle certs"`)
	p.RequireTrue(d.StateDir != "", "state_dir: is required: specify a directory for the agents' audit logs")
	p.RequireTrue(isAddress(d.Coordinator), "coordinator: %q must be HOST:PORT", d.Coordinator)
	p.RequireTrue(d.Lease >= 5*time.Second, "lease: must be at least 5s, got %s", d.Lease)
	p.RequireTrue(len(d.Clusters) > 0, "clusters: at least 1 cluster is required")
	p.RequireTrue(len(d.Hosts) > 0, "hosts: at least 1 host is required")
	d.Locality.ValidateSettings(&p, "locality", names)
	d.ValidatePolicies(&p, "", names)
	p.RequireTrue(!d.MayDelayJobs() || slices.ContainsFunc(d.Clusters, func(c Cluster) bool { return c.Jobs != nil }),
		"colocate and ordering require the job queue: add a jobs section to a cluster")
	d.validatePool(&p)
	clusters, hosts, vms := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for i, c := range d.Clusters {
		keyPath := fmt.Sprintf("clusters[%d]", i)
		p.RequireName(keyPath, c.Name, clusters)
		c.validateSettings(&p, keyPath)
	}
	for i, host := range d.Hosts {
		keyPath := fmt.Sprintf("hosts[%d]", i)
		p.RequireName(keyPath, host.Name, hosts)
		p.RequireTrue(isAddress(host.Agent), "%s.agent: %q must be HOST:PORT", keyPath, host.Agent)
		host.validateBackend(&p, keyPath)
		host.validatePower(&p, keyPath)
		p.RequireTrue(d.Colocate.Policy != PolicyEqual && d.Colocate.Policy != PolicyProportional || !slices.ContainsFunc(host.VMs, func(vm VM) bool { return vm.Cgroup == "" }),
			"%s.vms: colocate policy %s sets per-application CPU limits, so each VM requires a cgroup", keyPath, d.Colocate.Policy)
		totalVCPUs, backendIDs := 0, map[string]bool{}
		for j, vm := range host.VMs {
			keyPath := fmt.Sprintf("%s.vms[%d]", keyPath, j)
			p.RequireName(keyPath, vm.Name, vms)
			_, listed := d.FindCluster(vm.Cluster)
			p.RequireTrue(listed || vm.Pool, "%s.cluster: %q is not listed under clusters", keyPath, vm.Cluster)
			p.RequireTrue(vm.Cluster == "" || !vm.Pool, "%s: cluster and pool are mutually exclusive", keyPath)
			p.RequireTrue(!vm.Exclude || !vm.Pool, "%s: exclude and pool are mutually exclusive", keyPath)
			p.RequireTrue(!vm.Exclude || d.GatePolicy() == "", "%s.exclude: %s must resize every node", keyPath, d.GatePolicy())
			host.validateBackendID(&p, keyPath, vm, backendIDs)
			p.RequireTrue(1 <= vm.MinVCPUs && vm.MinVCPUs <= vm.VCPUs && vm.VCPUs <= vm.MaxVCPUs,
				"%s: expected 1 <= min_vcpus <= vcpus <= max_vcpus, got %d, %d and %d", keyPath, vm.MinVCPUs, vm.VCPUs, vm.MaxVCPUs)
			p.RequireTrue(vm.MemoryMB > 0, "%s.memory_mb: must be positive, got %d: use the value of yarn.nodemanager.resource.memory-mb", keyPath, vm.MemoryMB)
			totalVCPUs += vm.VCPUs
		}
		p.RequireTrue(totalVCPUs <= host.Cores, "%s.cores: %d is less than the %d vCPUs of its VMs", keyPath, host.Cores, totalVCPUs)
	}
	if d.Offload != nil {
		d.validateOffload(&p, hosts, names)
	}
	return p
}

func isAddress(text string) bool {
	host, port, err := net.SplitHostPort(text)
	return err == nil && host != "" && port != "" && !strings.Contains(text, "/")
}

func isURL(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
}
