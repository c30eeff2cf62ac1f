// Package fairshare divides nodes and vCPUs between clusters. It implements the heddle policy and those in Ghit and Epema, "Dynamic
// Resource Provisioning for Concurrent MapReduce Frameworks". It does no I/O and reads no clock.
package fairshare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"heddle/internal/config"
	"heddle/internal/model"
)

// Policy runs a strategy and tracks its Status.
type Policy struct {
	settings config.Fairshare
	strategy strategy
	pool     model.Pool
	lastStep time.Time
	status   Status
	// cumulativeDiscrimination is each cluster's discrimination since the policy started.
	cumulativeDiscrimination map[string]float64
}

// strategy is the policy-specific algorithm. resizeClusters returns the weights against which discrimination is measured.
type strategy interface {
	resizeClusters(r *stepState) (weights map[string]float64)
}

// Status is the state of all clusters after the last step.
type Status struct {
	Policy   string          `json:"policy"`
	Clusters []ClusterStatus `json:"clusters"`
	// Discrimination is the variance of ClusterStatus.Discrimination, in square seconds.
	Discrimination float64 `json:"discrimination"`
	// DrainError is why a required node drain was rejected.
	DrainError string `json:"refused,omitempty"`
}

// CountVCPUsByCluster returns the vCPU counts, keyed by cluster name.
func (s Status) CountVCPUsByCluster() map[string]int {
	vcpuCounts := map[string]int{}
	for _, c := range s.Clusters {
		vcpuCounts[c.Name] = c.VCPUs
	}
	return vcpuCounts
}

// ClusterStatus is the state of one cluster. Discrimination is the time integral of its vCPU fraction minus Weight, in seconds.
type ClusterStatus struct {
	Name string `json:"name"`
	model.PoolQuota
	Weight         float64 `json:"weight"`
	VCPUs          int     `json:"vcpus"`
	PoolNodeCount  int     `json:"pool_nodes"`
	Discrimination float64 `json:"discrimination"`
}

func newPolicy(settings config.Fairshare, s strategy) *Policy {
	return &Policy{settings: settings, strategy: s, cumulativeDiscrimination: map[string]float64{}}
}

// Status returns the state after the last step.
func (p *Policy) Status() Status { return p.status }

// stepState is the working state of one ProposeResizing call.
type stepState struct {
	*model.Pool
	snapshot model.Snapshot
	now      time.Time
	// elapsedSeconds is the time since the previous step.
	elapsedSeconds float64
	// activeClusters names the clusters that are not suspended.
	activeClusters []string
	// shareableVCPUs counts the vCPUs of all VMs except the core nodes of suspended clusters.
	shareableVCPUs float64
	settings       config.Fairshare
	drainErr       error
}

// ProposeResizing returns the fair shares, and the node changes and vCPU transfers that converge to them.
func (p *Policy) ProposeResizing(now time.Time, s model.Snapshot) model.ResizeProposal {
	// A longer interval means that observation failed, so it is capped.
	const maxStepInterval = 5 * time.Second
	r := &stepState{Pool: p.pool.Reset(s), snapshot: s, now: now, settings: p.settings}
	if !p.lastStep.IsZero() {
		r.elapsedSeconds = min(now.Sub(p.lastStep), maxStepInterval).Seconds()
	}
	p.lastStep = now
	vcpuCounts := maps.Clone(r.ClusterVCPUs)
	for _, c := range s.Clusters {
		if !c.Suspended {
			r.activeClusters = append(r.activeClusters, c.Name)
		}
		r.drainErr = cmp.Or(r.drainErr, EnforceQuota(r.Pool, c))
	}
	for i := range r.VMs {
		if vm := &r.VMs[i]; vm.InPool || slices.Contains(r.activeClusters, vm.Cluster) {
			r.shareableVCPUs += float64(vm.VCPUs)
		}
	}
	weights := p.strategy.resizeClusters(r)

	p.status = Status{Policy: p.settings.Policy}
	for _, c := range s.Clusters {
		if !c.Suspended {
			p.cumulativeDiscrimination[c.Name] += r.elapsedSeconds * (float64(vcpuCounts[c.Name])/r.shareableVCPUs - weights[c.Name])
		}
		p.status.Clusters = append(p.status.Clusters, ClusterStatus{c.Name, c.PoolQuota, weights[c.Name], r.ClusterVCPUs[c.Name], r.PoolNodeCounts[c.Name], p.cumulativeDiscrimination[c.Name]})
	}
	p.status.Discrimination = computeVariance(p.cumulativeDiscrimination)
	if r.drainErr != nil {
		p.status.DrainError = r.drainErr.Error()
	}
	return r.AcceptedChanges()
}

