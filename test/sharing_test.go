//go:build integration

package test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"

	"heddle/bench"
	"heddle/bench/backend/testbed"
	"heddle/bench/experiment"
	"heddle/bench/record"
	"heddle/bench/report"
	"heddle/bench/workload"
	"heddle/coordinator/api"
	"heddle/internal/agentapi"
	"heddle/internal/config"
	"heddle/internal/hadoop/hdfs"
)

const poolVM = "h1v3"

func (tc testCluster) waitForStatus(t *testing.T, description string, predicate func(api.Status) bool) {
	t.Helper()
	client, err := tc.NewCoordinatorClient()
	require.NoError(t, err)
	waitUntil(t, func(ctx context.Context) error {
		status, err := client.GetStatus(ctx)
		if err == nil && !predicate(status) {
			return fmt.Errorf("waiting for %s: %+v", description, status)
		}
		return err
	})
}

func (tc testCluster) waitForPoolNode(t *testing.T, clusterName string) {
	t.Helper()
	tc.waitForStatus(t, poolVM+" to be in "+clusterName, func(s api.Status) bool { return s.VMs[2].Cluster == clusterName && s.VMs[2].Up })
	waitUntil(t, func(ctx context.Context) error {
		if state, err := tc.NewHDFSClient(clusterName).GetState(ctx); err != nil || !state.DataNodes[poolVM].InService {
			return errors.Join(fmt.Errorf("DataNode %s is not in service in cluster %s", poolVM, clusterName), err)
		}
		return nil
	})
}

func (tc testCluster) runTrial(t *testing.T, groups ...workload.Group) record.Trial {
	e := experiment.Experiment{Name: strings.ToLower(groups[0].Kind), Seed: 1, Testbed: tc.Layout, Workload: workload.Mix{Block: 1 << 20, Replicas: 1, Jobs: groups}}
	dataset, err := bench.LoadDataset(t.Context(), tc.Testbed, e, false, logrus.New())
	require.NoError(t, err)
	dataset.PoolPlan = new(bench.PoolPlan)
	trial, err := dataset.RunTrial(t.Context(), t.Name(), true, testTimeout)
	require.NoError(t, err)
	require.Zero(t, report.ComputeMetrics(trial)["jobs_failed"], "%+v", trial.Jobs)
	return trial
}

