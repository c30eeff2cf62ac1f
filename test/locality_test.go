//go:build integration

package test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"

	"heddle/bench"
	"heddle/bench/backend/testbed"
	"heddle/bench/experiment"
	"heddle/bench/record"
	"heddle/bench/report"
	"heddle/bench/workload"
	"heddle/internal/config"
	"heddle/internal/hadoop/hdfs"
	"heddle/internal/hadoop/yarn"
	"heddle/internal/model"
	"heddle/internal/rest"
)

// At linkRate a remote block read takes 8 s, so the policy waits for a local container.
const linkRate config.Rate = 8e6

var (
	baseSize              = model.Resources{MemoryMB: 4096, VCores: 2}
	resizedMemoryPattern  = regexp.MustCompile(`Update resource on node\(.*<memory:(\d+)`)
	transferReasonPattern = regexp.MustCompile(`holds input of application_|is using all of its vCPUs`)
)

// testCluster is a running testbed with an optional dataset in its HDFS.
type testCluster struct {
	*testbed.Testbed
	dataset *bench.Dataset
}

func startTestCluster(t testing.TB, clusterCount int, mix workload.Mix) testCluster {
	registerTestbedCleanup(t)
	requireSuccess(t, newHeddleCommand(t, "testbed", "up", "--hosts", "2", "--vcpu-share", "0.2", "--clusters", fmt.Sprint(clusterCount), "--link", linkRate.String()))
	bed, err := testbed.Open(t.Context(), testbedName, logrus.New())
	require.NoError(t, err)
	mix.Block, mix.Replicas = 8<<20, 1
	dataset, err := bench.LoadDataset(t.Context(), bed, experiment.Experiment{Name: "test", Seed: 1, Testbed: bed.Layout, Workload: mix}, false, logrus.New())
	require.NoError(t, err)
	return testCluster{bed, dataset}
}

// runJobs calls concurrentAction while the workload runs, and asserts that no job failed and no container was preempted.
func (tc testCluster) runJobs(t testing.TB, concurrentAction func()) record.Trial {
	var trial record.Trial
	done := make(chan error, 1)
	go func() {
		var err error
		trial, err = tc.dataset.RunTrial(t.Context(), t.Name(), false, testTimeout)
		done <- err
	}()
	concurrentAction()
	require.NoError(t, <-done)
	for _, job := range trial.Jobs {
		require.Empty(t, job.Error, job.Name)
	}
	metrics := report.ComputeMetrics(trial)
	require.Zero(t, metrics["containers_preempted"])
	return trial
}

// checkVCPUBorrowed returns nil if any VM has more than its base vCPU count.
func (tc testCluster) checkVCPUBorrowed(context.Context) error {
	for _, vm := range tc.Layout.VMs() {
		if limit, err := tc.GetCgroup(vm.Name).ReadCPULimit(); err != nil || limit > 2.5*tc.Layout.VCPUShare {
			return err
		}
	}
	return errors.New("no VM has more than its base vCPU count")
}

// checkBaseline returns nil if every VM has its base size. It reads the cgroups and YARN, not Heddle's status.
func (tc testCluster) checkBaseline(ctx context.Context) error {
	const roundingError = 1e-9
	for _, vm := range tc.Layout.VMs() {
		nodes, err := tc.NewYARNClient(vm.Cluster).ListRunningNodes(ctx)
		limit, limitErr := tc.GetCgroup(vm.Name).ReadCPULimit()
		if err = errors.Join(err, limitErr); err != nil {
			return err
		}
		if nodes[vm.Name].Size != (model.Resources{MemoryMB: experiment.NodeMemoryMB, VCores: tc.Layout.VCPUs}) || math.Abs(limit/tc.Layout.VCPUShare-float64(tc.Layout.VCPUs)) > roundingError {
			return fmt.Errorf("VM %s has a quota of %v cores and YARN size %v, expected its base size", vm.Name, limit, nodes[vm.Name].Size)
		}
	}
	return nil
}

