package fairshare

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/internal/config"
	"heddle/internal/model"
	. "heddle/internal/model/modeltest"
)

var startTime = time.Unix(1000, 0)

// newPoolSnapshot returns one host with core nodes h1v1 (cluster a) and h1v3 (b), and pool nodes h1v2 (a) and h1v4 (b).
func newPoolSnapshot() model.Snapshot {
	s := NewSnapshot(1, "a", "a", "b", "b")
	MustFindVM(s, "h1v2").InPool, MustFindVM(s, "h1v4").InPool = true, true
	return s
}

func newTestPolicy(name, signal string, threshold float64) *Policy {
	settings := config.Fairshare{Policy: name, Signal: signal, Interval: 10 * time.Second, Threshold: &threshold}
	settings = config.Sharing{Fairshare: settings}.WithDefaults().Fairshare
	if name == config.PolicyHeddle {
		return NewHeddle(settings)
	}
	return NewPaper(settings)
}

// runSteps runs p once per second from 0 to seconds inclusive, and returns the last proposal.
func runSteps(p *Policy, seconds int, s model.Snapshot) (last model.ResizeProposal) {
	for second := range seconds + 1 {
		last = p.ProposeResizing(startTime.Add(time.Duration(second)*time.Second), s)
	}
	return last
}

func TestWeightsAreProportionalToSignal(t *testing.T) {
	s := newPoolSnapshot()
	s.Apps = []model.App{NewAppWithPendingMaps("big", "a", "h1v1", "h1v1", "h1v1"), NewAppWithPendingMaps("small", "b", "h1v3")}
	s.Apps[1].Splits[0].Bytes = 96 << 20
	s.Jobs = []model.Job{
		{Cluster: "a", AcceptedAt: startTime, StartedAt: startTime, Estimate: model.Estimate{Cost: model.Cost{Seconds: 10}}},
		{Cluster: "b", AcceptedAt: startTime, StartedAt: startTime, Estimate: model.Estimate{Cost: model.Cost{Seconds: 40}}},
	}
	s.Apps[0].Job.ID, s.Apps[1].Job.ID = 1, 2
	MustFindVM(s, "h1v1").CPUUsage, MustFindVM(s, "h1v3").CPUUsage = new(0.4), new(1.6)
	for i, used := range []int64{90, 10} {
		s.Clusters[i].HDFS = &model.HDFS{DataNodes: map[string]model.DataNode{"any": {UsedBytes: used, RemainingBytes: 100 - used, InService: true}}}
	}
	for signal, weight := range map[[2]string]float64{
		{"static", ""}: 0.5, {"demand", "jobs"}: 0.5, {"demand", "tasks"}: 0.75, {"demand", "bytes"}: 0.5,
		{"usage", "cpu"}: 0.2, {"usage", "disk"}: 0.9, {"usage", "both"}: 1.0 / 1.5, {"service", "slowdown"}: 0.8,
	} {
		p := newTestPolicy(signal[0], signal[1], 0)
		runSteps(p, 10, s)
		require.InDelta(t, weight, p.Status().Clusters[0].Weight, 1e-9, "%v", signal)
		require.InDelta(t, 1-weight, p.Status().Clusters[1].Weight, 1e-9, "%v", signal)
	}
}

func TestHigherThroughputLowersWeight(t *testing.T) {
	for _, signal := range []string{config.SignalJobs, config.SignalTasks} {
		s, p := newPoolSnapshot(), newTestPolicy(config.PolicyService, signal, 0)
		s.Apps = []model.App{NewAppWithPendingMaps("slow", "a", "h1v1"), NewAppWithPendingMaps("next", "b", "h1v3"), NewAppWithPendingMaps("quick", "b", "h1v3")}
		p.ProposeResizing(startTime.Add(-time.Second), s)
		s.Apps = s.Apps[:2]
		runSteps(p, 9, s)
		require.InDelta(t, 2.0/3, p.Status().Clusters[0].Weight, 1e-9, signal)
	}
}

func TestRebalanceRequiresElapsedIntervalAndExceededThreshold(t *testing.T) {
	s := newPoolSnapshot()
	s.Apps = []model.App{NewAppWithPendingMaps("j", "a", "h1v1")}
	// Each cluster's vCPU fraction differs from its weight by 0.5 for 10 s, so the variance is 25.
	require.Empty(t, runSteps(newTestPolicy(config.PolicyDemand, "", 24), 9, s).Nodes)
	require.Empty(t, runSteps(newTestPolicy(config.PolicyDemand, "", 26), 10, s).Nodes)
	p := newTestPolicy(config.PolicyDemand, "", 24)
	require.Equal(t, []model.NodeChange{{VM: "h1v4", Cluster: "b", Decommission: true, Reason: "cluster a is below its share"}}, runSteps(p, 10, s).Nodes)

	*MustFindVM(s, "h1v4") = model.VM{Name: "h1v4", Host: "h1", InPool: true, VCPUs: 2}
	require.Equal(t, "a", p.ProposeResizing(startTime.Add(11*time.Second), s).Nodes[0].Cluster)
}

