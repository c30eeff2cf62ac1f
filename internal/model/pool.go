package model

import (
	"errors"
	"fmt"
)

// Validation errors that Pool returns in addition to those of Ledger.
var (
	ErrSharesExceedTotal = errors.New("sum of fair shares exceeds the total vCPU count")
	ErrAtShare           = errors.New("cluster's vCPU count has reached its fair share")
	ErrBelowShare        = errors.New("cluster's vCPU count does not exceed its fair share")
	ErrInvalidTransfer   = errors.New("vCPU transfer requires two running VMs on the same host in different clusters")
	ErrNodeUnavailable   = errors.New("VM is not an unassigned pool node")
	ErrNotPoolMember     = errors.New("VM is not an active pool node of a cluster")
	ErrNodeLimit         = errors.New("cluster's pool quota allows no additional node")
)

// ResizeProposal is the set of cluster size changes that a policy requests.
type ResizeProposal struct {
	// FairShares maps each cluster name to its fair share in vCPUs.
	FairShares map[string]float64
	// Each Move in Transfers contains one cross-cluster VCPUTransfer.
	Transfers []Move
	Nodes     []NodeChange
}

// NodeChange adds pool node VM to Cluster, or removes it if Decommission is true.
type NodeChange struct {
	VM, Cluster                string
	Decommission, RunsDataNode bool
	Reason                     string
}

// Pool validates vCPU and node transfers between clusters. Like Ledger, it applies valid changes to a copy of a snapshot.
type Pool struct {
	VMs []VM
	// ClusterVCPUs and PoolNodeCounts are keyed by cluster name and exclude decommissioning nodes.
	ClusterVCPUs, PoolNodeCounts map[string]int
	// TotalVCPUs includes unassigned and decommissioning VMs.
	TotalVCPUs int

	snapshot Snapshot
	clusters map[string]Cluster
	accepted ResizeProposal
}

// NewPool copies s.VMs, so that changes do not mutate s.
func NewPool(s Snapshot) *Pool { return new(Pool).Reset(s) }

// Reset reinitializes p from s like NewPool, reusing the p.VMs buffer.
func (p *Pool) Reset(s Snapshot) *Pool {
	*p = Pool{VMs: append(p.VMs[:0], s.VMs...), ClusterVCPUs: map[string]int{}, PoolNodeCounts: map[string]int{}, snapshot: s.BuildIndex(s), clusters: map[string]Cluster{}}
	for _, c := range s.Clusters {
		p.clusters[c.Name] = c
	}
	for i := range p.VMs {
		vm := &p.VMs[i]
		vm.Index, p.TotalVCPUs = i, p.TotalVCPUs+vm.VCPUs
		if vm.Cluster != "" && !vm.Decommissioning {
			p.ClusterVCPUs[vm.Cluster] += vm.VCPUs
			if vm.InPool {
				p.PoolNodeCounts[vm.Cluster]++
			}
		}
	}
	return p
}

// AcceptedChanges returns the changes that have passed validation.
func (p *Pool) AcceptedChanges() ResizeProposal { return p.accepted }

// FindVM returns the VM with the given name, or nil.
func (p *Pool) FindVM(name string) *VM {
	if index, found := p.snapshot.FindVMIndex(name); found {
		return &p.VMs[index]
	}
	return nil
}

// ListHostVMs returns all VMs on host, running or not.
func (p *Pool) ListHostVMs(host string) (vms []*VM) {
	for _, index := range p.snapshot.ListHostVMIndexes(host) {
		vms = append(vms, &p.VMs[index])
	}
	return vms
}

// SetFairShares sets each cluster's fair share in vCPUs. Until it is called, no cluster can gain a vCPU or a node.
func (p *Pool) SetFairShares(shares map[string]float64) error {
	sum := 0.0
	for _, share := range shares {
		sum += max(share, 0)
	}
	if sum > float64(p.TotalVCPUs)+1e-6 {
		return ErrSharesExceedTotal
	}
	p.accepted.FairShares = shares
	return nil
}

// ComputeSurplus returns the named cluster's vCPU count minus its fair share.
func (p *Pool) ComputeSurplus(name string) float64 {
	return float64(p.ClusterVCPUs[name]) - p.accepted.FairShares[name]
}

