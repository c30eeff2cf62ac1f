package storage

import (
	"bytes"
	"io"
	"os"

	"github.com/dustin/go-humanize"

	"heddle/bench/storage/cosbench"
	"heddle/bench/storage/rate"
	"heddle/internal/table"
	"heddle/internal/textfile"
)

const sniffBytes = 16 << 10

// Inspection summarizes a COSBench file or a rate series.
type Inspection struct {
	Kind string `json:"kind"`
	*cosbench.Stats
	Points   int      `json:"points,omitempty"`
	Warnings []string `json:"-"`
}

// InspectFile summarizes the COSBench file or rate series at path. It returns nil, nil for any other format.
func InspectFile(path string) (*Inspection, error) {
	// A pipe cannot be read twice.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	head, err := textfile.ReadPrefix(path, sniffBytes)
	switch {
	case err != nil:
		return nil, err
	case bytes.HasPrefix(bytes.TrimSpace(head), []byte("<")):
		workload, err := cosbench.Load(path)
		if err != nil {
			return nil, err
		}
		return &Inspection{Kind: "cosbench", Stats: new(workload.ComputeStats()), Warnings: workload.Warnings}, nil
	case rate.IsSeries(string(head)):
		series, err := rate.Load(path)
		if err != nil {
			return nil, err
		}
		return &Inspection{Kind: "rate-series", Points: len(series.Points), Warnings: series.Warnings}, nil
	}
	return nil, nil
}

// Print writes the inspection as a table.
func (i *Inspection) Print(w io.Writer) error {
	if i.Stats == nil {
		series := table.New("kind", "points")
		series.AddRow(i.Kind, i.Points)
		return table.PrintTables(w, series)
	}
	workload := table.New("kind", "stages", "works", "most workers", "objects prepared", "size prepared")
	workload.AddRow(i.Kind, i.Stages, i.Works, i.MaxWorkers, humanize.Commaf(i.PrepareObjects), humanize.SIWithDigits(i.PrepareBytes, 1, "B"))
	return table.PrintTables(w, workload)
}