func TestMissingSamplePreventsRebalance(t *testing.T) {
	s := newPoolSnapshot()
	s.Apps = []model.App{NewAppWithPendingMaps("j", "a", "h1v1", "h1v1", "h1v1", "h1v1", "h1v1", "h1v1")}
	MustFindVM(s, "h1v1").CPUUsage, MustFindVM(s, "h1v3").CPUUsage = new(2.0), nil
	require.Empty(t, runSteps(newTestPolicy(config.PolicyUsage, "", 0), 10, s).Nodes)
	require.Empty(t, runSteps(newTestPolicy(config.PolicyHeddle, "", 0), 0, s).Transfers)
}

func TestHeddleTransfersAndReclaimsVCPUsImmediately(t *testing.T) {
	s, p := newPoolSnapshot(), newTestPolicy(config.PolicyHeddle, "", 0)
	s.Jobs = []model.Job{{Cluster: "a", MapCount: 20}}
	resizing := runSteps(p, 0, s)
	require.Len(t, resizing.Transfers, 2)
	require.Empty(t, resizing.Nodes)

	for name, vcpus := range map[string]int{"h1v1": 3, "h1v2": 3, "h1v3": 1, "h1v4": 1} {
		MustFindVM(s, name).VCPUs = vcpus
	}
	AllocateContainers(s, "h1v1", "h1v1", "h1v1", "h1v2", "h1v2", "h1v2")
	s.Apps = []model.App{NewAppWithPendingAM("j", "b")}
	require.Len(t, p.ProposeResizing(startTime.Add(time.Second), s).Transfers, 2, "a cluster must reclaim its fair share even if the vCPUs are in use")
}

func TestHeddleDrainsLowestCostNodeAfterSustainedDeficit(t *testing.T) {
	s := NewSnapshot(3, "b")
	s.Clusters = append(s.Clusters, model.Cluster{Name: "a"})
	s.VMs = append(s.VMs, s.VMs[0])
	s.VMs[3].Name, s.VMs[3].Host, s.VMs[3].Cluster = "far", "h4", "a"
	for _, name := range []string{"h2v1", "h3v1"} {
		MustFindVM(s, name).InPool, MustFindVM(s, name).RunsDataNode = true, true
	}
	s.Clusters[0].HDFS = &model.HDFS{Replication: 1, DataNodes: map[string]model.DataNode{
		"h1v1": {RemainingBytes: 50, InService: true}, "h2v1": {UsedBytes: 30, InService: true}, "h3v1": {UsedBytes: 10, InService: true},
	}}
	s.Jobs = []model.Job{{Cluster: "a", MapCount: 4}}
	for i := range s.VMs {
		s.VMs[i].MinVCPUs = 2 // Disables vCPU transfers, which node migration does not need.
	}
	require.Empty(t, runSteps(newTestPolicy(config.PolicyHeddle, "", 0), 120, s).Nodes)
	nodes := runSteps(newTestPolicy(config.PolicyHeddle, "", 0), 121, s).Nodes
	require.Len(t, nodes, 1)
	require.Equal(t, "h3v1", nodes[0].VM)
}

func TestDrainIsRejectedIfHDFSCannotReplicate(t *testing.T) {
	for cause, hdfs := range map[string]*model.HDFS{
		"DataNode states are unknown: no response from the NameNode":                                  nil,
		"the NameNode does not list DataNode h1v2 as live":                                            {Replication: 1, DataNodes: map[string]model.DataNode{"h1v1": {InService: true}}},
		"insufficient DataNodes for replication: 1 DataNodes would be left, and dfs.replication is 2": {Replication: 2, DataNodes: map[string]model.DataNode{"h1v1": {InService: true}, "h1v2": {InService: true}}},
		"the remaining DataNodes have 5 bytes free, but re-replication requires 6":                    {Replication: 1, DataNodes: map[string]model.DataNode{"h1v1": {InService: true, RemainingBytes: 5}, "h1v2": {InService: true, UsedBytes: 6}}},
	} {
		s, p := newPoolSnapshot(), newTestPolicy(config.PolicyStatic, "", 0)
		s.Clusters[0].Suspended, s.Clusters[0].HDFS, MustFindVM(s, "h1v2").RunsDataNode = true, hdfs, true
		require.Empty(t, runSteps(p, 0, s).Nodes)
		require.Equal(t, "HDFS cannot decommission DataNode h1v2: "+cause, p.Status().DrainError)
	}
}

func TestHeddleAllocatesSurplusByTasksPerVCPU(t *testing.T) {
	s := NewSnapshot(3, "a", "b", "c")
	s.Jobs = []model.Job{{Cluster: "a", MapCount: 40}, {Cluster: "b", MapCount: 8}}
	require.Equal(t, map[string]float64{"a": 9, "b": 6, "c": 3}, runSteps(newTestPolicy(config.PolicyHeddle, "", 0), 0, s).FairShares)
}
