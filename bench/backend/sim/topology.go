package sim

import (
	"math/rand/v2"
	"slices"

	"heddle/bench/workload"
	"heddle/internal/config"
	"heddle/internal/model"
)

// hostsPerClientCore gives job clients approximately the CPU capacity that they have on the testbed.
const hostsPerClientCore = 3

type host struct {
	model.Host
	nodes                        []*node
	egress, ingress              *resource
	meteredCPUSeconds, meteredAt float64
	// sentBytes and receivedBytes are the uplink's counters at the last sample.
	sentBytes, receivedBytes float64
}

// node is a VM or a storage node. Its model.VM is the state that the coordinator observes.
type node struct {
	model.VM
	host       *host
	yarn       *yarn
	cpu, disk  *resource
	overhead   resource
	containers []*container
	// servedApps holds the applications that have run on this node. It is set only for pool nodes.
	servedApps  []*app
	storedBytes int64
	// usage is the last sampled CPU usage, in vCPUs.
	usage, sampledCPUSeconds float64
}

// block is one map's input file.
type block struct {
	bytes        int64
	replicaNodes []*node
}

func (b *block) listReplicaNames() []string {
	names := make([]string, len(b.replicaNodes))
	for i, n := range b.replicaNodes {
		names[i] = n.Name
	}
	return names
}

func (s *simulator) buildTopology(d *config.Deployment) {
	s.clientCPU = newCPU(max(1, float64(len(d.Hosts)/hostsPerClientCore)))
	for _, c := range d.Clusters {
		s.clusters[c.Name] = newYARN(s, c.Name, s.schedulerSettings)
	}
	for _, settings := range d.Hosts {
		link := float64(s.Layout.LinkRate) / 8
		h := &host{Host: model.Host{Name: settings.Name, Cores: settings.Cores, UplinkBytesPerSecond: float64(settings.Uplink) / 8}, egress: newResource(link), ingress: newResource(link)}
		for _, vm := range settings.VMs {
			n := &node{host: h, cpu: newCPU(0), disk: newResource(float64(vm.Disk)), VM: model.VM{
				Name: vm.Name, Host: h.Name, Base: vm.BaseResources(), MinVCPUs: vm.MinVCPUs, MaxVCPUs: vm.MaxVCPUs, DiskBytesPerSecond: float64(vm.Disk), InPool: vm.Pool, SupportsCPULimits: d.NeedsCPULimits(),
			}}
			n.CPUUsage = &n.usage
			if !vm.Pool {
				s.clusters[vm.Cluster].registerNode(n)
			}
			s.setVCPUs(n, vm.VCPUs)
			h.nodes, s.nodes, s.nodesByName[n.Name] = append(h.nodes, n), append(s.nodes, n), n
		}
		s.hosts = append(s.hosts, h)
	}
}

func (s *simulator) setVCPUs(n *node, vcpus int) {
	n.VCPUs = vcpus
	s.updateOverhead(n)
}

// updateOverhead subtracts the CPU use of n's daemons and idle container JVMs from n.cpu.capacity.
func (s *simulator) updateOverhead(n *node) {
	cores := float64(n.VCPUs) * s.Layout.VCPUShare
	n.overhead.totalUsed, n.overhead.updatedAt = n.overhead.computeUsage(s.now), s.now
	n.overhead.currentRate = min(s.lookupConstant(daemonCost)+s.lookupConstant(idleCost)*float64(len(n.containers)), cores/2)
	// A storage node has no vCPUs: its capacity is the CPU that Swift does not use.
	if cores > 0 {
		n.cpu.capacity = cores - n.overhead.currentRate
		s.recomputeShares(n.cpu)
	}
}

func (s *simulator) computeBaseCores() float64 { return float64(s.Layout.VCPUs) * s.Layout.VCPUShare }

func (s *simulator) computeCPUSeconds(n *node) float64 {
	return n.cpu.computeUsage(s.now) + n.overhead.computeUsage(s.now)
}

// placeBlock stores the first replica on input.VM, and the others on dataNodes selected with input.Seed.
func (s *simulator) placeBlock(input workload.Input, dataNodes []*node) *block {
	b, random := &block{bytes: input.Bytes, replicaNodes: []*node{s.nodesByName[input.VM]}}, rand.NewPCG(input.Seed, 0)
	for len(b.replicaNodes) < min(s.Replicas, len(dataNodes)) {
		if n := dataNodes[random.Uint64()%uint64(len(dataNodes))]; !slices.Contains(b.replicaNodes, n) {
			b.replicaNodes = append(b.replicaNodes, n)
		}
	}
	for _, n := range b.replicaNodes {
		n.storedBytes += b.bytes
	}
	return b
}

// selectNearestReplica returns the node from which HDFS would serve b to reader.
func (s *simulator) selectNearestReplica(b *block, reader *node) *node {
	if slices.Contains(b.replicaNodes, reader) {
		return reader
	}
	if i := slices.IndexFunc(b.replicaNodes, func(n *node) bool { return n.host == reader.host }); i >= 0 && s.schedulerSettings.hostRacks {
		return b.replicaNodes[i]
	}
	return b.replicaNodes[s.random.IntN(len(b.replicaNodes))]
}

// findRoute returns the links between two nodes, or nil for nodes on one host, whose bridge has unlimited bandwidth.
func findRoute(from, to *node) (up, down *resource) {
	if from.host == to.host {
		return nil, nil
	}
	return from.host.egress, to.host.ingress
}
