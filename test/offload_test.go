//go:build integration

package test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"

	"heddle/bench"
	"heddle/bench/backend/testbed"
	"heddle/bench/experiment"
	"heddle/bench/report"
	"heddle/bench/workload"
	"heddle/internal/config"
	"heddle/internal/job"
	"heddle/internal/mirror"
)

func TestOffload(t *testing.T) {
	registerTestbedCleanup(t)
	requireSuccess(t, newHeddleCommand(t, "testbed", "up", "--hosts", "1", "--vms-per-host", "1", "--vcpu-share", "0.4", "--swift", "--offload", "heddle"))
	bed, err := testbed.Open(t.Context(), testbedName, logrus.New())
	require.NoError(t, err)
	tc, files := testCluster{Testbed: bed}, openHDFS(t, bed)
	// This SLA is too long for even a slow machine to violate.
	setup := experiment.Setup{Locality: config.Locality{Policy: config.PolicyHeddle}, Offload: config.OffloadPolicy{Policy: config.PolicyHeddle, SLA: testTimeout}}
	setup.Scheduling.MaxAMShare = 1
	require.NoError(t, bed.ApplySetup(t.Context(), setup))
	files.writeFile(t, "/in/one 100%é.txt", "warp weft warp\n")
	files.writeFile(t, "/in/two.txt", "weft heddle\n")
	copyInput := func(t *testing.T) (r mirror.Result) {
		require.NoError(t, json.Unmarshal([]byte(requireSuccess(t, newTestbedCommand(t, "heddle", "offload", "copy", "/in", "--json"))), &r))
		return r
	}
	// With 2 compute slots and 3 storage slots, an idle deployment offloads the job.
	submitScriptJob := func(t *testing.T, script, output string) string {
		return submitJob(t, "streaming", "--mapper", "map.sh", "--file", writeTempFile(t, "map.sh", "#!/bin/sh\n"+script+"\nexec cat\n"),
			"--input", "/in", "--pack", "1MiB", "--output", output)
	}
	restartCoordinator := func(t *testing.T) {
		require.NoError(t, bed.StopCoordinator(t.Context(), syscall.SIGTERM))
		require.NoError(t, bed.StartCoordinator(t.Context()))
		require.NoError(t, bed.WaitForOffloadMonitor(t.Context()))
	}
	listOffloadedFlags := func(j job.Job) (flags []bool) {
		for _, app := range j.Applications {
			flags = append(flags, app.Offloaded)
		}
		return flags
	}
	expectedOutput := map[string]string{"_SUCCESS": "", "part-00000": "warp weft warp\t\nweft heddle\t\n"}

	t.Run("agents restore cpu.idle on batch cgroups, and doctor passes", func(t *testing.T) {
		idle := filepath.Join(filepath.Dir(bed.GetCgroup("s2-batch").ListProcsFiles()[0]), "cpu.idle")
		require.NoError(t, os.WriteFile(idle, []byte("0"), 0))
		waitUntil(t, func(ctx context.Context) error {
			if text, err := os.ReadFile(idle); string(text) != "1\n" {
				return errors.Join(err, fmt.Errorf("%s contains %q, expected 1", idle, text))
			}
			return bed.WaitForOffloadMonitor(ctx)
		})
		requireSuccess(t, newTestbedCommand(t, "heddle", "doctor"))
	})

	t.Run("a job reads Swift only while every file's copy is current", func(t *testing.T) {
		require.Equal(t, mirror.Result{Copied: 2, Bytes: 27}, copyInput(t))
		require.Equal(t, []bool{true}, listOffloadedFlags(getJob(t, submitScriptJob(t, "", "/out/copied"), "--wait")))
		require.Equal(t, expectedOutput, files.readDirContents(t, "/out/copied"))

		require.NoError(t, files.Remove("/in/two.txt"))
		files.writeFile(t, "/in/two.txt", "weft HEDDLE\n")
		restartCoordinator(t)
		require.Equal(t, []bool{false}, listOffloadedFlags(getJob(t, submitScriptJob(t, "", "/out/changed"), "--wait")))
		require.Contains(t, files.readDirContents(t, "/out/changed")["part-00000"], "HEDDLE")

		require.NoError(t, files.Remove("/in/two.txt"))
		files.writeFile(t, "/in/two.txt", "weft heddle\n")
		require.Equal(t, mirror.Result{Copied: 1, Bytes: 12, Current: 1, Removed: 1}, copyInput(t))
	})

	t.Run("an ordinary jar reads and writes Swift", func(t *testing.T) {
		jars, err := filepath.Glob(filepath.Join(getStateDir(t), "share/hadoop/mapreduce/*.jar"))
		require.NoError(t, err)
		bucket := "s3a://" + testbed.CopiesContainer
		submitJob(t, "jar", "--wait", "--cluster", config.StorageCluster, jars[0], "wordcount", bucket+"/in/*/two.txt", bucket+"/counts")
		require.Equal(t, "heddle\t1\nweft\t1\n", requireSuccess(t, newTestbedCommand(t, "--cluster", config.StorageCluster, "hadoop", "fs", "-cat", bucket+"/counts/part-r-00000")))
	})

	t.Run("a failed offloaded job is retried on the compute cluster", func(t *testing.T) {
		restartCoordinator(t)
		j := getJob(t, submitJob(t, "streaming", "--mapper", "sh -c 'hostname | grep -q ^h && cat'", "--input", "/in", "--pack", "1MiB", "--output", "/failed/x",
			"-D", "mapreduce.job.ubertask.enable=true"), "--wait")
		require.Equal(t, []bool{true, false}, listOffloadedFlags(j))
		require.Equal(t, expectedOutput, files.readDirContents(t, "/failed/x"))
		require.Len(t, files.readDirContents(t, "/failed"), 1)
	})

	t.Run("an offloaded job survives a coordinator restart, and MPLEX evicts it when statsd samples stop", func(t *testing.T) {
		restartCoordinator(t)
		id := submitScriptJob(t, "while hostname | grep -q ^s; do sleep 1; done", "/recalled/x")
		storage := bed.NewYARNClient(config.StorageCluster)
		checkOffloadedState := func(ctx context.Context, expected string) error {
			apps, err := storage.ListAppsByTag(ctx, getJob(t, id).Tag)
			if len(apps) != 1 || apps[0].State != expected {
				return errors.Join(err, fmt.Errorf("storage cluster applications are %v, expected 1 in state %s", apps, expected))
			}
			return nil
		}
		waitUntil(t, func(ctx context.Context) error { return checkOffloadedState(ctx, "RUNNING") })
		require.NoError(t, bed.StopCoordinator(t.Context(), syscall.SIGKILL))
		noStatsdDeployment := tc.loadDeployment(t)
		noStatsdDeployment.Offload.Policy, noStatsdDeployment.Offload.Model, noStatsdDeployment.Offload.StatsdPrefix = config.PolicyMPLEX, writeTempFile(t, "model.json", `{"format": 1}`), "nobody"
		require.NoError(t, config.WriteYAML(bed.DeploymentFile(), noStatsdDeployment))
		require.NoError(t, bed.StartCoordinator(t.Context()))

		require.Equal(t, []bool{true, false}, listOffloadedFlags(getJob(t, id, "--wait")))
		require.NoError(t, checkOffloadedState(t.Context(), "KILLED"))
		require.Equal(t, expectedOutput, files.readDirContents(t, "/recalled/x"))
		require.Len(t, files.readDirContents(t, "/recalled"), 1)
		require.Contains(t, requireFailure(t, newTestbedCommand(t, "heddle", "doctor")), "no GET metrics received from any Swift proxy")
	})

	t.Run("a trial records storage client and job metrics", func(t *testing.T) {
		e := experiment.Experiment{
			Name: "test", Seed: 1, Testbed: bed.Layout, Storage: &experiment.StorageLoad{Load: []float64{0.2}, ReadPercents: []int{70}, SLA: config.DefaultSLA},
			Workload: workload.Mix{Block: 1 << 20, Replicas: 1, Jobs: []workload.Group{{Kind: "wordcount", Count: 1, Maps: 2}, {Kind: "histogram_ratings", Count: 2, Maps: 2}}},
		}
		dataset, err := bench.LoadDataset(t.Context(), bed, e, false, logrus.New())
		require.NoError(t, err)
		require.NoError(t, dataset.MirrorToSwift(t.Context()))
		dataset.LoadGenerator, err = bench.NewLoadGenerator(t.Context(), bed, e, logrus.New())
		require.NoError(t, err)
		setup.Offload.Policy = config.PolicyStatic
		require.NoError(t, bed.ApplySetup(t.Context(), setup))
		trial, err := dataset.RunTrial(t.Context(), t.Name(), true, testTimeout)
		require.NoError(t, err)
		metrics := report.ComputeMetrics(trial)
		require.Subset(t, metrics, report.Metrics{"jobs_completed": 3, "jobs_offloaded": 1, "storage_error_fraction": 0}, "%+v", trial.Jobs)
		require.Positive(t, metrics["storage_get_p95_ms"])
		require.Positive(t, metrics["idle_cpu_used_fraction"])
	})
}
