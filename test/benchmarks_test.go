//go:build integration && slow

package test

import (
	"path/filepath"
	"slices"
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
	"heddle/bench/workload"
	"heddle/coordinator/policy"
	"heddle/internal/config"
	"heddle/internal/rest"
)

func TestBenchmarks(t *testing.T) {
	registerTestbedCleanup(t)
	requireSuccess(t, newHeddleCommand(t, "testbed", "up", "--hosts", "2", "--vms-per-host", "1", "--vcpu-share", "0.5", "--hive", "--spark", "--queue", "etl", "--queue", "adhoc"))
	bed, err := testbed.Open(t.Context(), testbedName, logrus.New())
	require.NoError(t, err)
	require.NoError(t, bed.ApplySetup(t.Context(), stockJVMSetup))

	runKinds := func(t *testing.T, queued bool, maps int, kinds ...string) {
		var groups []workload.Group
		for _, kind := range kinds {
			groups = append(groups, workload.Group{Kind: kind, Count: 1, Maps: maps})
		}
		runJobGroups(t, bed, queued, groups...)
	}

	t.Run("PUMA", func(t *testing.T) {
		runKinds(t, true, 2, "wordcount", "puma-grep", "terasort", "invertedindex", "termvectorperhost", "sequencecount", "rankedinvertedindex",
			"selfjoin", "adjlist", "histogram_movies", "histogram_ratings", "classification", "kmeans")
	})
	t.Run("queries as MapReduce jobs", func(t *testing.T) { runKinds(t, true, 3, "grep", "select", "aggregation", "join") })
	t.Run("queries on Hive", func(t *testing.T) { runKinds(t, true, 2, "hive-grep", "hive-select", "hive-aggregation", "hive-join") })

	t.Run("queries on Spark", func(t *testing.T) { testSparkKinds(t, bed) })
	t.Run("a query on Hive on Tez", func(t *testing.T) { testHiveOnTez(t, bed) })
	t.Run("Heddle's queue submits to the job's YARN queue", func(t *testing.T) {
		runInYARNQueue(t, bed, true, "MAPREDUCE", workload.Group{Kind: "grep"})
	})

	t.Run("a Hive script prints its result rows", func(t *testing.T) {
		openHDFS(t, bed).writeFile(t, "/looms/part", "jack,4\ndobby,16\njack,8\n")
		script := writeTempFile(t, "my report.hql", "CREATE TEMPORARY EXTERNAL TABLE looms (kind STRING, shafts INT)\r\n"+
			"ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' LOCATION '/looms';\r\n-- Only one kind.\r\nSELECT sum(shafts) FROM looms WHERE kind = '${hivevar:kind}';\r\n")
		require.Equal(t, "12", submitJob(t, "hive", script, "--hivevar", "kind=jack", "--wait"))
		require.Contains(t, requireFailure(t, newTestbedCommand(t, "heddle", "submit", "hive", "--wait", writeTempFile(t, "bad.hql", "SELECT * FROM nothing;"))), "Table not found 'nothing'")
	})

	t.Run("a job fails if its driver ignores a failed application", func(t *testing.T) {
		output := requireFailure(t, newTestbedCommand(t, "heddle", "submit", "benchmark", "puma-grep", "--arg", "(", "--input", "/looms", "--output", "/matches", "--wait", "-D", "mapred.map.max.attempts=1"))
		require.Contains(t, output, "Unclosed group")
	})

	t.Run("the binary is uploaded if jobs.program is empty", func(t *testing.T) {
		d, err := config.LoadDeployment(bed.DeploymentFile(), policy.ListNames())
		require.NoError(t, err)
		d.Clusters[0].Jobs.Program = ""
		require.NoError(t, config.WriteYAML(bed.DeploymentFile(), d))
		require.NoError(t, bed.StopCoordinator(t.Context(), syscall.SIGTERM))
		require.NoError(t, bed.StartCoordinator(t.Context()))
		runKinds(t, true, 2, "aggregation", "invertedindex")
	})

	t.Run("with stock Hadoop clients", func(t *testing.T) {
		require.NoError(t, bed.ApplySetup(t.Context(), experiment.Setup{}))
		runKinds(t, false, 2, "wordcount", "kmeans", "join")
		runInYARNQueue(t, bed, false, "MAPREDUCE", workload.Group{Kind: "hive-select"})
	})
}

