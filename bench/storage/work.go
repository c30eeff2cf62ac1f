package storage

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"heddle/bench/storage/cosbench"
	"heddle/bench/storage/rate"
	"heddle/internal/swift"
	"heddle/internal/wait"
)

const (
	// maxInFlight bounds an open loop's memory and sockets. Time spent blocked on this limit counts as latency.
	maxInFlight = 2000
	// maxZeroByteRequests consecutive requests that transfer no bytes abort a work whose only limit is TotalBytes.
	maxZeroByteRequests = 1000
)

type work struct {
	cosbench.Work
	options    *Options
	seed       uint64
	operations []*operation
	// containerMeter measures the container requests of a bulk operation.
	containerMeter *meter
	meters         []*meter
	// rate is this work's portion of Options.Rate. Zero selects a closed loop.
	rate          float64
	started       time.Time
	zeroByteCount atomic.Int64
	// drivers, if any, run the work remotely. Each runs shard shardIndex of shardCount.
	drivers                []*driver
	shardIndex, shardCount int
	// abort cancels the stage's context.
	abort context.CancelCauseFunc
}

func newWork(spec cosbench.Work, client *swift.Client, options *Options, random *rand.Rand) (*work, error) {
	w := &work{Work: spec, options: options, seed: random.Uint64(), shardCount: 1}
	for _, op := range spec.Operations {
		prepared, err := newOperation(op, client, w.Workers, random)
		if err != nil {
			return nil, err
		}
		w.operations = append(w.operations, prepared)
	}
	return w, nil
}

func (w *work) startAsync(ctx context.Context) <-chan struct{} {
	w.started = time.Now()
	done := make(chan struct{})
	go func() {
		defer close(done)
		switch {
		case len(w.drivers) > 0:
			w.runOnDrivers()
		case !w.IsNormal():
			w.runBulkOperation(ctx)
		case w.rate > 0:
			w.runOpenLoop(ctx)
		default:
			w.runClosedLoop(ctx)
		}
	}()
	return done
}

func (w *work) runWorkers(callback func(worker int)) {
	var workers sync.WaitGroup
	for worker := w.shardIndex; worker < w.Workers; worker += w.shardCount {
		workers.Go(func() { callback(worker) })
	}
	workers.Wait()
}

func (w *work) sampleOperation(random *rand.Rand) *operation {
	sample, operations := random.IntN(100), w.operations
	for ; sample >= operations[0].Ratio; operations = operations[1:] {
		sample -= operations[0].Ratio
	}
	return operations[0]
}

func (w *work) isPastEnd(offset time.Duration) bool {
	return w.Runtime > 0 && offset >= w.RampUp+w.Runtime+w.RampDown
}

// isInMeasurementWindow tests the scheduled offset, not the completion time, so that a stall at the end of Runtime is measured.
func (w *work) isInMeasurementWindow(offset time.Duration) bool {
	return w.Runtime == 0 || (offset >= w.RampUp && offset < w.RampUp+w.Runtime)
}

// divideLimit returns total / shardCount. A total of 0 means unlimited and returns math.MaxInt64.
func divideLimit(total int64, shardCount int) int64 {
	if total == 0 {
		return math.MaxInt64
	}
	return total / int64(shardCount)
}

// runClosedLoop matches COSBench: each worker sends a request when its previous request completes.
func (w *work) runClosedLoop(ctx context.Context) {
	w.runWorkers(func(worker int) {
		random := rand.New(rand.NewPCG(w.seed, uint64(worker)))
		requests, bytes := divideLimit(w.TotalOps, w.Workers), divideLimit(w.TotalBytes, w.Workers)
		for scheduledAt := time.Now(); requests > 0 && bytes > 0 && !w.isPastEnd(scheduledAt.Sub(w.started)) && ctx.Err() == nil; scheduledAt = time.Now() {
			op := w.sampleOperation(random)
			result := op.sendRequest(ctx, op.sampleTarget(worker, random))
			if w.isInMeasurementWindow(scheduledAt.Sub(w.started)) {
				requests, bytes = requests-1, bytes-w.recordResult(ctx, op.meter, scheduledAt, result)
			}
		}
	})
}

// runOpenLoop sends each request at its scheduled time, regardless of requests in flight.
func (w *work) runOpenLoop(ctx context.Context) {
	steps := rate.NewConstantSchedule(w.rate)
	if w.options.Series != nil {
		steps = rate.ScaleSeries(w.options.Series, w.rate, w.RampUp, w.Runtime)
	}
	var arrivals *rand.Rand
	if w.options.Poisson {
		arrivals = rand.New(rand.NewPCG(w.seed, 1))
	}
	var senders errgroup.Group
	senders.SetLimit(maxInFlight)
	defer senders.Wait() //nolint:errcheck // The meters record failures.
	var transferredBytes atomic.Int64
	random, requests, requestIndex := rand.New(rand.NewPCG(w.seed, 0)), divideLimit(w.TotalOps, 1), -1
	for offset := range rate.GenerateArrivals(steps, arrivals) {
		if w.isPastEnd(offset) {
			break
		}
		if requests == 0 {
			return
		}
		scheduledAt, measured := w.started.Add(offset), w.isInMeasurementWindow(offset)
		requestIndex++
		if measured {
			requests--
		}
		// Each shard samples all requests but sends only its own, so that the combined load equals that of a single process.
		op := w.sampleOperation(random)
		t := op.sampleTarget(requestIndex%w.Workers, random)
		if requestIndex%w.shardCount != w.shardIndex {
			continue
		}
		if wait.Sleep(ctx, time.Until(scheduledAt)) != nil || transferredBytes.Load() >= divideLimit(w.TotalBytes, w.shardCount) {
			return
		}
		senders.Go(func() error {
			result := requestResult{err: NotSent}
			if time.Since(scheduledAt) < w.Storage.Timeout {
				result = op.sendRequest(ctx, t)
			}
			if measured {
				transferredBytes.Add(w.recordResult(ctx, op.meter, scheduledAt, result))
			}
			return nil
		})
	}
	// Wait for the full duration, since a series may end with a rate of zero.
	_ = wait.Sleep(ctx, time.Until(w.started.Add(w.RampUp+w.Runtime+w.RampDown))) // runWorks reports cancellation.
}

// recordResult records a completed request in m and returns the number of bytes transferred.
func (w *work) recordResult(ctx context.Context, m *meter, scheduledAt time.Time, result requestResult) int64 {
	if result.err != nil {
		if ctx.Err() != nil {
			return 0
		}
		result.bytes = 0
		if errors.Is(result.err, swift.InvalidCredentials) {
			w.abort(result.err)
		}
	}
	if m.recordRequest(scheduledAt, time.Now(), result) {
		w.options.Log.Warnf("%s: first failure with this cause: %v", m.row.Name, result.err)
	}
	if w.TotalBytes > 0 && w.TotalOps == 0 && w.Runtime == 0 {
		if result.bytes > 0 {
			w.zeroByteCount.Store(0)
		} else if w.zeroByteCount.Add(1) == maxZeroByteRequests {
			w.abort(fmt.Errorf("line %d: %d consecutive requests transferred 0 bytes, so totalBytes is unreachable", w.Line, maxZeroByteRequests))
		}
	}
	return result.bytes
}
