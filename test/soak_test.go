//go:build integration && faults

package test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"heddle/bench/backend/testbed"
	"heddle/internal/job"
	"heddle/internal/pki"
	"heddle/internal/wait"
)

var soakDuration = flag.Duration("soak", 30*time.Minute, "duration of the soak test")

// TestSoak runs 6 concurrent jobs, and detects leaks by comparing median resource usage in the last and middle thirds of the run.
func TestSoak(t *testing.T) {
	const concurrentJobCount, sampleCount = 6, 90
	registerTestbedCleanup(t)
	requireSuccess(t, newHeddleCommand(t, "testbed", "up", "--hosts", "2", "--vcpu-share", "0.2", "--fairshare", "heddle", "--colocate", "heddle", "--ordering", "heddle"))
	bed, err := testbed.Open(t.Context(), testbedName, logrus.New())
	require.NoError(t, err)
	tc, files := testCluster{Testbed: bed}, openHDFS(t, bed)
	files.writeFile(t, "/in/one", "warp\n")
	files.writeFile(t, "/in/two", "weft\n")
	jobs, err := bed.NewQueueClient()
	require.NoError(t, err)

	var submittedCount atomic.Int64
	soakCtx, stop := context.WithCancel(t.Context())
	defer stop()
	var clients errgroup.Group
	for range concurrentJobCount {
		clients.Go(func() error {
			for soakCtx.Err() == nil {
				spec := newJobSpec(int(submittedCount.Add(1)))
				spec.Streaming.Mapper = "cat"
				j, err := jobs.SubmitJob(t.Context(), spec, nil)
				if err == nil {
					j, err = jobs.WaitForJob(t.Context(), j.ID)
				}
				if err != nil || j.State != job.Succeeded {
					return fmt.Errorf("job %d is %s: %s: %w", j.ID, j.State, j.Error, err)
				}
			}
			return nil
		})
	}

	series := map[string][]float64{}
	for range sampleCount {
		require.NoError(t, wait.Sleep(t.Context(), *soakDuration/sampleCount))
		for address, daemon := range map[string]pki.Identity{"control:7470": pki.Coordinator, "h1:7471": pki.NewAgentIdentity("h1")} {
			text := tc.scrapeMetrics(t, address, daemon)
			for _, metric := range []string{"process_resident_memory_bytes", "go_goroutines", "process_open_fds"} {
				value, err := strconv.ParseFloat(regexp.MustCompile(`(?m)^` + metric + ` (.*)`).FindStringSubmatch(text)[1], 64)
				require.NoError(t, err)
				name := fmt.Sprint(daemon, " ", metric)
				series[name] = append(series[name], value)
			}
		}
		// Finished jobs are retained up to a limit that this test does not reach, so measure bytes per job.
		info, err := os.Stat(filepath.Join(bed.CoordinatorDir(), "queue", "jobs.db"))
		require.NoError(t, err)
		series["bytes for each job"] = append(series["bytes for each job"], float64(info.Size())/float64(submittedCount.Load()))
	}
	stop()
	require.NoError(t, clients.Wait())
	t.Logf("%d jobs", submittedCount.Load())
	for name, values := range series {
		computeMedian := func(third int) float64 {
			return slices.Sorted(slices.Values(values[third*sampleCount/3:][:sampleCount/3]))[sampleCount/6]
		}
		t.Logf("%s: %.0f, %.0f, %.0f", name, computeMedian(0), computeMedian(1), computeMedian(2))
		// The database file grows by doubling.
		growth := map[bool]float64{true: 2, false: 1.15}[name == "bytes for each job"]
		assert.LessOrEqual(t, computeMedian(2), growth*computeMedian(1)+3, name)
	}
	waitUntil(t, tc.checkBaseline)
}
