package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// StorageCluster is the name of the YARN cluster on the storage nodes.
const StorageCluster = "storage"

// DefaultSLA is the p95 GET latency limit from the MPLEX paper.
const DefaultSLA = 150 * time.Millisecond

// bucketNamePattern matches the bucket names that s3a accepts.
var bucketNamePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{1,61}[a-z0-9]$`)

// OffloadPolicy selects and tunes the offload policy.
type OffloadPolicy struct {
	Policy string        `yaml:"policy,omitempty"`
	SLA    time.Duration `yaml:"sla,omitempty"`
	// Model is the path of the output file of "heddle offload train".
	Model string `yaml:"model,omitempty"`
}

// Offload describes a Swift deployment whose storage nodes run a second YARN cluster.
type Offload struct {
	OffloadPolicy `yaml:",inline"`
	// Cluster is the compute cluster whose jobs may be offloaded. The storage cluster uses its HDFS.
	Cluster         string `yaml:"cluster,omitempty"`
	ResourceManager string `yaml:"resource_manager"`
	Jobs            Jobs   `yaml:"jobs"`
	// Container stores the copies of HDFS files, in the account of Cloud or, if that is empty, of the credentials in the environment.
	Container    string        `yaml:"container,omitempty"`
	Cloud        string        `yaml:"cloud,omitempty"`
	Statsd       string        `yaml:"statsd"`
	StatsdPrefix string        `yaml:"statsd_prefix,omitempty"`
	Nodes        []StorageNode `yaml:"nodes"`
}

// StorageNode is a machine with an object server and a NodeManager.
type StorageNode struct {
	Name  string `yaml:"name"`
	Recon string `yaml:"recon"`
	Agent string `yaml:"agent,omitempty"`
	// Cgroup contains the NodeManager and its containers.
	Cgroup string `yaml:"cgroup,omitempty"`
}

// FindCluster returns the entry of d.Clusters called name, and whether it exists.
func (d *Deployment) FindCluster(name string) (Cluster, bool) {
	if i := slices.IndexFunc(d.Clusters, func(c Cluster) bool { return c.Name == name }); i >= 0 {
		return d.Clusters[i], true
	}
	return Cluster{}, false
}

// GetStorageCluster returns the YARN cluster on the storage nodes. d.Offload must not be nil.
func (d *Deployment) GetStorageCluster() Cluster {
	c, _ := d.FindCluster(d.Offload.Cluster)
	c.Name, c.ResourceManager, c.Jobs = StorageCluster, d.Offload.ResourceManager, &d.Offload.Jobs
	return c
}

// ListAgentNames returns the host names, followed by the storage node names.
func (d *Deployment) ListAgentNames() (names []string) {
	for _, host := range d.Hosts {
		names = append(names, host.Name)
	}
	for _, node := range d.StorageNodes() {
		names = append(names, node.Name)
	}
	return names
}

// StorageNodes returns d.Offload.Nodes, or nil if d.Offload is nil.
func (d *Deployment) StorageNodes() []StorageNode {
	if d.Offload == nil {
		return nil
	}
	return d.Offload.Nodes
}

func (o *Offload) setDefaults(clusters []Cluster) {
	o.Policy, o.SLA, o.Container = cmp.Or(o.Policy, PolicyHeddle), cmp.Or(o.SLA, DefaultSLA), cmp.Or(o.Container, "heddle-copies")
	if len(clusters) == 1 {
		o.Cluster = cmp.Or(o.Cluster, clusters[0].Name)
	}
	o.Jobs.setDefaults()
}

// ValidatePolicy appends errors under keyPath to p. Zero values select the default and are valid.
func (o OffloadPolicy) ValidatePolicy(p *ValidationErrors, keyPath string, names PolicyNames) {
	p.RequireChoice(keyPath+".policy", o.Policy, names.Offload...)
	p.RequireTrue(o.SLA == 0 || o.SLA >= time.Millisecond, "%s.sla: must be at least 1ms, got %s", keyPath, o.SLA)
	p.RequireTrue(o.Model == "" || o.Policy == PolicyMPLEX, "%s.model: is only valid for policy mplex", keyPath)
}

func (d *Deployment) validateOffload(p *ValidationErrors, hosts map[string]bool, names PolicyNames) {
	o := d.Offload
	o.ValidatePolicy(p, "offload", names)
	p.RequireTrue(o.Model != "" || o.Policy != PolicyMPLEX, `offload.model: policy mplex requires the output file of "heddle offload train"`)
	compute, _ := d.FindCluster(o.Cluster)
	p.RequireTrue(compute.Jobs != nil, "offload.cluster: %q must be a cluster with a jobs section", o.Cluster)
	p.RequireTrue(compute.Kerberos == nil, "offload.cluster: %q uses Kerberos, so its jobs are submitted by Hadoop's client and cannot be offloaded", o.Cluster)
	_, nameInUse := d.FindCluster(StorageCluster)
	p.RequireTrue(!nameInUse, "clusters: the name %q is reserved for the offload cluster", StorageCluster)
	p.RequireTrue(areAllAddressesValid(o.ResourceManager, isURL), "offload.resource_manager: %q must be a URL such as http://master:8088", o.ResourceManager)
	o.Jobs.validateSettings(p, "offload.jobs")
	p.RequireTrue(bucketNamePattern.MatchString(o.Container), "offload.container: %q must be 3 to 63 lower-case letters, digits and dashes", o.Container)
	p.RequireTrue(isAddress(o.Statsd), "offload.statsd: %q must be the HOST:PORT to listen on", o.Statsd)
	p.RequireTrue(len(o.Nodes) > 0, "offload.nodes: at least 1 node is required")
	for i, node := range o.Nodes {
		keyPath := fmt.Sprintf("offload.nodes[%d]", i)
		p.RequireName(keyPath, node.Name, hosts)
		p.RequireTrue(isURL(node.Recon), "%s.recon: %q must be the object server's URL, such as http://s1:6200", keyPath, node.Recon)
		if o.Policy == PolicyHeddle {
			p.RequireTrue(isAddress(node.Agent), "%s.agent: %q must be HOST:PORT", keyPath, node.Agent)
			p.RequireTrue(isCgroupPath(node.Cgroup), "%s.cgroup: %q must be a cgroup exclusive to the NodeManager, relative to the cgroup mount", keyPath, node.Cgroup)
		}
	}
}

func normalizeCgroupPath(text string) string { return filepath.Clean(strings.TrimPrefix(text, "/")) }

func isCgroupPath(text string) bool {
	return filepath.IsLocal(normalizeCgroupPath(text)) && normalizeCgroupPath(text) != "."
}
