package trace

import (
	"errors"
	"io"
	"time"

	"github.com/dustin/go-humanize"

	"heddle/internal/table"
)

// Summary holds the totals of a trace.
type Summary struct {
	Kind         string `json:"kind"`
	Jobs         int64  `json:"jobs"`
	InputBytes   int64  `json:"input_bytes"`
	ShuffleBytes int64  `json:"shuffle_bytes"`
	OutputBytes  int64  `json:"output_bytes"`
	// SpanSeconds is the time between the earliest and the latest submission.
	SpanSeconds float64 `json:"span_seconds"`
}

// SummarizeTrace reads the trace at path and returns its totals.
func SummarizeTrace(path string) (Summary, error) {
	var s Summary
	var first, last time.Duration
	kind, err := Read(path, func(job Job) error {
		if s.Jobs++; s.Jobs == 1 {
			first = job.SubmitTime
		}
		first, last = min(first, job.SubmitTime), max(last, job.SubmitTime)
		return errors.Join(addChecked(&s.InputBytes, job.InputBytes), addChecked(&s.ShuffleBytes, job.ShuffleBytes), addChecked(&s.OutputBytes, job.OutputBytes))
	})
	if err != nil {
		return Summary{}, err
	}
	s.Kind, s.SpanSeconds = kind, (last - first).Seconds()
	return s, nil
}

// Print writes the summary as a table.
func (s Summary) Print(w io.Writer) error {
	formatSize := func(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
	t := table.New("kind", "jobs", "input", "shuffle", "output", "span")
	span := time.Duration(s.SpanSeconds) * time.Second
	t.AddRow(s.Kind, s.Jobs, formatSize(s.InputBytes), formatSize(s.ShuffleBytes), formatSize(s.OutputBytes), span)
	return table.PrintTables(w, t)
}
