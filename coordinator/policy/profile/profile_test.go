package profile

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/internal/model"
)

func TestEstimateScalesWithInputSize(t *testing.T) {
	store := NewStore()
	newJob := func(program string, bytes int64) model.Job { return model.Job{Program: program, InputBytes: bytes} }
	require.Equal(t, model.Estimate{Cost: model.Cost{Seconds: 12}, SecondsBySize: 12}, store.EstimateCost(newJob("count", 32<<20)))

	store.RecordRun(time.Time{}, newJob("count", 100), model.Cost{Seconds: 15, CPUSeconds: 8, DiskBytes: 100})
	require.InDelta(t, 22.5, store.EstimateCost(newJob("count", 200)).Seconds, 1e-9, "with one input size, the intercept must be half of the mean")

	store.RecordRun(time.Time{}, newJob("count", 300), model.Cost{Seconds: 35, CPUSeconds: 20, DiskBytes: 300})
	actual := store.EstimateCost(newJob("count", 1000))
	require.True(t, actual.FromProfile)
	require.InDelta(t, 105, actual.Seconds, 1e-6)
	require.InDelta(t, 62, actual.CPUSeconds, 1e-6)
	require.InEpsilon(t, 1000, actual.DiskBytes, 0.01)

	unprofiled := store.EstimateCost(newJob("sort", 1000))
	require.False(t, unprofiled.FromProfile)
	require.InDelta(t, 105, unprofiled.Seconds, 1e-6)
}

func TestRunWithoutCPURecordsOnlyDuration(t *testing.T) {
	store, driver := NewStore(), model.Job{Program: "report.jar"}
	store.RecordRun(time.Time{}, driver, model.Cost{Seconds: 90, DiskBytes: 5})
	require.Equal(t, model.Cost{Seconds: 90}, store.EstimateCost(driver).Cost)
	require.False(t, store.EstimateCost(driver).FromProfile)
}

func TestTaskVCPUsDecaySlowlyUnderContention(t *testing.T) {
	store, job := NewStore(), model.Job{Program: "sort", MapCount: 2}
	store.RecordRun(time.Time{}, job, model.Cost{Seconds: 10, CPUSeconds: 60})
	for range 5 {
		store.RecordRun(time.Time{}, job, model.Cost{Seconds: 60, CPUSeconds: 60})
	}
	require.InDelta(t, 3, store.EstimateCost(job).TaskVCPUs, 0.2)
}

func TestRecordRunIgnoresOffloadedJobAndDefaultsDiskBytes(t *testing.T) {
	store, job := NewStore(), model.Job{Program: "count", InputBytes: 100, Offloaded: true}
	store.RecordRun(time.Time{}, job, model.Cost{Seconds: 10, CPUSeconds: 5})
	require.Equal(t, NewStore(), store)
	job.Offloaded = false
	store.RecordRun(time.Time{}, job, model.Cost{Seconds: 10, CPUSeconds: 5})
	require.Equal(t, 100.0, store.EstimateCost(job).DiskBytes)
}
