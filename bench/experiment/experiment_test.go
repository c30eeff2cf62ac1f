package experiment

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/bench/record"
	"heddle/internal/config"
)

const smallExperiment = `name: small
repeats: 2
workload:
  jobs: [{kind: grep, count: 2, maps: 1}]
arms:
  - {name: stock, max_repeats: 1}
  - {name: delay, yarn: {some.key: 1}}
  - {name: heddle, locality: {policy: heddle}}
`

func acceptScheduling(Scheduling) error { return nil }

func loadForEngine(t *testing.T, engine, text string) (Experiment, error) {
	path := filepath.Join(t.TempDir(), "small.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return Load(path, engine, acceptScheduling)
}

func TestBuiltInExperimentsRoundTripThroughYAML(t *testing.T) {
	paths, err := filepath.Glob("../../configs/experiments/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		e, err := Load(path, record.BackendTestbed, acceptScheduling)
		require.NoError(t, err)
		savedPath := filepath.Join(t.TempDir(), "saved.yaml")
		require.NoError(t, config.WriteYAML(savedPath, e))
		reloaded, err := Load(savedPath, record.BackendTestbed, acceptScheduling)
		require.NoError(t, err)
		require.Equal(t, e, reloaded)
	}
}

func TestLoadReportsInvalidKeys(t *testing.T) {
	for _, c := range []struct{ old, invalid, message string }{
		{"repeats: 2", "repeat: 2", `line 2: unknown key "repeat"`},
		{"repeats: 2", "repeats: 0", "repeats: must be from 1 to 100"},
		{"repeats: 2", "testbed: {hosts: 0}", "hosts x vms_per_host must be"},
		{"repeats: 2", "testbed: {clusters: 3}", "testbed.clusters: must be"},
		{"kind: grep", "kind: sort", `workload.jobs[0].kind: "sort" is not one of aggregation, grep, select`},
		{"count: 2", "count: 9223372036854775807", "must list from 1 to 1000 jobs"},
		{"  jobs:", "  replicas: 7\n  jobs:", "workload.replicas: must be from 1 to a cluster's 6 VMs"},
		{"  jobs:", "  block: 1,5MiB\n  jobs:", `line 4: "1,5MiB" is not a size`},
		{"name: delay", "name: ../delay", `arms[1]: name "../delay" must be`},
		{"name: delay", "name: stock", `arms[1]: name "stock" is used twice`},
		{"name: heddle,", "name: heddle, vcores: 3,", "arms[2].vcores: cannot be combined with locality.policy"},
		{"name: stock,", "name: stock, vcores: -1,", "arms[0].vcores: must be from 1 to 64"},
		{"policy: heddle", "max_wait: 5s", "arms[2].locality.policy: is required"},
	} {
		_, err := loadForEngine(t, record.BackendTestbed, strings.Replace(smallExperiment, c.old, c.invalid, 1))
		require.ErrorContains(t, err, "small.yaml: ")
		require.ErrorContains(t, err, c.message)
	}
}

func TestLoadResolvesBuiltInName(t *testing.T) {
	file, err := Load("../../configs/experiments/demo.yaml", record.BackendTestbed, acceptScheduling)
	require.NoError(t, err)
	builtIn, err := Load("demo", record.BackendTestbed, acceptScheduling)
	require.NoError(t, err)
	require.Equal(t, file, builtIn)
	_, err = Load("dem", record.BackendTestbed, acceptScheduling)
	require.ErrorContains(t, err, "heddle bench list")
}

func TestScalingDividesRatesAndMultipliesTimes(t *testing.T) {
	e, err := loadForEngine(t, record.BackendTestbed, `name: scaled
testbed: {vcpu_share: 0.2, link: 20Mbit, disk: 2MiB}
workload: {jobs: [{kind: grep, count: 1, maps: 1, at: 10s}]}
arms:
  - {name: delay, yarn: {yarn.scheduler.fair.locality-delay-node-ms: 1000, yarn.scheduler.fair.locality-delay-rack-ms: -1, other: 5}}
  - {name: heddle, locality: {policy: heddle, max_wait: 20s}}
`)
	require.NoError(t, err)
	e.Concurrency = 2
	scaled := e.ScaleToConcurrency()
	require.Equal(t, []any{0.1, config.Rate(10e6), config.Bytes(1 << 20)}, []any{scaled.Testbed.VCPUShare, scaled.Testbed.LinkRate, scaled.Testbed.DiskReadRate})
	require.Equal(t, map[string]string{fairDelayPrefix + "node-ms": "2000", fairDelayPrefix + "rack-ms": "-1", "other": "5"}, scaled.Arms[0].Scheduling.YARN)
	require.Zero(t, scaled.Arms[0].Locality)
	require.Equal(t, 40*time.Second, scaled.Arms[1].Locality.MaxWait)
	require.Equal(t, 10*time.Minute, scaled.StallTimeout)
	require.Equal(t, 20*time.Second, scaled.PlanJobs()[0].SubmitOffset)
	require.Equal(t, "1000", e.Arms[0].Scheduling.YARN[fairDelayPrefix+"node-ms"], "the saved experiment must stay unscaled")
}
