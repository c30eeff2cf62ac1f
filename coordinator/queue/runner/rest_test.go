package runner

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/internal/job"
)

func TestOnlyFetchFailuresAreRetriedUpToMaxAttempts(t *testing.T) {
	fetchErr := errors.New("java.io.IOException: Exceeded MAX_FAILED_UNIQUE_FETCHES; bailing-out")
	r := restRunner{Execution{Job: &job.Job{CompletedStepCount: 1, Applications: []job.Application{{Step: 0}, {Step: 1}, {Step: 1}}}}}
	require.True(t, r.shouldRetryFetchFailure(fetchErr))
	for _, other := range []error{nil, errors.New("subprocess failed with code 1"), errors.Join(fetchErr, ErrKilled)} {
		require.False(t, r.shouldRetryFetchFailure(other))
	}
	r.Applications = append(r.Applications, job.Application{Step: 1})
	require.False(t, r.shouldRetryFetchFailure(fetchErr))
	r.Applications[1].Offloaded = true
	require.True(t, r.shouldRetryFetchFailure(fetchErr), "an evicted application must not count as a failed attempt")
}

func TestStagingPermitExpiresAfterTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		permits, start := make(stagingSemaphore, 1), time.Now()
		releaseExpired, err := permits.acquirePermit(t.Context())
		require.NoError(t, err)
		release, err := permits.acquirePermit(t.Context())
		require.NoError(t, err)
		require.Equal(t, stagingPermitTimeout, time.Since(start))

		releaseExpired()
		require.Len(t, permits, 1, "releasing an expired permit must be a no-op")
		canceledCtx, cancel := context.WithCancelCause(t.Context())
		cancel(ErrKilled)
		_, err = permits.acquirePermit(canceledCtx)
		require.ErrorIs(t, err, ErrKilled)
		release()
		require.Empty(t, permits)
	})
}
