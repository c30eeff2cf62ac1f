package model

import (
	"maps"
	"slices"
)

// ResourceRequest is a request for Count containers of the same Priority and Size.
type ResourceRequest struct {
	IsAM     bool
	Priority int
	Size     Resources
	Count    int
	// Partition is the requested node label, or empty for the default partition.
	Partition string
	// NodeLocal maps a VM name to the number of pending tasks with an input replica on that VM. It is empty for AM and reduce requests.
	// Copies of a ResourceRequest share the map, so clone it before mutating it.
	NodeLocal map[string]int
	// AcceptsOffSwitch is true if the scheduler would accept a non-local allocation at the first scheduling opportunity.
	AcceptsOffSwitch bool
	// Input may be nil. The engine sets it.
	Input *Input
}

// Split is the input split of one map task. VMs lists its replica nodes.
type Split struct {
	Bytes int64
	VMs   []string
}

// Input caches a job's split locations across engine steps.
type Input struct {
	// Splits is in the job's split order, and immutable once set.
	Splits []Split

	splitIndexesByVM map[string][]int32
	countCache       localCountCache
}

// predictNextSplitReplicas returns the replica nodes of the split that the AM would assign to a container on vm, or nil if unknown. The AM assigns
// each VM's splits in order, so the pending splits are the last local[vm], skipping any split with a replica node whose count in local is 0.
func (in *Input) predictNextSplitReplicas(vm string, local map[string]int) []string {
	pendingCount := local[vm]
	if in == nil || len(in.Splits) == 0 || pendingCount <= 0 {
		return nil
	}
	if in.splitIndexesByVM == nil {
		in.splitIndexesByVM = map[string][]int32{}
		for i, split := range in.Splits {
			for _, replicaNode := range split.VMs {
				in.splitIndexesByVM[replicaNode] = append(in.splitIndexesByVM[replicaNode], int32(i))
			}
		}
	}
	splitIndexes := in.splitIndexesByVM[vm]
	if pendingCount > len(splitIndexes) {
		return nil
	}
	replicaNodes := in.Splits[splitIndexes[len(splitIndexes)-pendingCount]].VMs
	// With at least exactSearchLimit pending splits, a misprediction cannot leave a container without a map task.
	const exactSearchLimit = 8
	for i := len(splitIndexes) - 1; i >= 0 && pendingCount > 0 && pendingCount < exactSearchLimit; i-- {
		if vms := in.Splits[splitIndexes[i]].VMs; !slices.ContainsFunc(vms, func(name string) bool { return local[name] == 0 }) {
			replicaNodes, pendingCount = vms, pendingCount-1
		}
	}
	return replicaNodes
}

// ConsumeTask removes the task that a container on vm would run, and decrements NodeLocal for each replica node of that task.
// The AM selects the task. If it cannot be predicted, the count of every possible replica node is decremented.
func (a *ResourceRequest) ConsumeTask(vm string) {
	hadLocalTasks := len(a.NodeLocal) > 0
	if replicaNodes := a.Input.predictNextSplitReplicas(vm, a.NodeLocal); replicaNodes != nil {
		for _, name := range replicaNodes {
			if a.NodeLocal[name]--; a.NodeLocal[name] <= 0 {
				delete(a.NodeLocal, name)
			}
		}
	} else {
		a.consumeUnknownTask(vm)
	}
	// Once NodeLocal is empty, reset Count: otherwise the remaining map tasks would appear to have no locality preference.
	a.Count = max(a.Count-1, 0)
	if hadLocalTasks && len(a.NodeLocal) == 0 {
		a.Count = 0
	}
	if a.Count == 0 {
		clear(a.NodeLocal)
	}
}

func (a *ResourceRequest) consumeUnknownTask(vm string) {
	replicas := 0
	for _, count := range a.NodeLocal {
		replicas += count
	}
	singleReplica := a.NodeLocal[vm] > 0 && replicas <= a.Count
	for name, count := range a.NodeLocal {
		if name == vm || !singleReplica {
			a.NodeLocal[name] = count - 1
		}
	}
	maps.DeleteFunc(a.NodeLocal, func(_ string, count int) bool { return count <= 0 })
}

// LimitNodeLocalCounts caps each NodeLocal count at the result of getLimit, and deletes the entries that reach 0.
func (a *ResourceRequest) LimitNodeLocalCounts(getLimit func(vm string, count int) int) {
	reported, cloned := a.NodeLocal, false
	for vm, count := range reported {
		limit := getLimit(vm, count)
		if limit >= count && count > 0 {
			continue
		}
		if !cloned {
			a.NodeLocal, cloned = maps.Clone(reported), true
		}
		a.NodeLocal[vm] = limit
		if min(limit, count) <= 0 {
			delete(a.NodeLocal, vm)
		}
	}
}
