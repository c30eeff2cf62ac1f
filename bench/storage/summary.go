package storage

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
	"github.com/dustin/go-humanize"

	"heddle/bench/storage/cosbench"
	"heddle/internal/table"
)

// Summary holds the results of a run.
type Summary struct {
	Format     int    `json:"format"`
	Experiment string `json:"experiment"`
	Repeats    int    `json:"repeats"`
	Status     string `json:"status"`
	// Arms holds the aggregate metrics of the normal works, under the same JSON key as in an experiment summary.
	Arms   map[string]map[string]float64 `json:"arms"`
	Stages []StageResult                 `json:"stages"`

	requestCount, failedCount int64
}

func (s *Summary) addStage(stage StageResult, readHistogram *hdr.Histogram) {
	s.Stages = append(s.Stages, stage)
	for _, row := range stage.Rows {
		if !(cosbench.Operation{Type: row.Type}).IsBulk() {
			s.requestCount, s.failedCount = s.requestCount+row.Count+row.Failed, s.failedCount+row.Failed
		}
	}
	metrics := map[string]float64{}
	if readHistogram.TotalCount() > 0 {
		metrics["storage_get_p95_ms"] = getPercentileMillis(readHistogram, 95)
	}
	if s.requestCount > 0 {
		metrics["storage_error_fraction"] = float64(s.failedCount) / float64(s.requestCount)
	}
	s.Arms = map[string]map[string]float64{"storage": metrics}
}

func (s *Summary) joinStageErrors() (err error) {
	for _, stage := range s.Stages {
		if stage.Status == Failed {
			err = errors.Join(err, fmt.Errorf("stage %s failed: %s", stage.Name, stage.Reason))
		}
	}
	return err
}

// Print writes the results, and then the failures, as tables.
func (s *Summary) Print(w io.Writer) error {
	results := table.New("stage", "operation", "ok", "failed", "per second", "bandwidth", "p50 ms", "p95 ms", "p99 ms", "status")
	failures := table.New("stage", "operation", "failed", "cause", "p95 ms with failures")
	for _, stage := range s.Stages {
		for _, r := range stage.Rows {
			results.AddRow(r.Stage, r.Name, r.Count, r.Failed, formatDecimal(r.computeRate(r.Count)), humanize.Bytes(uint64(r.computeRate(r.Bytes)))+"/s",
				formatMillis(r.P50), formatMillis(r.P95), formatMillis(r.P99), stage.Status)
			for _, cause := range slices.Sorted(maps.Keys(r.Failures)) {
				failures.AddRow(r.Stage, r.Name, r.Failures[cause], cause, formatMillis(r.P95WithFailures))
			}
		}
	}
	return table.PrintTables(w, results, failures)
}
