//go:build integration

package test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"

	"heddle/bench/backend/testbed"
	"heddle/bench/experiment"
	"heddle/coordinator/policy"
	"heddle/internal/config"
	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/wait"
)

var acceptedLogPattern = regexp.MustCompile(`(?m)^(\S+ \S+) INFO RMAppImpl: (application_\S+) State change from SUBMITTED to ACCEPTED`)

// BenchmarkSubmission measures the latency of one streaming job from client start to ACCEPTED in the ResourceManager's log.
// The clients run sequentially on an idle cluster. Run it with -benchtime 15x.
func BenchmarkSubmission(b *testing.B) {
	registerTestbedCleanup(b)
	requireSuccess(b, newHeddleCommand(b, "testbed", "up", "--link", "20Mbit"))
	bed, err := testbed.Open(b.Context(), testbedName, logrus.New())
	require.NoError(b, err)
	require.NoError(b, bed.ApplySetup(b.Context(), stockJVMSetup))
	requireSuccess(b, newTestbedCommand(b, "heddle", "bench", "generate", "grep", "/in", "--size", "4MiB", "--block", "1MiB"))
	d, err := config.LoadDeployment(bed.DeploymentFile(), policy.ListNames())
	require.NoError(b, err)
	fastStartOptions := mapreduce.FastStartupOptions + mapreduce.DelayedJITOption + " -XX:SharedArchiveFile=" + d.Clusters[0].Jobs.ClassArchive
	clients := map[string][]string{
		"heddle":       {"heddle", "submit", "streaming"},
		"hadoop":       {"hadoop", "jar", "hadoop-streaming.jar", "-background"},
		"hadoop-tuned": {"env", "HADOOP_CLIENT_OPTS=" + fastStartOptions, "hadoop", "jar", "hadoop-streaming.jar", "-background"},
	}
	latenciesMS, submittedCount := map[string][]float64{}, 0
	for b.Loop() {
		for name, client := range clients {
			command, err := bed.BuildCommand(b.Context(), "", "a", append(client, "-input", "/in", "-output", fmt.Sprint("/out/", submittedCount), "-mapper", "cat")...)
			require.NoError(b, err)
			started := time.Now()
			requireSuccess(b, command)
			latenciesMS[name] = append(latenciesMS[name], waitForAccepted(b, bed, submittedCount).Sub(started).Seconds()*1000)
			submittedCount++
		}
	}
	reportMedians(b, latenciesMS, "ms")
}

// waitForAccepted returns the time at which application n was accepted. It then kills the application, and sleeps 2 s for the cluster to become idle.
func waitForAccepted(b *testing.B, bed *testbed.Testbed, n int) time.Time {
	var line []string
	waitUntil(b, func(ctx context.Context) error {
		if err := wait.Sleep(ctx, 300*time.Millisecond); err != nil {
			return err
		}
		log, err := os.ReadFile(getResourceManagerLogPath(b))
		lines := acceptedLogPattern.FindAllStringSubmatch(string(log), -1)
		if len(lines) <= n {
			return errors.Join(err, fmt.Errorf("%d applications accepted, expected %d", len(lines), n+1))
		}
		line = lines[n]
		return nil
	})
	require.NoError(b, bed.NewYARNClient("a").KillApp(b.Context(), line[2]))
	require.NoError(b, wait.Sleep(b.Context(), 2*time.Second))
	acceptedAt, err := time.ParseInLocation("2006-01-02 15:04:05,000", line[1], time.Local)
	require.NoError(b, err)
	return acceptedAt
}

// BenchmarkLongTasks measures a job with two CPU-bound Java maps, alternating between stock Hadoop and
// Heddle's queue. Run it with -benchtime 3x.
func BenchmarkLongTasks(b *testing.B) {
	registerTestbedCleanup(b)
	requireSuccess(b, newHeddleCommand(b, "testbed", "up", "--hosts", "2", "--vms-per-host", "1", "--vcpu-share", "0.5"))
	bed, err := testbed.Open(b.Context(), testbedName, logrus.New())
	require.NoError(b, err)
	jar, err := mapreduce.FindJar(getStateDir(b), mapreduce.ExamplesJar)
	require.NoError(b, err)
	seconds := map[string][]float64{}
	measureJob := func(name string, setup experiment.Setup, client ...string) {
		require.NoError(b, bed.ApplySetup(b.Context(), setup))
		started := time.Now()
		require.Contains(b, requireSuccess(b, newTestbedCommand(b, append(client, jar, "pi", "2", "700000000")...)), "Pi is 3.14159")
		seconds[name] = append(seconds[name], time.Since(started).Seconds())
	}
	for b.Loop() {
		measureJob("stock", experiment.Setup{Scheduling: stockJVMSetup.Scheduling}, "hadoop", "jar")
		measureJob("heddle", stockJVMSetup, "heddle", "submit", "jar", "--wait")
	}
	reportMedians(b, seconds, "s")
}

func reportMedians(b *testing.B, samples map[string][]float64, unit string) {
	for name, values := range samples {
		b.Logf("%s: %.1f", name, values)
		slices.Sort(values)
		b.ReportMetric(values[len(values)/2], name+"-"+unit)
	}
	b.ReportMetric(0, "ns/op")
}
