package experiment

import (
	"cmp"
	"strconv"

	"heddle/coordinator/policy/profile"
	"heddle/internal/config"
	"heddle/internal/hadoop/mapreduce"
)

// unshapedRate is the uplink rate in the deployment file when Layout.LinkRate is 0.
const unshapedRate config.Rate = 10e9

// Setup is the scheduling configuration that a backend applies before a trial.
type Setup struct {
	Scheduling Scheduling `yaml:",inline"`
	// Locality configures the coordinator. If its Policy is empty, no coordinator runs.
	Locality config.Locality `yaml:"locality,omitempty"`
	// Offload configures the storage cluster. If its Policy is empty, the queue offloads no job.
	Offload        config.OffloadPolicy `yaml:"offload,omitempty"`
	config.Sharing `yaml:",inline"`
	// SpareCores is the number of cores per host that are not assigned to a VM.
	SpareCores int `yaml:"spare_cores,omitempty"`
	// VCores is a static overcommit: every NodeManager advertises this many vcores, and vCPU counts are unchanged.
	VCores int `yaml:"vcores,omitempty"`

	// Profiles are the coordinator's initial application profiles.
	Profiles *profile.Store `yaml:"-"`
	// KeepYARN skips the ResourceManager restart if Scheduling is unchanged and the clusters are idle.
	KeepYARN bool `yaml:"-"`
}

// BuildDeployment returns the hosts, clusters and policies for setup, without runtime paths and addresses.
func (l Layout) BuildDeployment(setup Setup) config.Deployment {
	d := config.Deployment{Locality: setup.Locality, Sharing: setup.Sharing}
	for _, cluster := range l.ClusterNames() {
		d.Clusters = append(d.Clusters, config.Cluster{Name: cluster, Jobs: new(config.Jobs)})
	}
	if setup.Offload.Policy != "" {
		d.Offload = &config.Offload{OffloadPolicy: setup.Offload, Cluster: l.ClusterNames()[0], Nodes: make([]config.StorageNode, l.StorageNodeCount)}
	}
	vms := l.VMs()
	for i, name := range l.HostNames() {
		host := config.Host{
			Name: name, Cores: l.VMsPerHost*l.VCPUs + setup.SpareCores, Uplink: cmp.Or(l.LinkRate, unshapedRate), VCPUShare: l.VCPUShare,
			// Hardware power meters would report the total of all testbed hosts.
			Power: config.PowerNone, PowerCurve: l.PowerCurve,
		}
		if host.PowerCurve != nil {
			host.Power = config.PowerModel
		}
		for _, vm := range vms[i*l.VMsPerHost:][:l.VMsPerHost] {
			host.VMs = append(host.VMs, config.VM{Name: vm.Name, Cluster: vm.Cluster, VCPUs: l.VCPUs, MemoryMB: NodeMemoryMB, Pool: vm.Cluster == "", Disk: l.DiskReadRate})
		}
		d.Hosts = append(d.Hosts, host)
	}
	return d
}

// Scheduling holds the Hadoop settings in which arms differ.
type Scheduling struct {
	// HostRacks maps each host to a rack, so that VMs on the same host are rack-local.
	HostRacks bool `yaml:"host_racks,omitempty"`
	// MaxAMShare is the fraction of a cluster that AMs may use. Zero means DefaultMaxAMShare.
	MaxAMShare float64 `yaml:"master_share,omitempty"`
	// YARN is added to yarn-site.xml and capacity-scheduler.xml.
	YARN map[string]string `yaml:"yarn,omitempty"`
	// MapReduce is added to mapred-site.xml.
	MapReduce map[string]string `yaml:"mapred,omitempty"`
	// StockJVMs keeps Hadoop's default JVM options for clients and containers.
	StockJVMs bool `yaml:"stock_jvms,omitempty"`
}

// DefaultMaxAMShare replaces Hadoop's default of 0.1, which would limit a testbed cluster to one concurrent job.
const DefaultMaxAMShare = 0.5

// BuildSite returns the properties that affect job planning, without runtime paths and addresses.
func (s Scheduling) BuildSite() mapreduce.Site {
	site := BuildContainerProperties()
	if !s.StockJVMs {
		site = site.WithOverrides(BuildContainerJVMProperties(mapreduce.FastStartupOptions + mapreduce.BuildClassSharingOptions("", "")))
	}
	return mapreduce.Site{Properties: site.WithOverrides(s.MapReduce)}
}

// BuildJobProperties returns s as per-job properties, for a cluster with read-only site files. If queued is set, the queue adds the JVM options.
func (s Scheduling) BuildJobProperties(queued bool) map[string]string {
	if s.StockJVMs || queued {
		return s.MapReduce
	}
	return BuildContainerJVMProperties(mapreduce.FastStartupOptions).WithOverrides(s.MapReduce)
}

// BuildContainerJVMProperties returns the properties that pass options to the JVM of every AM and task.
func BuildContainerJVMProperties(options string) mapreduce.Properties {
	return mapreduce.Properties{
		"yarn.app.mapreduce.am.admin-command-opts": options,
		"mapreduce.admin.map.child.java.opts":      options,
		"mapreduce.admin.reduce.child.java.opts":   options,
	}
}

// BuildContainerProperties returns the container sizes and task settings of a testbed.
func BuildContainerProperties() mapreduce.Properties {
	memory := strconv.Itoa(ContainerMemoryMB)
	return mapreduce.Properties{
		"yarn.app.mapreduce.am.resource.mb":  memory,
		"mapreduce.map.memory.mb":            memory,
		"mapreduce.reduce.memory.mb":         memory,
		"mapreduce.task.io.sort.mb":          "16",
		"yarn.app.mapreduce.am.command-opts": "-Xmx400m",
		// A speculative attempt of a slow remote map would only compete for the same link.
		"mapreduce.map.speculative":    "false",
		"mapreduce.reduce.speculative": "false",
	}
}
