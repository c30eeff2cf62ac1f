package offload

import (
	"fmt"
	"time"

	"heddle/internal/model"
)

// Sample holds 1 s of metrics from both clusters and Swift. Its JSON encoding is one line of training data. Unavailable metrics are nil.
type Sample struct {
	Time time.Time `json:"time"`
	// Traffic is Swift's client traffic. It is nil if the proxies sent no metrics.
	Traffic *model.Traffic `json:"traffic"`
	// Load is the mean load average of the object servers.
	Load *float64 `json:"load"`
	// Queues is indexed by ClusterRole.
	Queues [2]*QueueStats `json:"queues"`
	// StorageCPU is nil unless batch work is isolated on every storage node.
	StorageCPU *CPUUsage `json:"nodes,omitempty"`
	// Runs are the jobs that the history servers recorded since the previous sample.
	Runs []JobRun `json:"-"`
}

// QueueStats holds the application and container counts of one ResourceManager.
type QueueStats struct {
	Running           int `json:"running"`
	Waiting           int `json:"waiting"`
	Containers        int `json:"containers"`
	WaitingContainers int `json:"waiting_containers"`
}

// CPUUsage holds the fractions of the storage nodes' CPU that were idle and that batch work used.
type CPUUsage struct {
	Idle  float64 `json:"idle"`
	Batch float64 `json:"batch"`
}

// JobRun is a successfully completed job.
type JobRun struct {
	Job
	Role ClusterRole
	// Seconds is the duration in Hadoop's job history, measured from AM startup. ElapsedSeconds is measured from dispatch.
	Seconds, ElapsedSeconds float64
}

// NewJobRun returns the run of a successful job, without Seconds. The policies learn from it only if ok is true.
func NewJobRun(job model.Job, elapsedSeconds float64) (run JobRun, ok bool) {
	return JobRun{Job: NewJob(job), Role: GetClusterRole(job), ElapsedSeconds: elapsedSeconds}, job.Offloadable
}

// DescribeViolation describes the sample's SLA violation, or returns "". A violation is nil Traffic, or over 5% slow or failed requests.
func (s Sample) DescribeViolation() string {
	switch t := s.Traffic; {
	case t == nil:
		return "Swift's proxies are silent"
	case (t.SlowGetCount+t.ErrorCount)*20 > t.GetCount+t.ErrorCount:
		return fmt.Sprintf("%.0f of %.0f GETs were slow, and %.0f requests failed", t.SlowGetCount, t.GetCount, t.ErrorCount)
	}
	return ""
}

func (q *QueueStats) hasNoBacklog() bool { return q != nil && q.Waiting+q.WaitingContainers == 0 }
