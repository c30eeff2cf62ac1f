package sim

import (
	"slices"

	"heddle/bench/experiment"
	"heddle/bench/record"
	"heddle/coordinator/policy"
	"heddle/internal/config"
	"heddle/internal/model"
)

const (
	// excludeRefreshSeconds is the delay before the ResourceManager and NameNode apply a change to their exclude files.
	excludeRefreshSeconds = 1
	// replicationStreamCount is the number of blocks that a DataNode replicates concurrently.
	replicationStreamCount = 2
	dataNodeBytes          = 1 << 50
)

// distributePool assigns the pool nodes with the static policy, and returns those that run a DataNode.
func (s *simulator) distributePool() (poolDataNodes []experiment.VM) {
	settings := config.Sharing{Fairshare: config.Fairshare{Policy: config.PolicyStatic, Grow: s.Setup.Fairshare.Grow, MostStoring: s.Setup.Fairshare.MostStoring}}
	var snapshot model.Snapshot
	s.fillSnapshot(&snapshot)
	for _, change := range policy.NewFairshare(settings.WithDefaults().Fairshare).ProposeResizing(s.currentTime(), snapshot).Nodes {
		n := s.nodesByName[change.VM]
		s.clusters[change.Cluster].registerNode(n)
		if n.RunsDataNode = change.RunsDataNode; n.RunsDataNode {
			poolDataNodes = append(poolDataNodes, experiment.VM{Name: n.Name, Host: n.Host, Cluster: n.Cluster})
		}
	}
	return poolDataNodes
}

func (y *yarn) listDataNodes() []*node {
	return slices.DeleteFunc(slices.Clone(y.simulator.nodes), func(n *node) bool { return n.Cluster != y.name || n.InPool && !n.RunsDataNode })
}

// buildHDFSState returns nil unless a fairshare policy is enabled.
func (y *yarn) buildHDFSState() *model.HDFS {
	if y.Setup.Fairshare.Policy == "" {
		return nil
	}
	state := &model.HDFS{Replication: y.Replicas, DataNodes: map[string]model.DataNode{}}
	for _, n := range y.listDataNodes() {
		state.DataNodes[n.Name] = model.DataNode{UsedBytes: n.storedBytes, RemainingBytes: dataNodeBytes - n.storedBytes, InService: !n.Decommissioning, LastHeartbeat: y.currentTime()}
	}
	return state
}

func (s *simulator) applyNodeChange(change model.NodeChange) {
	n, y := s.nodesByName[change.VM], s.clusters[change.Cluster]
	switch {
	case !change.Decommission:
		n.Cluster, n.RunsDataNode = y.name, change.RunsDataNode
		// Starting a NodeManager costs about as much CPU as starting an AM with default JVM options.
		s.startOperation(s.lookupConstant(amCost)*s.lookupConstant(defaultJVMFactor), 1, func() {
			y.registerNode(n)
			y.notifyChange()
		}, n.cpu)
	case n.Up:
		s.decommissionNode(n, y)
	}
}

func (s *simulator) decommissionNode(n *node, y *yarn) {
	decommission := record.Decommission{VM: n.Name, Cluster: y.name, RanDataNode: n.RunsDataNode, StartSeconds: s.now}
	n.Decommissioning = true
	y.excludeNode(n)
	done := newCountdown(1+replicationStreamCount, func() {
		decommission.EndSeconds = s.now
		s.result.Pool.Decommissions = append(s.result.Pool.Decommissions, decommission)
		n.Cluster, n.RunsDataNode, n.Decommissioning, n.storedBytes = "", false, false, 0
		y.notifyChange()
	})
	var blocks []*block
	for _, j := range s.jobs {
		blocks = append(blocks, slices.DeleteFunc(slices.Clone(j.blocks), func(b *block) bool { return !slices.Contains(b.replicaNodes, n) })...)
	}
	s.scheduleAfter(excludeRefreshSeconds, func() {
		for s.Setup.Fairshare.Shrink == config.ShrinkPreemptive && len(n.containers) > 0 {
			n.containers[0].handleKilledContainer(n.containers[0])
		}
		s.waitUntilIdle(n, done)
		for range replicationStreamCount {
			s.replicateBlocks(n, y, &blocks, done)
		}
	})
}

// waitUntilIdle also waits for the applications whose map output n serves, as YARN does.
func (s *simulator) waitUntilIdle(n *node, onDone func()) {
	servesMapOutput := s.Setup.Fairshare.Shrink != config.ShrinkPreemptive && slices.ContainsFunc(n.servedApps, func(a *app) bool { return !a.ended })
	if len(n.containers) == 0 && !servesMapOutput {
		onDone()
	} else {
		s.scheduleAfter(excludeRefreshSeconds, func() { s.waitUntilIdle(n, onDone) })
	}
}

func (s *simulator) replicateBlocks(from *node, y *yarn, blocks *[]*block, onDone func()) {
	if len(*blocks) == 0 {
		onDone()
		return
	}
	b := (*blocks)[0]
	*blocks = (*blocks)[1:]
	finishBlock := func() {
		// Clone replicaNodes, because other blocks share the slice.
		b.replicaNodes = slices.DeleteFunc(slices.Clone(b.replicaNodes), func(n *node) bool { return n == from })
		s.replicateBlocks(from, y, blocks, onDone)
	}
	targets := slices.DeleteFunc(y.listDataNodes(), func(n *node) bool { return n.Decommissioning || slices.Contains(b.replicaNodes, n) })
	if len(targets) == 0 {
		finishBlock()
		return
	}
	to := targets[s.random.IntN(len(targets))]
	up, down := findRoute(from, to)
	s.startActiveOperation(float64(b.bytes), 1, func() {
		if to.Decommissioning || to.Cluster != y.name {
			*blocks = append(*blocks, b)
			s.replicateBlocks(from, y, blocks, onDone)
			return
		}
		b.replicaNodes, to.storedBytes = append(slices.Clip(b.replicaNodes), to), to.storedBytes+b.bytes
		finishBlock()
	}, from.disk, up, down, to.disk)
}
