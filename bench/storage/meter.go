package storage

import (
	"maps"
	"sync"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"heddle/internal/swift"
)

// Histograms record microseconds with 1% precision.
const (
	maxLatencyMicros  = int64(24 * time.Hour / time.Microsecond)
	significantDigits = 2
)

// Row holds the metrics of one operation in one stage. As in COSBench, all fields except Failed, Failures and P95WithFailures
// cover only successful requests. Latencies are in milliseconds from the scheduled send time.
type Row struct {
	Stage    string                `json:"stage"`
	Work     string                `json:"work"`
	Name     string                `json:"operation"`
	Type     string                `json:"type"`
	Count    int64                 `json:"count"`
	Bytes    int64                 `json:"bytes"`
	Failed   int64                 `json:"failed"`
	Failures map[swift.Cause]int64 `json:"failures,omitempty"`
	// Unchecked counts hash checks of objects that had no checksum.
	Unchecked int64   `json:"unchecked,omitempty"`
	Seconds   float64 `json:"seconds"`
	Mean      float64 `json:"mean_ms,omitempty"`
	// MeanProcessing excludes the body transfer time.
	MeanProcessing  float64 `json:"mean_processing_ms,omitempty"`
	P50             float64 `json:"p50_ms,omitempty"`
	P60             float64 `json:"p60_ms,omitempty"`
	P80             float64 `json:"p80_ms,omitempty"`
	P90             float64 `json:"p90_ms,omitempty"`
	P95             float64 `json:"p95_ms,omitempty"`
	P99             float64 `json:"p99_ms,omitempty"`
	Max             float64 `json:"max_ms,omitempty"`
	P95WithFailures float64 `json:"p95_with_failures_ms,omitempty"`
	// Histogram is in HdrHistogram's compressed form, so that runs can be merged.
	Histogram string `json:"histogram_us,omitempty"`
}

func (r Row) computeRate(count int64) float64 {
	if r.Seconds == 0 {
		return 0
	}
	return float64(count) / r.Seconds
}

// accumulator aggregates request results in constant memory.
type accumulator struct {
	succeeded, all              *hdr.Histogram
	bytes, uncheckedCount       int64
	totalMillis, transferMillis float64
	failures                    map[swift.Cause]int64
}

func newHistogram() *hdr.Histogram { return hdr.New(1, maxLatencyMicros, significantDigits) }

func newAccumulator() *accumulator {
	return &accumulator{succeeded: newHistogram(), all: newHistogram(), failures: map[swift.Cause]int64{}}
}

func (t *accumulator) recordRequest(latency time.Duration, result requestResult) {
	// RecordValue cannot fail for values from 1 to maxLatencyMicros.
	micros := min(max(latency.Microseconds(), 1), maxLatencyMicros)
	_ = t.all.RecordValue(micros)
	if result.err != nil {
		t.failures[swift.ClassifyError(result.err)]++
		return
	}
	_ = t.succeeded.RecordValue(micros)
	t.bytes += result.bytes
	t.totalMillis += latency.Seconds() * 1000
	t.transferMillis += result.transfer.Seconds() * 1000
	if result.unchecked {
		t.uncheckedCount++
	}
}

func getPercentileMillis(h *hdr.Histogram, p float64) float64 {
	return float64(h.ValueAtPercentile(p)) / 1000
}

func (t *accumulator) fillRow(r Row, elapsed time.Duration) Row {
	h := t.succeeded
	r.Count, r.Bytes, r.Unchecked, r.Seconds = h.TotalCount(), t.bytes, t.uncheckedCount, elapsed.Seconds()
	r.Failed, r.Failures, r.P95WithFailures = t.all.TotalCount()-r.Count, maps.Clone(t.failures), getPercentileMillis(t.all, 95)
	if r.Count > 0 {
		r.Mean, r.MeanProcessing = t.totalMillis/float64(r.Count), (t.totalMillis-t.transferMillis)/float64(r.Count)
		r.P50, r.P60, r.P80, r.P90 = getPercentileMillis(h, 50), getPercentileMillis(h, 60), getPercentileMillis(h, 80), getPercentileMillis(h, 90)
		r.P95, r.P99, r.Max = getPercentileMillis(h, 95), getPercentileMillis(h, 99), getPercentileMillis(h, 100)
	}
	return r
}

// meter measures one operation, both for the entire stage (cumulative) and since the last snapshot (recent).
type meter struct {
	row Row

	mutex              sync.Mutex
	cumulative, recent *accumulator
	// windowStart and windowEnd bound the measured requests.
	windowStart, windowEnd, lastSnapshotAt time.Time
}

// recordRequest records result and reports whether it is the first failure with its cause.
func (m *meter) recordRequest(scheduledAt, endedAt time.Time, result requestResult) (isNewCause bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.extendWindow(scheduledAt, endedAt)
	causeCount := len(m.cumulative.failures)
	m.cumulative.recordRequest(endedAt.Sub(scheduledAt), result)
	m.recent.recordRequest(endedAt.Sub(scheduledAt), result)
	return len(m.cumulative.failures) > causeCount
}

func (m *meter) extendWindow(from, to time.Time) {
	if m.windowStart.IsZero() || from.Before(m.windowStart) {
		m.windowStart = from
	}
	if to.After(m.windowEnd) {
		m.windowEnd = to
	}
}

// takeSnapshot returns the metrics of the requests completed since the previous snapshot, and resets m.recent.
func (m *meter) takeSnapshot() Row {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	now := time.Now()
	row := m.recent.fillRow(m.row, now.Sub(m.lastSnapshotAt))
	m.recent, m.lastSnapshotAt = newAccumulator(), now
	return row
}

func computeWindowDuration(meters []*meter) time.Duration {
	var all meter
	for _, m := range meters {
		if !m.windowStart.IsZero() {
			all.extendWindow(m.windowStart, m.windowEnd)
		}
	}
	return all.windowEnd.Sub(all.windowStart)
}