// TransferVCPU moves one vCPU between VMs of different clusters. A container that was using it keeps running with less CPU.
func (p *Pool) TransferVCPU(from, to *VM, reason string) error {
	switch {
	case from == nil || to == nil || !from.Up || !to.Up || from.Host != to.Host || from.Cluster == to.Cluster:
		return ErrInvalidTransfer
	case p.ComputeSurplus(to.Cluster) > -1:
		return ErrAtShare
	case p.ComputeSurplus(from.Cluster) < 1:
		return ErrBelowShare
	case from.VCPUs <= from.MinVCPUs:
		return ErrBelowMinVCPUs
	case to.VCPUs >= to.MaxVCPUs:
		return ErrAboveMaxVCPUs
	}
	from.VCPUs, to.VCPUs = from.VCPUs-1, to.VCPUs+1
	p.ClusterVCPUs[from.Cluster]--
	p.ClusterVCPUs[to.Cluster]++
	p.accepted.Transfers = append(p.accepted.Transfers, Move{Transfers: []VCPUTransfer{{from.Name, to.Name}}, Reason: reason})
	return nil
}

// CanAddNode reports whether the named cluster's PoolQuota allows one more node.
func (p *Pool) CanAddNode(name string) bool {
	c, found := p.clusters[name]
	return found && c.AllowsNodeCount(p.PoolNodeCounts[name]+1)
}

// AddNode assigns vm to a cluster that is below its fair share. The cluster may then exceed that share by less than one node.
func (p *Pool) AddNode(vm *VM, name string, runsDataNode bool, reason string) error {
	switch {
	case vm == nil || !vm.InPool || vm.Cluster != "" || vm.Decommissioning:
		return ErrNodeUnavailable
	case !p.CanAddNode(name):
		return ErrNodeLimit
	case p.ComputeSurplus(name) >= 0:
		return ErrAtShare
	}
	vm.Cluster, vm.RunsDataNode = name, runsDataNode
	p.ClusterVCPUs[name] += vm.VCPUs
	p.PoolNodeCounts[name]++
	p.accepted.Nodes = append(p.accepted.Nodes, NodeChange{vm.Name, name, false, runsDataNode, reason})
	return nil
}

// DecommissionNode starts removing vm from a cluster that exceeds its fair share or its PoolQuota.
func (p *Pool) DecommissionNode(vm *VM, reason string) error {
	switch {
	case vm == nil || !vm.InPool || vm.Cluster == "" || vm.Decommissioning:
		return ErrNotPoolMember
	case p.ComputeSurplus(vm.Cluster) <= 0 && p.clusters[vm.Cluster].AllowsNodeCount(p.PoolNodeCounts[vm.Cluster]):
		return ErrBelowShare
	}
	if vm.RunsDataNode {
		if err := p.checkDecommission(vm); err != nil {
			return fmt.Errorf("HDFS cannot decommission DataNode %s: %w", vm.Name, err)
		}
	}
	vm.Up, vm.Decommissioning = false, true
	p.ClusterVCPUs[vm.Cluster] -= vm.VCPUs
	p.PoolNodeCounts[vm.Cluster]--
	p.accepted.Nodes = append(p.accepted.Nodes, NodeChange{vm.Name, vm.Cluster, true, vm.RunsDataNode, reason})
	return nil
}

// GetHDFSUsedBytes returns the bytes stored by the DataNode on vm, or 0 if that is unknown.
func (p *Pool) GetHDFSUsedBytes(vm *VM) int64 {
	if hdfs := p.clusters[vm.Cluster].HDFS; hdfs != nil {
		return hdfs.DataNodes[vm.Name].UsedBytes
	}
	return 0
}

// checkDecommission verifies that HDFS can re-replicate the blocks of target. The NameNode neither checks this nor times out a decommission.
func (p *Pool) checkDecommission(target *VM) error {
	hdfs := p.clusters[target.Cluster].HDFS
	if hdfs == nil {
		return errors.New("DataNode states are unknown: no response from the NameNode")
	}
	if _, live := hdfs.DataNodes[target.Name]; !live {
		return fmt.Errorf("the NameNode does not list DataNode %s as live", target.Name)
	}
	decommissioning := map[string]bool{target.Name: true}
	for _, vm := range p.VMs {
		decommissioning[vm.Name] = decommissioning[vm.Name] || vm.Decommissioning
	}
	var remainingNodeCount int
	var freeBytes, bytesToReplicate int64
	for name, node := range hdfs.DataNodes {
		switch {
		case node.Decommissioned:
		case decommissioning[name] || !node.InService:
			bytesToReplicate += node.UsedBytes
		default:
			remainingNodeCount, freeBytes = remainingNodeCount+1, freeBytes+node.RemainingBytes
		}
	}
	if remainingNodeCount < hdfs.Replication {
		return fmt.Errorf("insufficient DataNodes for replication: %d DataNodes would be left, and dfs.replication is %d", remainingNodeCount, hdfs.Replication)
	}
	if freeBytes < bytesToReplicate {
		return fmt.Errorf("the remaining DataNodes have %d bytes free, but re-replication requires %d", freeBytes, bytesToReplicate)
	}
	return nil
}
