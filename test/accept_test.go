//go:build integration

package test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"heddle/bench/backend/testbed"
	"heddle/internal/job"
)

const concurrentClientCount = 50

// startQueueCluster starts a cluster of two VMs, with a 1 MiB input in /in.
func startQueueCluster(b *testing.B) testCluster {
	registerTestbedCleanup(b)
	requireSuccess(b, newHeddleCommand(b, "testbed", "up", "--hosts", "1", "--vms-per-host", "2"))
	bed, err := testbed.Open(b.Context(), testbedName, logrus.New())
	require.NoError(b, err)
	requireSuccess(b, newTestbedCommand(b, "heddle", "bench", "generate", "grep", "/in", "--size", "1MiB"))
	return testCluster{Testbed: bed}
}

// submitConcurrently submits jobCount jobs from concurrentClientCount closed-loop clients, and returns each job's ID and submission latency.
func (tc testCluster) submitConcurrently(b *testing.B, jobCount int) (ids []uint64, latenciesMS []float64, err error) {
	ids, latenciesMS = make([]uint64, jobCount), make([]float64, jobCount)
	batch := rand.Text()
	var group errgroup.Group
	for clientIndex := range concurrentClientCount {
		client, err := tc.NewQueueClient()
		require.NoError(b, err)
		group.Go(func() error {
			for i := clientIndex; i < jobCount; i += concurrentClientCount {
				name, startTime := fmt.Sprint("/out/", batch, i), time.Now()
				j, err := client.SubmitJob(b.Context(), job.Spec{IdempotencyKey: name, User: "root", Inputs: []string{"/in"}, Output: name, Streaming: &job.Streaming{Mapper: "cat"}}, nil)
				if latenciesMS[i], ids[i] = time.Since(startTime).Seconds()*1000, j.ID; err != nil {
					return err
				}
			}
			return nil
		})
	}
	return ids, latenciesMS, group.Wait()
}

// BenchmarkAccept submits 10,000 jobs while the queue starts the first of them. Use -benchtime 2x: the second batch is submitted to a busy cluster.
func BenchmarkAccept(b *testing.B) {
	const jobCount = 10_000
	tc, submittedCount := startQueueCluster(b), 0
	for b.Loop() {
		startTime := time.Now()
		ids, latenciesMS, err := tc.submitConcurrently(b, jobCount)
		require.NoError(b, err)
		elapsed := time.Since(startTime)
		slices.Sort(ids)
		for i, id := range ids {
			require.EqualValues(b, submittedCount+i+1, id, "job IDs must be unique and consecutive")
		}
		submittedCount += jobCount
		slices.Sort(latenciesMS)
		b.Logf("median %.1f ms, p99 %.1f ms, max %.1f ms, total %v", latenciesMS[jobCount/2], latenciesMS[jobCount*99/100], latenciesMS[jobCount-1], elapsed)
		applications, err := tc.NewYARNClient("a").ListAppStatuses(b.Context())
		require.NoError(b, err)
		b.Logf("%d applications submitted to YARN", len(applications))
	}
}
