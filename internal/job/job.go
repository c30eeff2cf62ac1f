package job

import (
	"time"

	"heddle/internal/model"
)

// State is a job's lifecycle state.
type State string

// A job moves from Queued to Running to one of the three final states.
const (
	Queued    State = "queued"
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Killed    State = "killed"
)

// IsFinal reports whether s is Succeeded, Failed or Killed.
func (s State) IsFinal() bool { return s != Queued && s != Running }

// Job is an accepted job, as the queue stores and reports it.
type Job struct {
	ID uint64 `json:"id"`
	Spec
	State State `json:"state"`
	// Error is the failure cause or, while State is Running, the error that is being retried.
	Error      string    `json:"error,omitempty"`
	AcceptedAt time.Time `json:"accepted"`
	StartedAt  time.Time `json:"started,omitzero"`
	FinishedAt time.Time `json:"finished,omitzero"`
	// Tag is set on each of the job's YARN applications and is part of its temporary directory names.
	Tag string `json:"tag"`
	// KillRequested is true once a user has requested that the job be killed.
	KillRequested      bool          `json:"killing,omitempty"`
	CompletedStepCount int           `json:"steps_done"`
	Applications       []Application `json:"applications,omitempty"`
}

// Application is one of a job's YARN applications.
type Application struct {
	ID   string `json:"id"`
	Step int    `json:"step"`
	// SubmittedViaREST is true if Heddle submitted the application rather than a driver. The fields below are set only in that case.
	SubmittedViaREST bool `json:"direct,omitempty"`
	// Uber is true if the tasks run inside the AM.
	Uber bool `json:"inline,omitempty"`
	// Offloaded is true if the application ran on the storage cluster instead of the job's compute cluster.
	Offloaded bool `json:"offloaded,omitempty"`
	// Evicted is true once the queue has evicted the application from the storage cluster.
	Evicted bool       `json:"recalled,omitempty"`
	Maps    []MapInput `json:"maps,omitempty"`
}

// MapInput is the input of one map task.
type MapInput struct {
	Ranges []FileRange `json:"pieces"`
	// VMs lists the task's preferred nodes.
	VMs []string `json:"vms,omitempty"`
}

// FileRange is a byte range of one file.
type FileRange struct {
	File   string `json:"file"`
	Offset int64  `json:"offset"`
	Length int64  `json:"length"`
}

// TotalBytes returns the sum of the lengths of m.Ranges.
func (m MapInput) TotalBytes() (total int64) {
	for _, fileRange := range m.Ranges {
		total += fileRange.Length
	}
	return total
}

// ListSplits converts a.Maps to the split type that policies use.
func (a Application) ListSplits() []model.Split {
	splits := make([]model.Split, len(a.Maps))
	for i, m := range a.Maps {
		splits[i] = model.Split{Bytes: m.TotalBytes(), VMs: m.VMs}
	}
	return splits
}

// IsSuperseded reports whether the queue resubmitted the step of apps[i] as apps[i+1].
func IsSuperseded(apps []Application, i int) bool {
	return apps[i].SubmittedViaREST && i+1 < len(apps) && apps[i+1].Step == apps[i].Step
}
