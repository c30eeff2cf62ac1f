package workload

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/internal/config"
)

const (
	swimSample = "job0\t10\t10\t1\t1\t1\n" +
		"job1\t30\t20\t25000000\t5000000\t1000\n" +
		"job2\t40\t10\t0\t0\t70000\n" +
		"job3\t90\t50\t20970000\t0\t0\n" +
		"job4\t95\t5\t3000\t900000\t2700000\n"
	slsSample = `{"job.start.ms": 0, "job.queue.name": "q", "job.id": "j", "job.tasks": [
		{"count": 3, "container.duration.ms": 20000, "container.type": "map"},
		{"count": 2, "container.duration.ms": 40000, "container.type": "reduce"}]}`
)

func loadTrace(t *testing.T, trace, settings string) (mix Mix, err error) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "trace"), []byte(trace), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "mix.yaml"), []byte("block: 1MiB\ntrace: {file: trace, "+settings+"}"), 0o600))
	require.NoError(t, config.ReadYAML(filepath.Join(dir, "mix.yaml"), &mix))
	if err := mix.ResolveTrace(dir); err != nil {
		return mix, err
	}
	return mix, validateMix(mix)
}

func TestReplayedJobsProcessScaledByteCounts(t *testing.T) {
	mix, err := loadTrace(t, swimSample, "skip: 1, time_scale: 0.5, size_scale: 0.1")
	require.NoError(t, err)
	jobs := mix.PlanJobs(1, sites)
	require.Len(t, jobs, 4)
	for i, expected := range []struct {
		submitOffset                 time.Duration
		maps, input, shuffle, output int
	}{
		{0, 3, 2_500_000, 500_000, 100},
		{5 * time.Second, 1, 100, 0, 7000},
		// An input of exactly 2 blocks of rows yields 2 maps, not 3.
		{30 * time.Second, 2, 2_097_000, 0, 0},
		{32500 * time.Millisecond, 1, 300, 90_000, 270_000},
	} {
		j, input := jobs[i], generateInput(t, jobs[i])
		require.Equal(t, expected.submitOffset, j.SubmitOffset)
		require.Len(t, input, expected.maps)
		size, previous := 0, 2<<20
		for _, name := range input.listFiles("/in") {
			require.Less(t, len(input[name]), previous)
			size, previous = size+len(input[name]), len(input[name])
		}
		require.Equal(t, expected.input, size)
		steps, err := BuildSteps(j.ToBenchmark(), paths)
		require.NoError(t, err)
		require.Positive(t, steps[0].MaxCombinedSplitBytes)
		if require.Equal(t, expected.shuffle == 0, steps[0].Properties["mapreduce.job.reduces"] == "0"); expected.shuffle > 0 {
			require.Len(t, strings.Join(input.runMapPhase(t, steps[0], partitioning{splits: 1}), ""), expected.shuffle)
		}
		for _, s := range []partitioning{{1, 1, false}, {4, 3, false}, {1, 2, true}} {
			output := input.runBenchmark(t, j.ToBenchmark(), s)
			require.Len(t, strings.Join(output, ""), expected.output)
			require.Empty(t, describeMismatch(t, j.ComputeAnswer(), output...))
		}
	}
}

func TestTraceWithoutBytesPreservesTaskCountsAndDurations(t *testing.T) {
	mix, err := loadTrace(t, slsSample, "time_scale: 0.001")
	require.NoError(t, err)
	j := mix.PlanJobs(1, sites)[0]
	steps, err := BuildSteps(j.ToBenchmark(), paths)
	require.NoError(t, err)
	require.Len(t, j.Inputs, 3)
	require.Equal(t, "2", steps[0].Properties["mapreduce.job.reduces"])
	require.Zero(t, steps[0].MaxCombinedSplitBytes)
	start := time.Now()
	output := generateInput(t, j).runBenchmark(t, j.ToBenchmark(), partitioning{splits: 1, reduces: 2})
	require.GreaterOrEqual(t, time.Since(start), (3*20+2*40)*time.Millisecond)
	require.Empty(t, describeMismatch(t, j.ComputeAnswer(), output...))
}

func TestSavedTraceReloadsUnlessChecksumDiffers(t *testing.T) {
	mix, err := loadTrace(t, swimSample, "count: 2, time_scale: 0")
	require.NoError(t, err)
	saved := filepath.Join(t.TempDir(), "saved.yaml")
	require.NoError(t, config.WriteYAML(saved, mix))
	var reloaded Mix
	require.NoError(t, config.ReadYAML(saved, &reloaded))
	require.NoError(t, reloaded.ResolveTrace(filepath.Dir(saved)))
	require.Equal(t, mix, reloaded)
	require.Zero(t, reloaded.PlanJobs(1, sites)[1].SubmitOffset)

	require.NoError(t, os.WriteFile(mix.Trace.File, []byte(strings.Replace(swimSample, "25000000", "26000000", 1)), 0o600))
	require.ErrorContains(t, reloaded.ResolveTrace(filepath.Dir(saved)), "have changed since this file was saved")
}

func TestTraceValidationErrorsNameKey(t *testing.T) {
	for _, c := range []struct{ trace, settings, message string }{
		{swimSample, "skip: 5", "has only 5 jobs: lower skip or count"},
		{swimSample, "skip: 2, count: 4", "has only 5 jobs: lower skip or count"},
		{swimSample, "count: 1001", "trace.count: must be from 1 to 1000"},
		{swimSample, "size_scale: 0", "size_scale: must be above 0"},
		{swimSample, "time_scale: .nan", "time_scale: must be from 0"},
		{swimSample, "size_scale: 100", "size_scale: lower it, since a job would have 2385 maps"},
		{swimSample, "skip: 2, count: 1, size_scale: 1e6, time_scale: 1e9", "time_scale: must be from 0"},
		{"job0\t1\t1\t1\t1\t9000000000000000000\n", "", "size_scale: lower it, since the jobs would shuffle and write"},
		{swimSample, "time_scale: 1e5", "time_scale: lower it, since the last job would be submitted after 2361 hours"},
		{slsSample, "time_scale: 1e4", "time_scale: lower it, since a task would last 111 hours"},
		{strings.Replace(slsSample, `"job.id"`, `"job.count": 1001, "job.id"`, 1), "", "set count to the number to replay"},
		{"", "", "workload.trace.file: "},
	} {
		_, err := loadTrace(t, c.trace, c.settings)
		require.ErrorContains(t, err, c.message)
	}
}
