package report

import (
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/bench/record"
)

func TestStorageLatencyUsesCompleteCycles(t *testing.T) {
	f := ComputeMetrics(record.Trial{Seconds: 10, Jobs: []record.Job{{Offloaded: true}, {Evicted: true}, {}}, Storage: &record.Storage{
		SLAMillis: 150, PeriodSeconds: 2, Cores: 1, SwiftCPUSeconds: 2, BatchCPUSeconds: 6,
		Seconds: []record.StorageSecond{
			{Requests: 4, GetMillis: []float64{10, 150, 200}},
			{Requests: 2, Failed: 1, GetMillis: []float64{20}},
			// This second is in an incomplete cycle, so it affects only storage_error_fraction.
			{Requests: 2, Failed: 1, GetMillis: []float64{900}},
		},
	}})
	require.Subset(t, f, Metrics{
		"storage_get_p95_ms": 200, "sla_violation_fraction": 0.4, "storage_error_fraction": 0.25,
		"swift_cpu_fraction": 0.2, "idle_cpu_used_fraction": 0.75, "jobs_offloaded": 1, "jobs_recalled": 1,
	})
}
