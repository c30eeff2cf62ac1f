package experiment

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/bench/record"
	"heddle/internal/job"
)

const sparkExperiment = `name: spark
testbed: {spark: true, queues: [etl, adhoc]}
workload:
  jobs: [{kind: spark-aggregation, count: 1, maps: 2, queue: adhoc, executors: 3, executor_cores: 2, idle: 90s}]
arms: [{name: stock}]
`

func TestSparkKeysArePassedToSparkSubmit(t *testing.T) {
	e, err := loadForEngine(t, record.BackendTestbed, sparkExperiment)
	require.NoError(t, err)
	planned := e.PlanJobs()[0]
	require.Equal(t, "adhoc", planned.YARNQueue)
	steps, err := planned.BuildSteps(job.BenchmarkPaths{Input: "/it's; in", Output: "/out"})
	require.NoError(t, err)
	argv := steps[0].BuildCommand(job.Launchers{Script: "driver.py"})
	require.Equal(t, "spark-submit", argv[0])
	require.Subset(t, argv, []string{"spark.executor.instances=3", "spark.executor.cores=2", "driver.py", "/it's; in", "--idle-seconds", "90"})
}

func TestInvalidSparkAndQueueKeysAreRejected(t *testing.T) {
	for _, c := range []struct{ valid, invalid, message string }{
		{"spark: true", "spark: false", "spark-aggregation needs testbed.spark: true"},
		{"name: stock", "name: stock, queue: true, locality: {policy: heddle}", "runs only with spark-submit, and arm stock has queue: true"},
		{"spark-aggregation", "aggregation", "apply only to Spark kinds"},
		{"executors: 3", "executors: -1", "executors: must be from 1 to 1000"},
		{"executor_cores: 2", "executor_cores: 3", "executor_cores: 3 exceeds testbed.vcpus, 2"},
		{"idle: 90s", "idle: 5m", "idle: 5m0s must be below stall_limit"},
		{"queue: adhoc", "queue: other", `queue: "other" is not in testbed.queues`},
		{"etl", "adhoc", `testbed.queues[1]: "adhoc" is listed twice`},
		{"etl", "etl.daily", `testbed.queues[0]: "etl.daily" must be`},
		{"etl", "root", `testbed.queues[0]: "root" must be`},
	} {
		_, err := loadForEngine(t, record.BackendTestbed, strings.Replace(sparkExperiment, c.valid, c.invalid, 1))
		require.ErrorContains(t, err, c.message)
	}
	_, err := loadForEngine(t, record.BackendSimulator, sparkExperiment)
	require.ErrorContains(t, err, "the simulator does not model Spark")
	require.ErrorContains(t, err, "the simulator does not model YARN queues")
}