// runJobGroups runs groups of one job each. The harness verifies each output against the expected result computed from the input.
func runJobGroups(t *testing.T, bed *testbed.Testbed, queued bool, groups ...workload.Group) []record.Job {
	mix := workload.Mix{Block: 1 << 20, Replicas: 1, Jobs: groups}
	e := experiment.Experiment{Name: strings.ReplaceAll(filepath.Base(t.Name()), "'", ""), Seed: 7, Testbed: bed.Layout, Workload: mix}
	dataset, err := bench.LoadDataset(t.Context(), bed, e, false, logrus.New())
	require.NoError(t, err)
	trial, err := dataset.RunTrial(t.Context(), t.Name(), queued, 2*testTimeout)
	require.NoError(t, err)
	require.Len(t, trial.Jobs, len(groups))
	for _, job := range trial.Jobs {
		if t.Logf("%s: %d containers", job.Name, job.ContainerCount); job.Error != "" {
			t.Errorf("%s: %s", job.Name, job.Error)
		}
	}
	return trial.Jobs
}

type yarnApplication struct{ ID, ApplicationType, Queue string }

func listApplications(t *testing.T, bed *testbed.Testbed) []yarnApplication {
	var reply struct {
		Apps struct{ App []yarnApplication }
	}
	require.NoError(t, rest.NewClient(bed.Clusters["a"].ResourceManager, bed.Dial, nil).Get(t.Context(), "/ws/v1/cluster/apps", nil, &reply))
	for i, app := range reply.Apps.App {
		// Hadoop 3.4 and later report the queue's full path.
		reply.Apps.App[i].Queue = strings.TrimPrefix(app.Queue, "root.")
	}
	return reply.Apps.App
}

// runInYARNQueue runs one job in the queue adhoc, which is not the default, and checks the ResourceManager's record of it.
func runInYARNQueue(t *testing.T, bed *testbed.Testbed, queued bool, applicationType string, group workload.Group) record.Job {
	group.Count, group.Maps, group.Queue = 1, 2, "adhoc"
	job := runJobGroups(t, bed, queued, group)[0]
	require.Equal(t, "adhoc", job.Queue)
	require.Contains(t, listApplications(t, bed), yarnApplication{job.Application, applicationType, "adhoc"})
	return job
}

func testSparkKinds(t *testing.T, bed *testbed.Testbed) {
	// Run sequentially: two concurrent AMs could leave no VM with 2 free vcores.
	for kind, idle := range map[string]time.Duration{"spark-aggregation": 10 * time.Second, "spark-join": 0} {
		job := runInYARNQueue(t, bed, false, "SPARK", workload.Group{Kind: kind, SparkOptions: workload.SparkOptions{ExecutorCores: 2, Idle: idle}})
		require.Greater(t, job.Finished, idle.Seconds())
	}
}

func testHiveOnTez(t *testing.T, bed *testbed.Testbed) {
	openHDFS(t, bed).writeFile(t, "/tez/part", "jack,4\ndobby,16\njack,8\n")
	script := writeTempFile(t, "tez.hql", `SET hive.execution.engine=tez;
CREATE TEMPORARY EXTERNAL TABLE looms (kind STRING, shafts INT) ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' LOCATION '/tez';
SELECT kind, sum(shafts) FROM looms GROUP BY kind ORDER BY kind;
`)
	require.Equal(t, "dobby\t16\njack\t12\n", requireSuccess(t, newTestbedCommand(t, "hive", "-f", script)))
	require.True(t, slices.ContainsFunc(listApplications(t, bed), func(app yarnApplication) bool { return app.ApplicationType == "TEZ" }), "YARN ran no application of type TEZ")
}
