package report

import (
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/bench/record"
)

func TestSlowdownUsesMinimumJobTimeAcrossArms(t *testing.T) {
	newJob := func(cluster string, seconds float64) record.Job {
		return record.Job{Cluster: cluster, Class: "grep 1", ArrivalSeconds: 5, Finished: 5 + seconds}
	}
	s := SummariseRun(record.Run{Arms: []string{"static", "heddle"}}, []record.Trial{
		{Arm: "static", Jobs: []record.Job{newJob("a", 20), newJob("a", 60), newJob("b", 20)}},
		{Arm: "heddle", Jobs: []record.Job{newJob("a", 10), newJob("a", 20), newJob("b", 12)}, Pool: &record.Pool{Decommissions: []record.Decommission{{VM: "h1v4", IntegrityError: "CORRUPT"}}}},
	})
	require.InDelta(t, 4, s.Arms["static"].Metrics["worst_cluster_slowdown"], 1e-9)
	require.InDelta(t, 1.5, s.Arms["heddle"].Metrics["worst_cluster_slowdown"], 1e-9)
	require.ErrorContains(t, s.Err(), "after h1v4 left: CORRUPT")
}

func TestEnergyLowerBoundUsesBottleneckResource(t *testing.T) {
	trial := record.Trial{VMs: []record.VM{{Cores: 1, CPUSeconds: 30}, {Cores: 1, CPUSeconds: 10}}}
	require.NotContains(t, ComputeMetrics(trial), "joules")
	trial.Energy = &record.Energy{Joules: 9000, HostCount: 2, PowerCurve: []float64{100, 110, 200}, DiskSeconds: 5}
	require.Subset(t, ComputeMetrics(trial), Metrics{"joules": 9000, "joules_floor": 2 * (100*20 + 20*20)})
	trial.Energy.DiskSeconds = 30
	require.Subset(t, ComputeMetrics(trial), Metrics{"joules_floor": 2 * (100*30 + 20*20)})
}
