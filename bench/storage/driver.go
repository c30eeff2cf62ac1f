package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
	json "github.com/go-json-experiment/json/v1"
	"github.com/sirupsen/logrus"

	"heddle/bench/storage/cosbench"
	"heddle/internal/swift"
)

// DriverFlag makes "heddle bench storage" call RunDriver.
const DriverFlag = "driver"

// reportsPerInterval bounds the delay between a request's completion and its timeline row.
const reportsPerInterval = 25

// driverRequest assigns shard Part of Parts of a work to a driver. Its field names are the JSON keys.
type driverRequest struct {
	Work        cosbench.Work
	Options     Options
	Seed        uint64
	Rate        float64
	Part, Parts int
	// The JSON encoding of Work masks or omits these credentials.
	AuthURL, StorageURL, Key, ApplicationSecret, Token string
	AuthVersion                                        int
}

// driverReport has one batch per operation. The first report has no batches and signals that the driver is ready.
type driverReport struct {
	Batches []metricsBatch
	Done    bool
	Error   string
}

// metricsBatch aggregates the requests since the last report. From and To are offsets from the work's start, so clocks need no synchronization.
type metricsBatch struct {
	Succeeded, All   []byte
	Bytes, Unchecked int64
	Total, Transfer  float64
	Failures         map[swift.Cause]int64
	From, To         time.Duration
}

func (w *work) buildDriverRequest(shardIndex, shardCount int) driverRequest {
	c := w.Storage.Credentials
	return driverRequest{
		w.Work, *w.options, w.seed, w.rate, shardIndex, shardCount,
		string(c.AuthURL), string(c.StorageURL), string(c.Key), string(c.ApplicationSecret), string(c.Token), c.Version,
	}
}

// RunDriver runs one shard of a work for a remote heddle process. It reads a driverRequest from in and writes
// driverReports to out. It stops at EOF on in.
func RunDriver(ctx context.Context, in io.Reader, out io.Writer, version string, log logrus.FieldLogger) error {
	requests, reports := json.NewDecoder(in), json.NewEncoder(out)
	var o driverRequest
	if err := requests.Decode(&o); err != nil {
		return fmt.Errorf("decoding the driver request: %w", err)
	}
	if o.Options.Version != version {
		return reports.Encode(driverReport{Error: fmt.Sprintf("remote heddle version is %s, expected %s", version, o.Options.Version)})
	}
	c := &o.Work.Storage.Credentials
	c.AuthURL, c.StorageURL, c.Version = swift.Address(o.AuthURL), swift.Address(o.StorageURL), o.AuthVersion
	c.Key, c.ApplicationSecret, c.Token = swift.Secret(o.Key), swift.Secret(o.ApplicationSecret), swift.Secret(o.Token)
	o.Options.Log = log
	p := &executionPlan{options: &o.Options, clients: map[endpoint]*swift.Client{}}
	defer p.closeClients()
	w, err := p.newWork(ctx, o.Work, rand.New(rand.NewPCG(o.Seed, 0)))
	if err != nil {
		return reports.Encode(driverReport{Error: err.Error()})
	}
	w.seed, w.rate, w.shardIndex, w.shardCount = o.Seed, o.Rate, o.Part, o.Parts
	if err := errors.Join(reports.Encode(driverReport{}), requests.Decode(new(string))); err != nil {
		return fmt.Errorf("waiting for the start signal: %w", err)
	}
	ctx, w.abort = context.WithCancelCause(ctx)
	go func() {
		w.abort(fmt.Errorf("controlling process closed the driver's input: %w", requests.Decode(new(string))))
	}()
	return w.runAndReport(ctx, reports)
}

func (w *work) runAndReport(ctx context.Context, reports *json.Encoder) error {
	w.startMeters("")
	done, ticker := w.startAsync(ctx), time.NewTicker(min(w.Interval/reportsPerInterval, time.Second))
	defer ticker.Stop()
	for {
		var r driverReport
		select {
		case <-done:
			r.Done = true
			if ctx.Err() != nil {
				r.Error = context.Cause(ctx).Error()
			}
		case <-ticker.C:
		}
		for _, m := range w.meters {
			b, err := m.flushBatch(w.started)
			if err != nil {
				return err
			}
			r.Batches = append(r.Batches, b)
		}
		if err := reports.Encode(r); err != nil || r.Done {
			return err
		}
	}
}

func (m *meter) flushBatch(started time.Time) (b metricsBatch, err error) {
	m.mutex.Lock()
	t, from, to := m.recent, m.windowStart, m.windowEnd
	m.recent = newAccumulator()
	m.mutex.Unlock()
	if t.all.TotalCount() == 0 {
		return b, nil
	}
	b = metricsBatch{nil, nil, t.bytes, t.uncheckedCount, t.totalMillis, t.transferMillis, t.failures, from.Sub(started), to.Sub(started)}
	if b.Succeeded, err = t.succeeded.Encode(hdr.V2CompressedEncodingCookieBase); err == nil {
		b.All, err = t.all.Encode(hdr.V2CompressedEncodingCookieBase)
	}
	return b, err
}
