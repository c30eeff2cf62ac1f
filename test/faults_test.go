//go:build integration && faults

package test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"heddle/bench/backend"
	"heddle/bench/backend/testbed"
	"heddle/bench/experiment"
	"heddle/coordinator/api"
	"heddle/internal/config"
	"heddle/internal/job"
	"heddle/internal/model"
	"heddle/internal/wait"
)

var (
	faultSeed  = flag.Uint64("seed", 1, "random seed for the faults, their targets and their durations")
	faultCount = flag.Int("faults", 56, "number of faults to inject")
	faultLogs  = flag.String("logs", "", "a new directory for the daemons' logs")
)

const (
	recoveryTimeout = 30 * time.Second
	// maxFaultDuration exceeds the agents' lease duration.
	maxFaultDuration = 14 * time.Second
)

func startFaultCluster(t *testing.T) *faultInjector {
	registerTestbedCleanup(t)
	layout := experiment.Layout{HostCount: 2, VMsPerHost: 2, ClusterCount: 1, VCPUs: 3, VCPUShare: 0.2, StorageNodeCount: 3, StorageYARN: true, Standbys: true}
	bed, err := testbed.Start(t.Context(), testbedName, layout, heddleBinary, logrus.New())
	require.NoError(t, err)
	t.Cleanup(func() {
		if *faultLogs != "" {
			assert.NoError(t, os.CopyFS(*faultLogs, os.DirFS(filepath.Join(getStateDir(t), "logs"))))
		}
	})
	require.NoError(t, bed.ApplySetup(t.Context(), experiment.Setup{
		Locality: config.Locality{Policy: config.PolicyHeddle}, Offload: config.OffloadPolicy{Policy: config.PolicyHeddle},
		// Hadoop's default AM and task liveness timeouts are 10 minutes, and one job can be hit by several faults.
		Scheduling: experiment.Scheduling{
			YARN:      map[string]string{"yarn.am.liveness-monitor.expiry-interval-ms": "90000", "yarn.resourcemanager.am.max-attempts": "6"},
			MapReduce: map[string]string{"mapreduce.task.timeout": "90000", "mapreduce.task.stuck.timeout-ms": "90000", "mapreduce.am.max-attempts": "6"},
		},
	}))
	// Mount a 16 MiB tmpfs on the state directory, so that a fault can fill it.
	require.NoError(t, bed.StopCoordinator(t.Context(), syscall.SIGTERM))
	requireSuccess(t, newTestbedCommand(t, "mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", bed.CoordinatorDir()))
	require.NoError(t, bed.StartCoordinator(t.Context()))
	files := openHDFS(t, bed)
	files.writeFile(t, "/in/one", "warp\nweft\n")
	files.writeFile(t, "/in/two", "weft\n")
	requireSuccess(t, newTestbedCommand(t, "heddle", "offload", "copy", "/in"))
	return &faultInjector{testCluster{Testbed: bed}, t, rand.New(rand.NewPCG(*faultSeed, 0)), map[string]int{}}
}

// newJobSpec returns a job that is still running at the next fault. For odd n it has a single task, which makes it offloadable.
func newJobSpec(n int) job.Spec {
	spec := job.Spec{
		IdempotencyKey: fmt.Sprint(n), User: "root", Inputs: []string{"/in"}, Output: fmt.Sprint("/out/", n),
		Streaming: &job.Streaming{Mapper: "sh -c 'sleep 10; cat'"},
	}
	if n%2 == 1 {
		spec.Properties = map[string]string{"heddle.pack.bytes": "1048576"}
	}
	return spec
}

// checkHostCapacity verifies each host's cgroup quotas against its cores. It makes 3 attempts, since a vCPU being transferred can be counted twice.
func (v *faultInjector) checkHostCapacity() (err error) {
	for range 3 {
		vcpusByHost := map[string]float64{}
		err = nil
		for _, vm := range v.Layout.VMs() {
			limit, limitErr := v.GetCgroup(vm.Name).ReadCPULimit()
			vcpusByHost[vm.Host], err = vcpusByHost[vm.Host]+limit/v.Layout.VCPUShare, errors.Join(err, limitErr)
		}
		if slices.Max(slices.Collect(maps.Values(vcpusByHost))) > float64(v.Layout.VMsPerHost*v.Layout.VCPUs)+0.01 {
			err = errors.Join(err, fmt.Errorf("a host has more vCPUs than cores: vCPUs by host %v", vcpusByHost))
		}
		if err == nil {
			break
		}
	}
	return err
}

