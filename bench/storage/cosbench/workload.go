// Package cosbench parses COSBench workload files.
package cosbench

import (
	"math"
	"time"

	"heddle/internal/swift"
)

// Values of Operation.Type. The last four are bulk operations, which process each item in their range once.
const (
	Read      = "read"
	Write     = "write"
	Delete    = "delete"
	List      = "list"
	FileWrite = "filewrite"
	Init      = "init"
	Prepare   = "prepare"
	Cleanup   = "cleanup"
	Dispose   = "dispose"
)

// Workload is a parsed file with inherited settings resolved. Its JSON encoding contains no secrets.
type Workload struct {
	Path     string   `json:"file"`
	Name     string   `json:"name"`
	Stages   []Stage  `json:"stages"`
	Warnings []string `json:"warnings,omitempty"`
}

// Stage is a set of concurrent Works, followed by a delay of Pause.
type Stage struct {
	Name  string        `json:"name"`
	Works []Work        `json:"works"`
	Pause time.Duration `json:"pause_ns,omitempty"`
}

// Work is a group of workers that sample the same Operations. A delay work has no Operations.
type Work struct {
	Name       string        `json:"name"`
	Line       int           `json:"line"`
	Workers    int           `json:"workers"`
	Interval   time.Duration `json:"interval_ns"`
	RampUp     time.Duration `json:"rampup_ns,omitempty"`
	Runtime    time.Duration `json:"runtime_ns,omitempty"`
	RampDown   time.Duration `json:"rampdown_ns,omitempty"`
	TotalOps   int64         `json:"total_ops,omitempty"`
	TotalBytes int64         `json:"total_bytes,omitempty"`
	// FailureLimit is the maximum fraction of failed requests.
	FailureLimit float64     `json:"failure_limit"`
	Storage      Storage     `json:"storage"`
	Operations   []Operation `json:"operations"`
}

// IsNormal reports whether the work has COSBench's type "normal": it samples requests until it reaches a limit.
func (w Work) IsNormal() bool { return len(w.Operations) > 0 && !w.Operations[0].IsBulk() }

// Storage holds the server settings of a work.
type Storage struct {
	Type        string            `json:"type"`
	Line        int               `json:"line"`
	Policy      string            `json:"policy,omitempty"`
	Timeout     time.Duration     `json:"timeout_ns"`
	Credentials swift.Credentials `json:"credentials"`
}

// Operation configures one request type.
type Operation struct {
	Type       string `json:"type"`
	Name       string `json:"name"`
	Ratio      int    `json:"ratio"`
	Containers Names  `json:"containers,omitzero"`
	Objects    Names  `json:"objects,omitzero"`
	Sizes      Sizes  `json:"sizes,omitzero"`
	HashCheck  bool   `json:"hash_check,omitempty"`
	Chunked    bool   `json:"chunked,omitempty"`
	Zeros      bool   `json:"zeros,omitempty"`
	// WithContainers makes a bulk operation also create or delete its containers.
	WithContainers bool `json:"with_containers,omitempty"`
	// Files is the source directory of a filewrite, and FileSelection is the selector kind used to choose its files.
	Files         string `json:"files,omitempty"`
	FileSelection string `json:"file_selection,omitempty"`
}

// IsBulk reports whether the operation processes each item in its range once.
func (o Operation) IsBulk() bool { return o.IsBulkWrite() || o.Type == Cleanup || o.Type == Dispose }

// IsBulkWrite reports whether Type is Init or Prepare.
func (o Operation) IsBulkWrite() bool { return o.Type == Init || o.Type == Prepare }

// Stats holds the static totals of a workload.
type Stats struct {
	Stages int `json:"stages"`
	Works  int `json:"works"`
	// MaxWorkers is the maximum number of concurrent workers.
	MaxWorkers     int     `json:"max_workers"`
	PrepareObjects float64 `json:"prepare_objects"`
	// PrepareBytes is the expected value if object sizes are random.
	PrepareBytes float64 `json:"prepare_bytes"`
}

// ComputeStats computes the totals without running the workload.
func (w *Workload) ComputeStats() Stats {
	stats := Stats{Stages: len(w.Stages)}
	for _, stage := range w.Stages {
		stats.Works += len(stage.Works)
		stats.MaxWorkers = max(stats.MaxWorkers, stage.countWorkers())
		for _, work := range stage.Works {
			for _, op := range work.Operations {
				if op.IsBulkWrite() {
					objects := float64(op.Containers.Len() * op.Objects.Len())
					stats.PrepareObjects += objects
					stats.PrepareBytes += math.Round(objects * op.Sizes.computeMean() * float64(op.Sizes.Unit))
				}
			}
		}
	}
	return stats
}

func (s Stage) countWorkers() (total int) {
	for _, work := range s.Works {
		total += work.Workers
	}
	return total
}
