package wait

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"
)

var (
	errNotReady = errors.New("not ready")
	errShutdown = errors.New("shutdown")
)

// newCanceledAfter returns a context that is canceled with errShutdown after delay.
func newCanceledAfter(t *testing.T, delay time.Duration) context.Context {
	ctx, cancel := context.WithCancelCause(t.Context())
	timer := time.AfterFunc(delay, func() { cancel(errShutdown) })
	t.Cleanup(func() { timer.Stop() })
	return ctx
}

func TestUntil(t *testing.T) {
	const timeout, interval = time.Hour, 7 * time.Minute
	for name, c := range map[string]struct {
		attempt         func(ctx context.Context, attemptIndex int) error
		cancelDelay     time.Duration
		expectedError   string
		expectedElapsed time.Duration
	}{
		"first attempt has no delay": {func(context.Context, int) error { return nil }, 2 * timeout, "", 0},
		"retries at a constant interval": {func(_ context.Context, i int) error {
			return []error{errNotReady, errNotReady, errNotReady, nil}[i]
		}, 2 * timeout, "", 3 * interval},
		"permanent error is not retried": {func(_ context.Context, i int) error {
			return []error{errShutdown, MarkPermanent(errNotReady)}[i]
		}, 2 * timeout, "not ready", interval},
		"permanent nil is a success": {func(context.Context, int) error { return MarkPermanent(nil) }, 2 * timeout, "", 0},
		"timeout returns the last error": {func(_ context.Context, i int) error {
			return fmt.Errorf("attempt %d", i)
		}, 2 * timeout, "timed out after 1h0m0s: attempt 8", timeout},
		"interrupted attempt keeps the previous error": {func(ctx context.Context, i int) error {
			if i == 0 {
				return errNotReady
			}
			return Sleep(ctx, 2*timeout)
		}, 2 * timeout, "timed out after 1h0m0s: not ready", timeout},
		"permanent error takes precedence over the timeout": {func(ctx context.Context, _ int) error {
			<-ctx.Done()
			return MarkPermanent(errNotReady)
		}, 2 * timeout, "not ready", timeout},
		"cancellation returns its cause": {func(context.Context, int) error { return errNotReady }, time.Minute, "shutdown", time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				started, attemptIndex := time.Now(), -1
				err := Until(newCanceledAfter(t, c.cancelDelay), timeout, interval, func(ctx context.Context) error {
					attemptIndex++
					return c.attempt(ctx, attemptIndex)
				})
				if c.expectedError == "" {
					require.NoError(t, err)
				} else {
					require.EqualError(t, err, c.expectedError)
				}
				require.Equal(t, c.expectedElapsed, time.Since(started))
			})
		})
	}
}

func TestUntilWrapsLastErrorAndUnwrapsPermanentError(t *testing.T) {
	require.ErrorIs(t, Until(t.Context(), 0, time.Second, func(context.Context) error { return errNotReady }), errNotReady)
	require.Same(t, errNotReady, Until(t.Context(), time.Second, time.Second, func(context.Context) error { return MarkPermanent(errNotReady) }))
}

func TestSleepReturnsCancellationCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started, ctx := time.Now(), newCanceledAfter(t, time.Minute)
		require.NoError(t, Sleep(ctx, time.Second))
		require.ErrorIs(t, Sleep(ctx, time.Hour), errShutdown)
		require.Equal(t, time.Minute, time.Since(started))
	})
}

func TestRunPeriodicallyCallsAtStartAndOnEachTickAndTrigger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started, ctx, trigger := time.Now(), newCanceledAfter(t, 25*time.Second), make(chan struct{})
		time.AfterFunc(13*time.Second, func() { trigger <- struct{}{} })
		var callSeconds []float64
		RunPeriodicallyWithTrigger(ctx, 10*time.Second, trigger, func() { callSeconds = append(callSeconds, time.Since(started).Seconds()) })
		require.Equal(t, []float64{0, 10, 13, 20}, callSeconds)
		RunPeriodically(ctx, time.Second, func() { t.Error("callback was called after cancellation") })
	})
}

func TestFailureLoggerLogsFirstOfConsecutiveErrors(t *testing.T) {
	log, hook := logtest.NewNullLogger()
	var failures FailureLogger
	for i, err := range []error{nil, errNotReady, errShutdown, nil, errNotReady} {
		failures.LogFirstError(log, err, "polling failed")
		require.Len(t, hook.AllEntries(), []int{0, 1, 1, 1, 2}[i])
	}
}