func TestOneCluster(t *testing.T) {
	// All blocks are on h1, which forces vCPU transfers, while free capacity on h2 allows non-local maps.
	tc := startTestCluster(t, 1, workload.Mix{HotShare: 1, Jobs: []workload.Group{{Kind: "grep", Count: 1, Maps: 5}, {Kind: "aggregation", Count: 1, Maps: 3}}})

	// No job has run yet, so no agent holds a lease.
	t.Run("doctor passes a valid deployment with any certificate", tc.checkDoctorPasses)
	t.Run("doctor reports each error in a deployment file", tc.checkDoctorReportsInvalidConfig)
	t.Run("a dry run changes nothing", tc.checkDryRun)

	t.Run("a VM's CPU usage is limited by its vCPU count", func(t *testing.T) {
		before, err := tc.GetCgroup("h2v1").ReadCPUUsage()
		require.NoError(t, err)
		started := time.Now()
		requireFailure(t, newTestbedCommand(t, "--node", "h2v1", "timeout", "2", "sh", "-c", "while :; do :; done"))
		after, err := tc.GetCgroup("h2v1").ReadCPUUsage()
		require.NoError(t, err)
		require.Positive(t, after-before)
		require.Less(t, (after-before).Seconds()/time.Since(started).Seconds(), 2*tc.Layout.VCPUShare*1.2)
	})

	t.Run("an uplink is rate-limited in both directions", func(t *testing.T) {
		const size = 2 << 20
		minDuration := time.Second * size * 8 / time.Duration(linkRate) * 9 / 10
		files, err := hdfs.NewClient(tc.Clusters["a"], tc.Dial).OpenFileSystem()
		require.NoError(t, err)
		defer files.Close()
		started := time.Now()
		file, err := files.CreateFile("/shaped", 1, 8<<20, 0o644)
		require.NoError(t, err)
		_, err = file.Write(make([]byte, size))
		require.NoError(t, err)
		waitUntil(t, func(context.Context) error { return file.Close() })
		require.Greater(t, time.Since(started), minDuration, "ingress transfer time")

		started = time.Now()
		reader, err := files.Open("/shaped")
		require.NoError(t, err)
		read, err := io.Copy(io.Discard, reader)
		require.NoError(t, err)
		require.EqualValues(t, size, read)
		require.Greater(t, time.Since(started), minDuration, "egress transfer time")
	})

	t.Run("the coordinator and the agents report block locations", func(t *testing.T) {
		client, err := tc.NewCoordinatorClient()
		require.NoError(t, err)
		blocks, err := client.ListBlocks(t.Context(), "/heddle/input")
		require.NoError(t, err)
		require.Equal(t, 8, len(blocks["h1v1"])+len(blocks["h1v2"]))
		agent, err := tc.NewAgentClient("h1")
		require.NoError(t, err)
		agentBlocks, err := agent.GetBlocks(t.Context(), "/heddle/input")
		require.NoError(t, err)
		require.Equal(t, map[string][]hdfs.Block{"h1v1": blocks["h1v1"], "h1v2": blocks["h1v2"]}, agentBlocks)
		require.Regexp(t, `h2v1 +0 +0 B`, requireSuccess(t, newTestbedCommand(t, "heddle", "status", "--blocks", "/heddle/input")))
		require.Contains(t, requireFailure(t, newTestbedCommand(t, "heddle", "status", "--blocks", "/no such?")), `path "/no such?" not found in any cluster's HDFS`)
	})

	t.Run("the default policy moves vCPUs to saturated VMs, and leaves memory and priorities unchanged", func(t *testing.T) {
		trial := tc.runJobs(t, func() {
			waitUntil(t, tc.checkVCPUBorrowed)
			apps, err := tc.NewYARNClient("a").ListApps(t.Context(), len(tc.Layout.VMs()))
			require.NoError(t, err)
			for _, app := range apps {
				require.Zero(t, app.Priority)
			}
		})
		require.Contains(t, trial.VCPUChanges[0].Reason, "is using all of its vCPUs")
		waitUntil(t, tc.checkBaseline)
		log, err := os.ReadFile(getResourceManagerLogPath(t))
		require.NoError(t, err)
		for _, resize := range resizedMemoryPattern.FindAllSubmatch(log, -1) {
			require.Equal(t, fmt.Sprint(baseSize.MemoryMB), string(resize[1]))
		}
	})

	t.Run("agents restore the baseline when the coordinator is killed during a vCPU transfer", func(t *testing.T) {
		tc.killCoordinatorDuringTransfer(t)
	})

	// The remaining subtests use policy gated. The agents do not reload the deployment file.
	t.Run("maps are data-local, and an earlier overCommitTimeout of 0 kills no container", func(t *testing.T) {
		require.NoError(t, tc.StopCoordinator(t.Context(), syscall.SIGTERM))
		gated := tc.loadDeployment(t)
		gated.Locality.Policy = config.PolicyGated
		require.NoError(t, config.WriteYAML(tc.DeploymentFile(), gated))
		api := rest.NewClient(tc.Clusters["a"].ResourceManager, tc.Dial, nil)
		for _, vm := range tc.Layout.VMs() {
			for _, vcores := range []int{3, 2} {
				body := map[string]any{"resource": map[string]int{"memory": baseSize.MemoryMB, "vCores": vcores}, "overCommitTimeout": 0}
				require.NoError(t, api.Do(t.Context(), http.MethodPost, "/ws/v1/cluster/nodes/"+vm.Name+":8041/resource", nil, body, nil))
			}
		}
		require.NoError(t, tc.StartCoordinator(t.Context()))
		trial := tc.runJobs(t, func() {
			waitUntil(t, tc.checkVCPUBorrowed)
			waitUntil(t, func(context.Context) error {
				if status := requireSuccess(t, newTestbedCommand(t, "heddle", "status")); !transferReasonPattern.MatchString(status) {
					return errors.New(status)
				}
				return nil
			})
		})
		metrics := report.ComputeMetrics(trial)
		require.GreaterOrEqual(t, metrics["host_local_map_fraction"], 0.6)
		require.Zero(t, metrics["cluster_vcpus_above_base"])
		tc.checkLocalityAgainstCounters(t, trial)
		waitUntil(t, tc.checkBaseline)
	})

	t.Run("the coordinator exports metrics, and is unhealthy while an agent is unresponsive", tc.checkMetricsAndHealth)

	t.Run("no NodeManager is lost when the ResourceManager restarts", func(t *testing.T) {
		tc.runJobs(t, func() {
			// A restart between an AM's allocation and its launch makes YARN wait for the 10-minute AM liveness timeout.
			waitUntil(t, func(ctx context.Context) error {
				apps, err := tc.NewYARNClient("a").ListApps(ctx, len(tc.Layout.VMs()))
				if len(apps) < 2 || !apps[0].Started || !apps[1].Started {
					return errors.Join(err, fmt.Errorf("expected 2 applications with started AMs, found %+v", apps))
				}
				return nil
			})
			require.Error(t, tc.checkBaseline(t.Context()), "expected cordoned nodes")
			require.NoError(t, tc.RestartResourceManagers(t.Context(), false))
		})
		require.NoError(t, tc.CheckHealth())
		waitUntil(t, tc.checkBaseline)
	})

	t.Run("the gate places the maps and reduces of a hadoop jar job", func(t *testing.T) {
		words := filepath.Join(t.TempDir(), "words")
		require.NoError(t, os.WriteFile(words, []byte("warp weft warp\n"), 0o644))
		requireSuccess(t, newTestbedCommand(t, "hadoop", "fs", "-put", words, "/words"))
		requireSuccess(t, newTestbedCommand(t, "hadoop", "jar", "hadoop-mapreduce-examples.jar", "wordcount", "-D", "mapreduce.job.reduces=2", "/words", "/counts"))
		require.ElementsMatch(t, []string{"warp\t2", "weft\t1", ""}, strings.Split(requireSuccess(t, newTestbedCommand(t, "hadoop", "fs", "-cat", "/counts/part-*")), "\n"))
		log, err := os.ReadFile(tc.CoordinatorLogPath)
		require.NoError(t, err)
		require.Contains(t, string(log), "task with no input to be near")
	})

	t.Run("agents restore the memory of cordoned nodes when the coordinator is killed", func(t *testing.T) {
		job := newTestbedCommand(t, "hadoop", "jar", "hadoop-mapreduce-examples.jar", "pi", "1", "1")
		require.NoError(t, job.Start())
		waitUntil(t, func(ctx context.Context) error {
			if nodes, err := tc.NewYARNClient("a").ListRunningNodes(ctx); err != nil || nodes["h1v1"].Total.MemoryMB == baseSize.MemoryMB {
				return errors.Join(errors.New("node h1v1 has its base memory, expected a cordoned size"), err)
			}
			return nil
		})
		require.NoError(t, tc.StopCoordinator(t.Context(), syscall.SIGKILL))
		waitUntil(t, tc.checkBaseline)
		require.NoError(t, job.Wait())
	})
}

