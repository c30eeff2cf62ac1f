// Package elastic sets each VM's vCPUs and advertised vcores from pending requests and measured CPU use. YARN places
// every container. The package does no I/O and reads no clock.
package elastic

import (
	"time"

	"heddle/internal/model"
)

// Settings select what the controller may do. With none set, it only returns vCPUs to the VMs that own them.
type Settings struct {
	// BorrowsVCPUs lets a saturated VM take idle vCPUs on its host.
	BorrowsVCPUs bool
	// MaxOvercommit limits a host's allocated vcores, as a multiple of its cores. At zero no node grows.
	MaxOvercommit float64
}

// Controller holds the usage history of every VM.
type Controller struct {
	Settings
	// nodes is indexed like the snapshot's VMs.
	nodes    []node
	lastStep time.Time
}

// New returns a controller with no history.
func New(settings Settings) *Controller { return &Controller{Settings: settings} }

// node is a VM's usage history and its target in the current step.
type node struct {
	vm     *model.VM
	target *model.Capacity
	// host is nil while the VM's host is unavailable.
	host *host
	// claimedVCores is what pending requests are expected to take in this step.
	claimedVCores int
	usage
}

// host is a physical machine in the current step.
type host struct {
	model.Host
	nodes []*node
	// borrows is false if no VM may rise above its base.
	borrows bool
	// lendsAcrossClusters is false while a fairshare policy decides each cluster's vCPU total.
	lendsAcrossClusters bool
	// loanCounts is, by cluster, the vCPUs borrowed less those lent on all hosts. The hosts share it.
	loanCounts map[string]int
}

// Scope says between which VMs of a host vCPUs may move.
type Scope int

// Under RepaymentsOnly vCPUs move between any VMs, but only towards their base sizes.
const (
	WithinCluster Scope = iota
	AcrossClusters
	RepaymentsOnly
)

// PlanTargets returns a target for each VM of the Indexed snapshot s.
func (c *Controller) PlanTargets(now time.Time, s model.Snapshot, scope Scope) []model.Capacity {
	if len(c.nodes) != len(s.VMs) {
		c.nodes = make([]node, len(s.VMs))
	}
	targets, loanCounts := make([]model.Capacity, len(s.VMs)), map[string]int{}
	for i := range s.VMs {
		n, vm := &c.nodes[i], &s.VMs[i]
		targets[i] = model.Capacity{VCPUs: vm.VCPUs, VCores: vm.Size.VCores}
		*n = node{vm: vm, target: &targets[i], usage: n.usage}
		n.updateLoad(now, now.Sub(c.lastStep), vm)
		loanCounts[vm.Cluster] += n.loanCount()
	}
	c.lastStep = now

	hosts, members := make([]host, len(s.Hosts)), make([]*node, 0, len(s.VMs))
	for i := range s.Hosts {
		if s.Hosts[i].UnavailableReason != "" {
			continue
		}
		h, first := &hosts[i], len(members)
		for _, index := range s.ListHostVMIndexes(s.Hosts[i].Name) {
			c.nodes[index].host, members = h, append(members, &c.nodes[index])
			c.nodes[index].updateCongestion(now, s.Hosts[i].UplinkUtilization)
		}
		*h = host{Host: s.Hosts[i], nodes: members[first:], borrows: c.BorrowsVCPUs && scope != RepaymentsOnly, lendsAcrossClusters: scope != WithinCluster, loanCounts: loanCounts}
		h.balanceVCPUs(now)
	}
	for _, p := range c.groupPartitions(now, &s) {
		p.planVCores()
	}
	return targets
}
