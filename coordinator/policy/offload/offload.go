// Package offload decides which jobs run on the storage nodes. It does no I/O and reads no clock.
package offload

import (
	"time"

	"heddle/internal/model"
)

// ClusterRole identifies the compute cluster or the storage cluster.
type ClusterRole int

// The ClusterRole values.
const (
	Compute ClusterRole = iota
	Storage
)

func (s ClusterRole) String() string { return [...]string{"compute", "storage"}[s] }

// GetClusterRole returns the cluster on which the started job runs.
func GetClusterRole(job model.Job) ClusterRole {
	if job.Offloaded {
		return Storage
	}
	return Compute
}

// Job is a job that can run on either cluster.
type Job struct {
	ID uint64
	// Program identifies jobs that have the same cost per input byte.
	Program string
	Bytes   int64
	Maps    int
	// StartedAt is when the job was dispatched to its current cluster.
	StartedAt time.Time
}

// NewJob copies the fields of j that the offload policies use.
func NewJob(j model.Job) Job { return Job{j.ID, j.Program, j.InputBytes, j.MapCount, j.StartedAt} }

// JobSet is the input of RouteJobs. Waiting is in start order, and Running is indexed by ClusterRole.
type JobSet struct {
	Waiting []Job
	Running [2][]Job
	// BorrowedVCPUs is the compute cluster's vCPU count in excess of its base.
	BorrowedVCPUs int
}

// Decision routes a waiting job to Target, or evicts a running job from the storage cluster.
type Decision struct {
	JobID  uint64
	Target ClusterRole
	Reason string
}

// Policy routes jobs between the compute and storage clusters.
type Policy interface {
	// ObserveSample is called once per second.
	ObserveSample(Sample)
	// RouteJobs is called after ObserveSample, and whenever a job is added or removed. Its decisions are always applied.
	RouteJobs(now time.Time, jobs JobSet) []Decision
}

// Settings is the input of the policies' factories. ComputeVCPUs is the compute cluster's base vCPU count.
type Settings struct {
	Policy                         string
	ComputeVCPUs, StorageNodeCount int
	Model                          Model
}

// Static offloads every third job, regardless of load and SLA. It is the paper's baseline.
type Static struct{ routedCount int }

// ObserveSample implements Policy.
func (*Static) ObserveSample(Sample) {}

// RouteJobs implements Policy.
func (s *Static) RouteJobs(_ time.Time, jobs JobSet) (decisions []Decision) {
	for _, job := range jobs.Waiting {
		decision := Decision{job.ID, Compute, "two jobs in three go there"}
		if s.routedCount++; s.routedCount%3 == 0 {
			decision = Decision{job.ID, Storage, "every third job goes there"}
		}
		decisions = append(decisions, decision)
	}
	return decisions
}

// movingAverage is an exponential moving average. It is 0 until the first sample.
type movingAverage float64

func (a *movingAverage) addSample(value, weight float64) {
	if *a == 0 {
		weight = 1
	}
	*a += movingAverage(weight * (value - float64(*a)))
}