func TestSharing(t *testing.T) {
	registerTestbedCleanup(t)
	layout := experiment.Layout{
		HostCount: 1, VMsPerHost: 3, ClusterCount: 2, PoolVMsPerHost: 1, VCPUs: 2, VCPUShare: 0.3,
		DiskReadRate: 4 << 20, PowerCurve: config.Curve{100, 110, 120, 130, 140, 150, 160, 170, 180, 190, 200},
	}
	bed, err := testbed.Start(t.Context(), testbedName, layout, heddleBinary, logrus.New())
	require.NoError(t, err)
	tc, files := testCluster{Testbed: bed}, openHDFS(t, bed)
	setup := experiment.Setup{Locality: config.Locality{Policy: config.PolicyOff}, Scheduling: experiment.Scheduling{MaxAMShare: 1}, KeepYARN: true}
	setup.Fairshare = config.Fairshare{Policy: config.PolicyDemand, Grow: config.GrowTransientCore}
	require.NoError(t, bed.ApplySetup(t.Context(), setup))
	tc.waitForPoolNode(t, "a")
	excludes := tc.loadDeployment(t).Clusters[0].Excludes

	t.Run("a shrink below dfs.replication DataNodes is rejected", func(t *testing.T) {
		// Simulate an administrator decommissioning the only other DataNode.
		require.NoError(t, os.WriteFile(excludes.HDFS, []byte("h1v1\n"), 0))
		requireSuccess(t, newTestbedCommand(t, "hdfs", "dfsadmin", "-refreshNodes"))
		// Restart the coordinator to discard its cached HDFS state.
		require.NoError(t, bed.StopCoordinator(t.Context(), syscall.SIGTERM))
		require.NoError(t, bed.StartCoordinator(t.Context()))
		waitUntil(t, func(context.Context) error {
			if output := requireFailure(t, newTestbedCommand(t, "heddle", "cluster", "leave", "a")); !strings.Contains(output, "0 DataNodes would be left, and dfs.replication is 1") {
				return errors.New(output)
			}
			return nil
		})
		require.NoError(t, os.WriteFile(excludes.HDFS, []byte("# By hand\nelsewhere"), 0))
		requireSuccess(t, newTestbedCommand(t, "hdfs", "dfsadmin", "-refreshNodes"))
	})

	t.Run("a cluster is suspended and resumed without data loss across a coordinator crash", func(t *testing.T) {
		poolNodeClient, err := hdfs.NewClient(bed.Clusters["a"], bed.NewNodeDialer(poolVM)).OpenFileSystem()
		require.NoError(t, err)
		defer poolNodeClient.Close()
		text := strings.Repeat("warp weft\n", 100_000)
		require.NoError(t, hdfs.WriteFile(t.Context(), poolNodeClient, "/kept", 1, 1<<20, func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			return err
		}))
		listReplicaNodes := func() []string {
			blocks, err := bed.NewHDFSClient("a").ListFileBlocks(t.Context(), "/kept")
			require.NoError(t, err)
			return blocks[0].Hosts
		}
		require.Equal(t, []string{poolVM}, listReplicaNodes())

		waitUntil(t, func(context.Context) error { return newTestbedCommand(t, "heddle", "cluster", "leave", "a").Run() })
		tc.waitForStatus(t, "the pool node to start decommissioning", func(s api.Status) bool { return s.VMs[2].Cluster != "a" || s.VMs[2].Decommissioning })
		require.NoError(t, bed.StopCoordinator(t.Context(), syscall.SIGKILL))
		require.NoError(t, bed.StartCoordinator(t.Context()))
		tc.waitForPoolNode(t, "b")
		decommissioned, err := bed.NewYARNClient("a").ListNodesInStates(t.Context(), "DECOMMISSIONED")
		require.NoError(t, err)
		require.Contains(t, decommissioned, poolVM)
		require.Equal(t, "h1v1", listReplicaNodes()[0])
		require.Contains(t, requireSuccess(t, newTestbedCommand(t, "hdfs", "fsck", "/")), "is HEALTHY")
		require.Contains(t, requireSuccess(t, newTestbedCommand(t, "heddle", "status")), "it has left")

		requireSuccess(t, newTestbedCommand(t, "heddle", "cluster", "arrive", "a"))
		waitUntil(t, func(context.Context) error {
			return newTestbedCommand(t, "heddle", "cluster", "arrive", "--max-nodes", "0", "b").Run()
		})
		tc.waitForPoolNode(t, "a")
		content, err := files.ReadFile("/kept")
		require.NoError(t, err)
		require.Equal(t, text, string(content))
		require.NoError(t, bed.NewHDFSClient("a").RunFsck(t.Context()))
		excludeList, err := os.ReadFile(excludes.HDFS)
		require.NoError(t, err)
		require.Equal(t, "# By hand\nelsewhere", string(excludeList))
		requireSuccess(t, newTestbedCommand(t, "heddle", "doctor"))
	})

	setup.Locality.Policy = config.PolicyHeddle
	setup.Fairshare.Policy, setup.Colocate.Policy = config.PolicyHeddle, config.PolicyHeddle
	setup.Ordering = config.Ordering{Policy: config.PolicyHeddle, SpareCores: config.SpareFirstCome}
	require.NoError(t, bed.ApplySetup(t.Context(), setup))

	t.Run("a busy cluster borrows vCPUs, and job profiles persist across a coordinator restart", func(t *testing.T) {
		trial := tc.runTrial(t, workload.Group{Kind: "grep", Count: 1, Maps: 1, Block: 24 << 20, Cluster: "b"}, workload.Group{Kind: "wordcount", Count: 2, Maps: 1, Cluster: "b"})
		require.True(t, slices.ContainsFunc(trial.VCPUChanges, func(c agentapi.AuditEntry) bool { return c.VM == "h1v2" && c.After > 2 }), "%+v", trial.VCPUChanges)
		metrics := report.ComputeMetrics(trial)
		require.Zero(t, metrics["cluster_vcpus_above_base"])
		require.GreaterOrEqual(t, metrics["makespan_seconds"], 5.0, "reading 24 MiB at 4 MiB/s takes at least 5 s")
		require.InDelta(t, 150, metrics["joules"]/trial.Seconds, 50)

		waitUntil(t, func(context.Context) error {
			if output := requireSuccess(t, newTestbedCommand(t, "heddle", "status", "--profiles")); !strings.Contains(output, "grep") || !strings.Contains(output, "wordcount    2") {
				return errors.New(output)
			}
			return nil
		})
		require.NoError(t, bed.StopCoordinator(t.Context(), syscall.SIGTERM))
		require.NoError(t, bed.StartCoordinator(t.Context()))
		client, err := bed.NewCoordinatorClient()
		require.NoError(t, err)
		profiles, err := client.GetProfiles(t.Context())
		require.NoError(t, err)
		require.InEpsilon(t, 24<<20, profiles.Programs["grep"].DiskBytes.Mean(), 0.1)
		require.Greater(t, profiles.Programs["wordcount"].CPUSeconds.Mean(), 1.0)
	})

	t.Run("an urgent job throttles another until the lease expires", func(t *testing.T) {
		clusterBArgs := []string{"--cluster", "b", "--input", "/heddle/input/grep-1/x1/b00*-grep", "--reducer", "NONE", "--pack", "64MiB", "--mapper", "map.sh",
			"--file", writeTempFile(t, "map.sh", "#!/bin/sh\nwhile :; do :; done\n")}
		throttledJobID := submitJob(t, "streaming", append(clusterBArgs, "--output", "/slow")...)
		waitUntil(t, func(ctx context.Context) error {
			apps := getJob(t, throttledJobID).Applications
			if len(apps) == 0 {
				return fmt.Errorf("job %s has no application", throttledJobID)
			}
			if attempts, err := bed.NewYARNClient("b").ListRunningAttempts(ctx, apps[0].ID, 5); len(attempts) != 1 || attempts[0].VM != "h1v2" {
				return errors.Join(fmt.Errorf("running task attempts are %+v, expected 1 on h1v2", attempts), err)
			}
			return nil
		})
		submitJob(t, "streaming", append(clusterBArgs, "--output", "/urgent", "--urgent")...)
		app := getJob(t, throttledJobID).Applications[0].ID
		waitForThrottled := func(expected bool) {
			waitUntil(t, func(context.Context) error {
				groups, err := bed.GetCgroup("h1v2").ListApplicationGroups()
				limit, limitErr := groups[app].ReadCPULimit()
				if len(groups) < 2 || (limit > 0 && limit < 0.1) != expected {
					return fmt.Errorf("%d application cgroups and CPU limit %g, expected at least 2 and throttled=%t", len(groups), limit, expected)
				}
				return errors.Join(err, limitErr)
			})
		}
		waitForThrottled(true)
		require.NoError(t, bed.StopCoordinator(t.Context(), syscall.SIGKILL))
		waitForThrottled(false)
	})
}