func computeVariance(values map[string]float64) float64 {
	if len(values) == 0 {
		return 0
	}
	return stat.PopVariance(slices.Sorted(maps.Values(values)), nil)
}

// EnforceQuota drains the pool nodes of c that exceed its quota. It returns the error if a drain is rejected.
func EnforceQuota(pool *model.Pool, c model.Cluster) error {
	for !c.AllowsNodeCount(pool.PoolNodeCounts[c.Name]) {
		if vm, err := drainLowestCostNode(pool, c.Name, "cluster "+c.Name+" has left, or is over its limit", nil); vm == nil {
			return err
		}
	}
	return nil
}

// drainLowestCostNode drains and returns the pool node of cluster name with the fewest HDFS bytes, and then the fewest used vcores.
func drainLowestCostNode(pool *model.Pool, name, reason string, shouldDrain func(*model.VM) bool) (_ *model.VM, drainErr error) {
	var nodes []*model.VM
	for i := range pool.VMs {
		if vm := &pool.VMs[i]; vm.InPool && !vm.Decommissioning && vm.Cluster == name && (shouldDrain == nil || shouldDrain(vm)) {
			nodes = append(nodes, vm)
		}
	}
	slices.SortStableFunc(nodes, func(a, b *model.VM) int {
		return cmp.Or(cmp.Compare(pool.GetHDFSUsedBytes(a), pool.GetHDFSUsedBytes(b)), cmp.Compare(a.Used.VCores, b.Used.VCores))
	})
	for _, vm := range nodes {
		if drainErr = pool.DecommissionNode(vm, reason); drainErr == nil {
			return vm, nil
		}
	}
	return nil, drainErr
}

// findLargestDeficit returns the cluster furthest below its fair share, counting incomingVCPUs, whose quota allows another node. name is "" if there is none.
func (r *stepState) findLargestDeficit(incomingVCPUs map[string]float64) (name string, deficit float64) {
	for _, other := range r.activeClusters {
		if otherDeficit := -r.ComputeSurplus(other) - incomingVCPUs[other]; r.CanAddNode(other) && (name == "" || otherDeficit > deficit) {
			name, deficit = other, otherDeficit
		}
	}
	return name, deficit
}

func (r *stepState) joinCluster(vm *model.VM, name string) {
	dataNodeCount := 0
	for _, other := range r.VMs {
		if other.Cluster == name && other.RunsDataNode && !other.Decommissioning {
			dataNodeCount++
		}
	}
	runsDataNode := r.settings.Grow == config.GrowTransientCore && (r.settings.MostStoring == 0 || dataNodeCount < r.settings.MostStoring)
	_ = r.AddNode(vm, name, runsDataNode, fmt.Sprintf("cluster %s is furthest below its share", name)) // Rejected if the cluster has no deficit: vm stays free.
}

func isFreeNode(vm *model.VM) bool { return vm.InPool && vm.Cluster == "" && !vm.Decommissioning }

// rebalanceNodes drains nodes from clusters above their fair share while another cluster has a deficit and shouldDrain returns true.
func (r *stepState) rebalanceNodes(shouldDrain func(vm *model.VM, surplus, deficit float64) bool) {
	incomingVCPUs := map[string]float64{}
	for _, vm := range r.VMs {
		if name, _ := r.findLargestDeficit(incomingVCPUs); vm.Decommissioning {
			incomingVCPUs[name] += float64(vm.VCPUs)
		}
	}
	donors := slices.SortedStableFunc(slices.Values(r.activeClusters), func(a, b string) int { return cmp.Compare(r.ComputeSurplus(b), r.ComputeSurplus(a)) })
	for _, donor := range donors {
		for r.ComputeSurplus(donor) > 0 {
			recipient, deficit := r.findLargestDeficit(incomingVCPUs)
			vm, err := drainLowestCostNode(r.Pool, donor, "cluster "+recipient+" is below its share", func(vm *model.VM) bool {
				return vm.Up && deficit > 0 && shouldDrain(vm, r.ComputeSurplus(donor), deficit)
			})
			r.drainErr = cmp.Or(r.drainErr, err)
			if vm == nil {
				break
			}
			incomingVCPUs[recipient] += float64(vm.VCPUs)
		}
	}
}

// normalizeWeights scales signal to weights that sum to 1. If signal sums to 0, the weights are equal.
func normalizeWeights(signal map[string]float64, names []string) map[string]float64 {
	weights, sum := map[string]float64{}, 0.0
	for _, name := range names {
		sum += signal[name]
	}
	for _, name := range names {
		weights[name] = 1 / float64(len(names))
		if sum > 0 {
			weights[name] = signal[name] / sum
		}
	}
	return weights
}
