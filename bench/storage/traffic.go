package storage

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"heddle/bench/record"
	"heddle/bench/storage/cosbench"
	"heddle/internal/swift"
	"heddle/internal/wait"
)

//go:embed traffic.xml
var trafficXML []byte

// Traffic generates user requests on the Swift cluster that also runs an experiment's jobs.
type Traffic struct {
	client   *swift.Client
	userWork cosbench.Work
	log      logrus.FieldLogger
}

// PrepareTraffic uploads the objects that the generated requests read.
func PrepareTraffic(ctx context.Context, client *swift.Client, log logrus.FieldLogger) (*Traffic, error) {
	workload, err := cosbench.Parse("traffic.xml", trafficXML)
	if err != nil {
		return nil, err
	}
	t := &Traffic{client, workload.Stages[1].Works[0], log}
	var all stage
	for _, spec := range workload.Stages {
		w, err := t.newWork(spec.Works[0], 1, nil)
		if err != nil {
			return nil, err
		}
		all.works = append(all.works, w)
	}
	if err = checkOverwrites(ctx, &all); err == nil {
		_, err = t.measureThroughput(ctx, workload.Stages[0].Works[0])
	}
	return t, err
}

func (t *Traffic) buildUserWork(readPercent int) cosbench.Work {
	userWork := t.userWork
	read, write := userWork.Operations[0], userWork.Operations[1]
	read.Ratio, write.Ratio = readPercent, 100-readPercent
	userWork.Operations = []cosbench.Operation{read, write}
	return userWork
}

func (t *Traffic) newWork(spec cosbench.Work, seed uint64, abort context.CancelCauseFunc) (*work, error) {
	w, err := newWork(spec, t.client, &Options{Poisson: true, Log: t.log}, rand.New(rand.NewPCG(seed, 0)))
	if err == nil {
		w.abort = abort
		w.startMeters("traffic")
	}
	return w, err
}

// measureThroughput runs spec with no rate limit and returns its requests per second.
func (t *Traffic) measureThroughput(ctx context.Context, spec cosbench.Work) (rate float64, err error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	w, err := t.newWork(spec, 1, abort)
	if err != nil {
		return 0, err
	}
	<-w.startAsync(ctx)
	for _, row := range w.finalizeRows(newHistogram()) {
		rate += row.computeRate(row.Count)
		if row.Failed > 0 {
			err = fmt.Errorf("%d Swift requests failed in operation %s: %v", row.Failed, row.Name, row.Failures)
		}
	}
	return rate, errors.Join(err, context.Cause(ctx))
}

// MeasureCapacity returns Swift's maximum requests per second when readPercent percent of the requests are reads.
func (t *Traffic) MeasureCapacity(ctx context.Context, readPercent int) (float64, error) {
	return t.measureThroughput(ctx, t.buildUserWork(readPercent))
}

// GenerateLoad sends requests in an open loop until stop is closed. getLoad returns the rate and read percentage
// for each second. The requests are deterministic for a given seed.
func (t *Traffic) GenerateLoad(ctx context.Context, stop <-chan struct{}, seed uint64, getLoad func(second int) (rate float64, readPercent int)) ([]record.StorageSecond, error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	var seconds []*record.StorageSecond
	var inFlight sync.WaitGroup
	for started, stopped := time.Now(), false; !stopped && ctx.Err() == nil; {
		rate, readPercent := getLoad(len(seconds))
		userWork, second := t.buildUserWork(readPercent), &record.StorageSecond{Rate: rate}
		userWork.Runtime = time.Second
		w, err := t.newWork(userWork, seed<<32+uint64(len(seconds)), abort)
		if err != nil {
			abort(err)
			break
		}
		w.rate, seconds = rate, append(seconds, second)
		done := w.startAsync(ctx)
		inFlight.Go(func() {
			<-done
			w.recordSecond(second)
		})
		_ = wait.Sleep(ctx, time.Until(started.Add(time.Duration(len(seconds))*time.Second))) // The loop condition checks ctx.Err.
		select {
		case <-stop:
			stopped = true
		default:
		}
	}
	inFlight.Wait()
	results := make([]record.StorageSecond, len(seconds))
	for i, second := range seconds {
		results[i] = *second
	}
	return results, context.Cause(ctx)
}

func (w *work) recordSecond(second *record.StorageSecond) {
	for _, m := range w.meters {
		all, succeeded := m.cumulative.all, m.cumulative.succeeded
		second.Requests, second.Failed = second.Requests+all.TotalCount(), second.Failed+all.TotalCount()-succeeded.TotalCount()
		for _, bar := range succeeded.Distribution() {
			for i := int64(0); i < bar.Count && m.row.Type == cosbench.Read; i++ {
				second.GetMillis = append(second.GetMillis, float64(bar.To)/1000)
			}
		}
	}
}
