package experiment

import (
	"fmt"
	"regexp"
	"slices"

	"heddle/internal/config"
)

// Memory sizes of every testbed. A NodeManager exhausts its vcores before its memory.
const (
	NodeMemoryMB      = 4096
	ContainerMemoryMB = 512
	MinAllocationMB   = 256
)

// StorageCores is the number of CPUs shared by Swift and the storage cluster, including its master node.
const StorageCores = 1

// StorageVCores is the vcore count per storage node: enough to saturate StorageCores while finished AMs still hold containers.
const StorageVCores = 4

const (
	maxVMs, maxSimulatedVMs = 64, 20_000
	// Swift stores three replicas of an object, on distinct nodes.
	minSwiftNodes, maxSwiftNodes = 3, 16
	maxQueues                    = 100
)

// A dot would create a child queue, and the name is written unescaped to XML and property names.
var queueNamePattern = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,39}$`)

// Layout is the topology and resource configuration of a testbed.
type Layout struct {
	HostCount  int `yaml:"hosts"`
	VMsPerHost int `yaml:"vms_per_host"`
	// ClusterCount is the number of Hadoop clusters. A host's VMs are assigned to them round-robin.
	ClusterCount int `yaml:"clusters"`
	// PoolVMsPerHost is the number of VMs on each host, the last by index, that are assigned to clusters dynamically.
	PoolVMsPerHost int     `yaml:"pool,omitempty"`
	VCPUs          int     `yaml:"vcpus"`
	VCPUShare      float64 `yaml:"vcpu_share"`
	// LinkRate is the bandwidth of each host's uplink. Zero means no limit.
	LinkRate config.Rate `yaml:"link,omitempty"`
	// DiskReadRate is each VM's disk read limit in bytes per second. Zero means no limit.
	DiskReadRate config.Bytes `yaml:"disk,omitempty"`
	// PowerCurve is the power model of each host.
	PowerCurve config.Curve `yaml:"power_curve,omitempty,flow"`
	// StorageNodeCount is the number of Swift storage nodes. Zero disables Swift.
	StorageNodeCount int `yaml:"swift_nodes,omitempty"`
	// StorageYARN adds a YARN cluster on the storage nodes, and reserves one CPU for those nodes.
	StorageYARN bool `yaml:"storage_yarn,omitempty"`
	// Keystone enables Keystone authentication in Swift, in addition to TempAuth.
	Keystone bool `yaml:"keystone,omitempty"`
	// Standbys adds a standby NameNode and ResourceManager to each compute cluster, and sets dfs.replication to 3.
	Standbys bool `yaml:"standbys,omitempty"`
	// Spark installs Apache Spark, and puts spark-submit on every node's PATH.
	Spark bool `yaml:"spark,omitempty"`
	// Queues are every cluster's YARN queues, with equal guaranteed capacity. Empty means the single queue "default".
	Queues []string `yaml:"queues,omitempty,flow"`
	// StorageCores overrides the constant StorageCores. It requires Simulated.
	StorageCores int `yaml:"storage_cores,omitempty"`
	// Simulated raises the VM limit from maxVMs to maxSimulatedVMs.
	Simulated bool `yaml:"-"`
}

// DefaultLayout returns a layout for a machine with two cores.
func DefaultLayout() Layout {
	return Layout{HostCount: 3, VMsPerHost: 2, ClusterCount: 1, VCPUs: 2, VCPUShare: 0.14}
}

// Validate adds the layout's validation errors to p.
func (l Layout) Validate(p *config.ValidationErrors) {
	vmLimit := maxVMs
	if l.Simulated {
		vmLimit = maxSimulatedVMs
	}
	p.RequireTrue(l.HostCount >= 1 && l.VMsPerHost >= 1 && l.HostCount <= vmLimit && l.VMsPerHost <= vmLimit/l.HostCount,
		"testbed: hosts x vms_per_host must be from 1 to %d", vmLimit)
	p.RequireTrue(l.StorageCores == 0 || l.Simulated && l.StorageYARN && l.StorageCores > 0 && l.StorageCores <= maxSimulatedVMs,
		"testbed.storage_cores: needs storage_yarn and --engine sim, and must be from 1 to %d", maxSimulatedVMs)
	p.RequireTrue(l.ClusterCount >= 1 && l.ClusterCount <= min(l.VMsPerHost-l.PoolVMsPerHost, 26), "testbed.clusters: must be from 1 to vms_per_host minus pool, and at most 26")
	p.RequireTrue(l.PoolVMsPerHost >= 0, "testbed.pool: must not be negative")
	p.RequireTrue(l.DiskReadRate == 0 || l.DiskReadRate >= 64<<10, "testbed.disk: must be at least 64KiB")
	p.RequireTrue(l.VCPUs >= 1 && l.VCPUs <= NodeMemoryMB/ContainerMemoryMB, "testbed.vcpus: must be from 1 to %d", NodeMemoryMB/ContainerMemoryMB)
	p.RequireTrue(l.VCPUShare >= 0.02 && l.VCPUShare <= 1, "testbed.vcpu_share: must be from 0.02 to 1")
	p.RequireTrue(l.StorageNodeCount == 0 || (l.StorageNodeCount >= minSwiftNodes && l.StorageNodeCount <= maxSwiftNodes),
		"testbed.swift_nodes: must be from %d to %d", minSwiftNodes, maxSwiftNodes)
	p.RequireTrue(l.StorageNodeCount > 0 || !l.Keystone, "testbed.keystone: needs swift_nodes")
	p.RequireTrue(l.StorageNodeCount > 0 || !l.StorageYARN, "testbed.storage_yarn: needs swift_nodes")
	p.RequireTrue(len(l.Queues) == 0 || !l.Simulated, "testbed.queues: the simulator does not model YARN queues")
	p.RequireTrue(len(l.Queues) <= maxQueues, "testbed.queues: has %d names, and the limit is %d", len(l.Queues), maxQueues)
	for i, name := range l.Queues {
		p.RequireTrue(queueNamePattern.MatchString(name) && name != "root",
			`testbed.queues[%d]: %q must be up to 40 lower-case letters, digits, dashes or underscores, start with a letter, and not be "root"`, i, name)
		p.RequireTrue(!slices.Contains(l.Queues[:i], name), "testbed.queues[%d]: %q is listed twice", i, name)
	}
}

// QueueNames returns every cluster's YARN queues. The first is the default queue.
func (l Layout) QueueNames() []string {
	if len(l.Queues) == 0 {
		return []string{"default"}
	}
	return l.Queues
}

// WithoutHadoop returns a copy with HostCount 0, which runs only Swift.
func (l Layout) WithoutHadoop() Layout {
	l.HostCount = 0
	return l
}

// HasHadoop reports whether HostCount is positive.
func (l Layout) HasHadoop() bool { return l.HostCount > 0 }

// StorageNodes returns s1, s2 and so on.
func (l Layout) StorageNodes() []string { return generateNames("s", l.StorageNodeCount) }

// ComputeTotalCores returns the total CPU limit of all VMs, in physical cores.
func (l Layout) ComputeTotalCores() float64 {
	return float64(l.HostCount*l.VMsPerHost*l.VCPUs) * l.VCPUShare
}

// DivideRates returns the layout of one of count testbeds that together have the CPU, link and disk rates of l.
func (l Layout) DivideRates(count int) Layout {
	l.VCPUShare /= float64(count)
	l.LinkRate /= config.Rate(count)
	l.DiskReadRate /= config.Bytes(count)
	return l
}

// VM is a guest of the testbed. Cluster is empty for a pool VM.
type VM struct{ Name, Host, Cluster string }

// HostNames returns h1, h2 and so on.
func (l Layout) HostNames() []string { return generateNames("h", l.HostCount) }

func generateNames(prefix string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint(prefix, i+1))
	}
	return names
}

// ClusterNames returns a, b and so on.
func (l Layout) ClusterNames() (names []string) {
	for i := range l.ClusterCount {
		names = append(names, string(rune('a'+i)))
	}
	return names
}

// YARNClusters returns ClusterNames, followed by the storage cluster if StorageYARN is set.
func (l Layout) YARNClusters() []string {
	if l.StorageYARN {
		return append(l.ClusterNames(), config.StorageCluster)
	}
	return l.ClusterNames()
}

// VMs returns every VM, ordered by host.
func (l Layout) VMs() []VM {
	var vms []VM
	clusters := l.ClusterNames()
	for _, host := range l.HostNames() {
		for i := range l.VMsPerHost {
			vm := VM{Name: fmt.Sprintf("%sv%d", host, i+1), Host: host}
			if i < l.VMsPerHost-l.PoolVMsPerHost {
				vm.Cluster = clusters[i%l.ClusterCount]
			}
			vms = append(vms, vm)
		}
	}
	return vms
}

// ListClusterVMs returns the VMs of cluster, or the pool VMs if cluster is empty.
func (l Layout) ListClusterVMs(cluster string) []VM {
	return slices.DeleteFunc(l.VMs(), func(vm VM) bool { return vm.Cluster != cluster })
}
