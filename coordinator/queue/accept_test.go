package queue

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"heddle/internal/job"
)

func TestBatchAdmissionMatchesSequentialAdmission(t *testing.T) {
	r := newFixture(t, 0)
	var batch []*submissionRequest
	for _, keyAndOutput := range [][2]string{{"k", "/one"}, {"k", "/one"}, {"k", "/two"}, {"", "/one"}, {"", "/two"}} {
		batch = append(batch, &submissionRequest{job: job.Job{Spec: job.Spec{Cluster: "a", IdempotencyKey: keyAndOutput[0], Output: keyAndOutput[1]}, State: job.Queued}})
	}
	r.queue.admitBatch(batch)
	for i, id := range map[int]uint64{0: 1, 1: 1, 4: 2} {
		require.NoError(t, batch[i].err)
		require.Equal(t, id, batch[i].job.ID)
	}
	require.ErrorContains(t, batch[2].err, `key "k" is already used by job 1`)
	require.ErrorContains(t, batch[3].err, "job 1 is already writing to /one")
}

func TestConcurrentDuplicateSubmissionsAreDeduplicated(t *testing.T) {
	const jobCount = 40
	r := newFixture(t, 0)
	var clients sync.WaitGroup
	for i := range 2 * jobCount {
		clients.Go(func() {
			j, err := r.SubmitJob(t.Context(), job.Spec{IdempotencyKey: fmt.Sprint(i / 2), User: "ada", Hive: &job.Hive{Script: "select 1"}}, nil)
			assert.NoError(t, err)
			summaries, err := r.ListJobs(t.Context(), 0)
			if assert.NoError(t, err) && assert.GreaterOrEqual(t, uint64(len(summaries)), max(j.ID, 1)) {
				assert.EqualValues(t, 1, summaries[0].ID)
			}
		})
	}
	clients.Wait()
	summaries, err := r.ListJobs(t.Context(), 0)
	require.NoError(t, err)
	require.Len(t, summaries, jobCount)
}
