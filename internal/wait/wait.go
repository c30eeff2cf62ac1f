// Package wait provides polling with a timeout, and periodic execution.
package wait

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/sirupsen/logrus"
)

// MarkPermanent wraps err so that Until returns it without retrying.
func MarkPermanent(err error) error { return backoff.Permanent(err) }

// Until calls attempt every interval until it returns nil. After timeout, it returns attempt's last error.
func Until(ctx context.Context, timeout, interval time.Duration, attempt func(context.Context) error) error {
	timeoutCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var lastErr error
	// Retry returns the last attempt's first result even if timeoutCtx expires.
	retryable, err := backoff.Retry(timeoutCtx, func() (bool, error) {
		err := attempt(timeoutCtx)
		// Keep the previous error if the timeout interrupted this attempt, since it is more informative.
		if lastErr == nil || timeoutCtx.Err() == nil {
			lastErr = err
		}
		return err != nil && !errors.As(err, new(*backoff.PermanentError)), err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(interval)), backoff.WithMaxElapsedTime(0))
	switch {
	case !retryable:
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return fmt.Errorf("timed out after %s: %w", timeout, lastErr)
}

// Sleep blocks for d, and returns an error if ctx is canceled first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// RunPeriodically calls callback immediately and then every interval, until ctx is canceled.
func RunPeriodically(ctx context.Context, interval time.Duration, callback func()) {
	RunPeriodicallyWithTrigger(ctx, interval, nil, callback)
}

// RunPeriodicallyWithTrigger is RunPeriodically with an additional call for each value received from trigger.
func RunPeriodicallyWithTrigger(ctx context.Context, interval time.Duration, trigger <-chan struct{}, callback func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		callback()
		select {
		case <-ctx.Done():
		case <-ticker.C:
		case <-trigger:
		}
	}
}

// FailureLogger keeps a polling loop from flooding the log. Its zero value is ready to use.
type FailureLogger struct{ failing atomic.Bool }

// LogFirstError logs err as a warning, unless err is nil or the previous call also had an error.
func (f *FailureLogger) LogFirstError(log logrus.FieldLogger, err error, message string) {
	if wasFailing := f.failing.Swap(err != nil); err != nil && !wasFailing {
		log.WithError(err).Warn(message)
	}
}