// checkRecovered returns nil once the coordinator is healthy, every NodeManager is running, and spec is accepted and has been allocated a container.
func (v *faultInjector) checkRecovered(ctx context.Context, jobs *api.Client, spec job.Spec) error {
	j, err := jobs.SubmitJob(ctx, spec, nil)
	if err != nil {
		return err
	}
	coordinator, err := v.NewCoordinatorClient()
	require.NoError(v.t, err)
	status, err := coordinator.GetStatus(ctx)
	nodes, nodesErr := v.NewYARNClient("a").ListRunningNodes(ctx)
	if err = errors.Join(err, nodesErr, coordinator.CheckHealth(ctx), backend.CheckReady(experiment.Setup{}, status)); err != nil {
		return err
	}
	if len(nodes) != len(v.Layout.VMs()) {
		return fmt.Errorf("%d NodeManagers are running, expected %d", len(nodes), len(v.Layout.VMs()))
	}
	if j.State.IsFinal() {
		return nil
	}
	for _, name := range v.Layout.YARNClusters() {
		apps, _ := v.NewYARNClient(name).ListApps(ctx, len(nodes))
		if slices.ContainsFunc(apps, func(app model.App) bool { return slices.Contains(app.Tags, j.Tag) && app.ContainerCount > 0 }) {
			return nil
		}
	}
	return fmt.Errorf("job %d in state %s has no container: %s", j.ID, j.State, j.Error)
}

// TestFaults injects every fault type in random order, and submits a job during each fault.
func TestFaults(t *testing.T) {
	v := startFaultCluster(t)
	jobs, err := v.NewQueueClient()
	require.NoError(t, err)
	monitorCtx, stop := context.WithCancel(t.Context())
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	background.Go(func() {
		wait.RunPeriodically(monitorCtx, 100*time.Millisecond, func() { assert.NoError(t, v.checkHostCapacity()) })
	})
	require.NoError(t, wait.Until(t.Context(), testTimeout, time.Second, func(ctx context.Context) error { return v.checkRecovered(ctx, jobs, newJobSpec(0)) }))

	names := slices.Sorted(maps.Keys(faults))
	for n := 1; n <= *faultCount; n++ {
		if (n-1)%len(names) == 0 {
			v.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		}
		name, duration := names[(n-1)%len(names)], time.Duration(v.random.Int64N(int64(maxFaultDuration)))
		t.Logf("%s fault %d of seed %d: %s, for %.0f s", time.Now().Format(time.TimeOnly), n, *faultSeed, name, duration.Seconds())
		clearFault := faults[name](v)
		faultCtx, cancel := context.WithTimeout(t.Context(), duration)
		_, _ = jobs.SubmitJob(faultCtx, newJobSpec(n), nil) // checkRecovered resubmits it with the same idempotency key.
		<-faultCtx.Done()
		cancel()
		clearFault()
		clearedAt, recoveryErr := time.Now(), error(nil)
		require.NoError(t, wait.Until(t.Context(), testTimeout, 500*time.Millisecond, func(ctx context.Context) error {
			err := v.checkRecovered(ctx, jobs, newJobSpec(n))
			if time.Since(clearedAt) > recoveryTimeout && recoveryErr == nil {
				recoveryErr = err
			}
			return err
		}), name)
		t.Logf("  recovered after %.1f s", time.Since(clearedAt).Seconds())
		assert.NoError(t, recoveryErr, "not recovered %s after fault %d (%s)", recoveryTimeout, n, name)
	}
	v.checkAllJobsSucceeded(jobs)
}

func (v *faultInjector) checkAllJobsSucceeded(jobs *api.Client) {
	t := v.t
	allJobs, err := jobs.ListJobs(t.Context(), 2**faultCount)
	require.NoError(t, err)
	require.Len(t, allJobs, *faultCount+1, "each job must be accepted exactly once")
	ctx, cancel := context.WithTimeout(t.Context(), 2*testTimeout)
	defer cancel()
	offloadedCount := 0
	for _, listed := range allJobs {
		j, err := jobs.WaitForJob(ctx, listed.ID)
		require.NoError(t, err, "job %d", listed.ID)
		if assert.Equal(t, job.Succeeded, j.State, "job %d: %s", j.ID, j.Error) {
			assert.Equal(t, map[string]string{"_SUCCESS": "", "part-00000": "warp\t\nweft\t\nweft\t\n"}, openHDFS(t, v.Testbed).readDirContents(t, j.Output))
		}
		if slices.ContainsFunc(j.Applications, func(a job.Application) bool { return a.Offloaded }) {
			offloadedCount++
		}
	}
	t.Logf("%d jobs, %d offloaded", len(allJobs), offloadedCount)
	assert.Len(t, openHDFS(t, v.Testbed).readDirContents(t, "/out"), len(allJobs), "/out must contain only the jobs' output directories")
	assert.NoError(t, v.NewHDFSClient("a").RunFsck(t.Context()))
	assert.NoError(t, v.CheckHealth())
	waitUntil(t, v.checkBaseline)
	requireSuccess(t, newTestbedCommand(t, "heddle", "doctor"))
}