// checkLocalityAgainstCounters compares trial with DATA_LOCAL_MAPS, to verify the harness's assumption that map n reads file n.
func (tc testCluster) checkLocalityAgainstCounters(t *testing.T, trial record.Trial) {
	for _, job := range trial.Jobs {
		local := 0
		for _, m := range job.Maps {
			if m.VM == m.ReplicaNodes[0] {
				local++
			}
		}
		id := yarn.ToJobID(job.Application)
		counter := requireSuccess(t, newTestbedCommand(t, "mapred", "job", "-counter", id, "org.apache.hadoop.mapreduce.JobCounter", "DATA_LOCAL_MAPS"))
		require.Equal(t, fmt.Sprint(local), strings.TrimSpace(counter))
	}
}

func TestTwoClusters(t *testing.T) {
	tc := startTestCluster(t, 2, workload.Mix{HotShare: 1, Jobs: []workload.Group{{Kind: "select", Count: 1, Maps: 5}}})

	t.Run("vCPUs are transferred between clusters, and restored when the coordinator stops", func(t *testing.T) {
		trial := tc.runJobs(t, func() {
			waitUntil(t, tc.checkVCPUBorrowed)
			require.NoError(t, tc.StopCoordinator(t.Context(), syscall.SIGTERM))
			require.NoError(t, tc.checkBaseline(t.Context()))
		})
		require.Contains(t, trial.VCPUChanges[0].Reason, "is using all of its vCPUs")
	})

	t.Run("HostRacks assigns one rack per host", func(t *testing.T) {
		require.NoError(t, tc.ApplySetup(t.Context(), experiment.Setup{Scheduling: experiment.Scheduling{HostRacks: true}}))
		require.Contains(t, requireSuccess(t, newTestbedCommand(t, "yarn", "node", "-status", "h2v1:8041")), "Rack : /h2")
	})

	t.Run("the gate rejects DefaultResourceCalculator, and doctor reports every invalid setting", func(t *testing.T) {
		err := tc.ApplySetup(t.Context(), experiment.Setup{
			Locality: config.Locality{Policy: config.PolicyDRRQueue},
			Scheduling: experiment.Scheduling{YARN: map[string]string{
				"yarn.scheduler.capacity.resource-calculator":          "org.apache.hadoop.yarn.util.resource.DefaultResourceCalculator",
				"yarn.scheduler.capacity.root.default.ordering-policy": "fair",
				"yarn.scheduler.minimum-allocation-mb":                 "512",
				"yarn.scheduler.include-port-in-node-name":             "true",
				"yarn.apps.cache.enable":                               "true",
				"yarn.webapp.enable-rest-app-submissions":              "false",
				"yarn.resourcemanager.scheduler.monitor.enable":        "true",
			}},
		})
		require.ErrorContains(t, err, "the scheduler ignores vcores: set yarn.scheduler.capacity.resource-calculator")
		output := requireFailure(t, newTestbedCommand(t, "heddle", "doctor"))
		for _, fix := range []string{
			"resource-calculator to org", "root.default.ordering-policy to fifo", "minimum-allocation-mb to 256", "include-port-in-node-name to false",
			"apps.cache.enable to false", "enable-rest-app-submissions to true", "monitor.enable to false",
		} {
			require.Regexp(t, `fix: set yarn\.\S*`+fix, output)
		}
		require.Regexp(t, `warning +coordinator: it is not running`, output)
	})
}
