package storage

import (
	"context"
	"fmt"
	"sync"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"heddle/bench/storage/cosbench"
)

// Status values of a stage or run, as defined by COSBench.
const (
	Completed  = "completed"
	Failed     = "failed"
	Terminated = "terminated"
	Cancelled  = "cancelled" //nolint:misspell // COSBench's spelling.
	running    = "running"
)

// StageResult holds the final status and metrics of a stage.
type StageResult struct {
	Name    string    `json:"name"`
	Status  string    `json:"status"`
	Reason  string    `json:"reason,omitempty"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended"`
	Rows    []Row     `json:"operations"`
}

type stage struct {
	name         string
	works        []*work
	closureDelay time.Duration
}

// runWorks runs the stage's works concurrently. It returns an error only if later stages must be skipped.
func (s *stage) runWorks(ctx context.Context, out *resultWriter, readHistogram *hdr.Histogram) (StageResult, error) {
	result := StageResult{Name: s.name, Status: Completed, Started: time.Now(), Rows: []Row{}}
	stageCtx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	for _, w := range s.works {
		defer w.stopDrivers()
		if err := w.startDrivers(stageCtx); err != nil {
			result.Status, result.Reason, result.Ended = getAbortStatus(ctx), err.Error(), time.Now()
			return result, err
		}
	}
	var works sync.WaitGroup
	for _, w := range s.works {
		w.abort = abort
		w.startMeters(s.name)
		done := w.startAsync(stageCtx)
		works.Go(func() { w.reportProgress(done, out) })
	}
	works.Wait()
	result.Ended = time.Now()
	for _, w := range s.works {
		rows := w.finalizeRows(readHistogram)
		if reason := w.diagnoseFailure(rows); reason != "" {
			result.Status, result.Reason = Failed, reason
		}
		result.Rows = append(result.Rows, rows...)
	}
	err := context.Cause(stageCtx)
	if err != nil {
		result.Status, result.Reason = getAbortStatus(ctx), err.Error()
	}
	return result, err
}

func getAbortStatus(ctx context.Context) string {
	if ctx.Err() != nil {
		return Cancelled
	}
	return Terminated
}

func (w *work) startMeters(stage string) {
	addMeter := func(op *operation, name string) *meter {
		row := Row{Stage: stage, Work: w.Name, Name: name, Type: op.Type}
		m := &meter{row: row, cumulative: newAccumulator(), recent: newAccumulator(), lastSnapshotAt: time.Now()}
		w.meters = append(w.meters, m)
		return m
	}
	for _, op := range w.operations {
		if op.WithContainers {
			w.containerMeter = addMeter(op, op.Name+"-container")
		}
		switch {
		case w.IsNormal():
			op.meter = addMeter(op, op.Name)
		case op.Objects.Len() == 0:
		case op.IsBulkWrite():
			op.meter = addMeter(op, op.Name+"-write")
		default:
			op.meter = addMeter(op, op.Name+"-delete")
		}
	}
}

func (w *work) reportProgress(done <-chan struct{}, out *resultWriter) {
	ticker := time.NewTicker(w.Interval)
	defer ticker.Stop()
	for last := false; !last; {
		select {
		case <-done:
			last = true
		case <-ticker.C:
		}
		for _, m := range w.meters {
			row := m.takeSnapshot()
			if last && row.Count+row.Failed == 0 {
				continue
			}
			if err := out.appendSnapshot(row); err != nil {
				w.abort(err)
			}
			if !last {
				w.options.Log.Infof("%s %s: %.1f/s, p95 %.1f ms, %d failed", row.Stage, row.Name, row.computeRate(row.Count), row.P95, row.Failed)
			}
		}
	}
}

// finalizeRows returns the work's rows, merges its read latencies into readHistogram, and frees its accumulators.
func (w *work) finalizeRows(readHistogram *hdr.Histogram) (rows []Row) {
	elapsed := computeWindowDuration(w.meters)
	if w.rate > 0 && w.TotalOps == 0 && w.TotalBytes == 0 {
		// In an open loop, idle time before the first request and after the last counts toward the measured duration.
		elapsed = max(elapsed, min(w.Runtime, time.Since(w.started)-w.RampUp))
	}
	for _, m := range w.meters {
		row := m.cumulative.fillRow(m.row, elapsed)
		if encoded, err := m.cumulative.succeeded.Encode(hdr.V2CompressedEncodingCookieBase); err != nil {
			w.options.Log.WithError(err).Warnf("%s %s: cannot encode the latency histogram", row.Stage, row.Name)
		} else if row.Count > 0 {
			row.Histogram = string(encoded)
		}
		if row.Type == cosbench.Read {
			readHistogram.Merge(m.cumulative.succeeded)
		}
		if row.Unchecked > 0 {
			w.options.Log.Warnf("%s %s: %d objects were not verified: no checksum trailer", row.Stage, row.Name, row.Unchecked)
		}
		rows = append(rows, row)
		m.cumulative, m.recent = nil, nil
	}
	return rows
}

// diagnoseFailure returns the failure reason, or "" on success. A checksum mismatch fails the work regardless of FailureLimit.
func (w *work) diagnoseFailure(rows []Row) string {
	var failedCount, requestCount int64
	for _, row := range rows {
		if corruptCount := row.Failures[WrongChecksum]; corruptCount > 0 {
			return fmt.Sprintf("%d reads had a wrong checksum", corruptCount)
		}
		failedCount, requestCount = failedCount+row.Failed, requestCount+row.Failed+row.Count
	}
	switch {
	case float64(failedCount) > w.FailureLimit*float64(requestCount):
		return fmt.Sprintf("%d of %d requests failed, and work %q allows %g%%", failedCount, requestCount, w.Name, w.FailureLimit*100)
	case requestCount == 0 && w.IsNormal():
		return fmt.Sprintf("work %q started no request in its runtime", w.Name)
	}
	return ""
}
