package offload

import (
	"fmt"
	"math"
	"time"
)

const (
	// maxViolationProbability is the paper's lambda. mplexSmoothingFactor is its sigma, for which it gives no value.
	maxViolationProbability = 0.5
	mplexSmoothingFactor    = 0.5
	// warmUpSeconds is the period after startup in which no job is evicted, since Swift's metrics may not have arrived.
	warmUpSeconds = 3
)

// MPLEX implements Algorithm 1 of the paper, including its eviction of all offloaded jobs on an SLA violation.
type MPLEX struct {
	Model Model

	lastSample  Sample
	sampleCount int
	// secondsPerByte is the job duration per input byte, indexed by ClusterRole.
	secondsPerByte [2]movingAverage
}

// ObserveSample implements Policy.
func (m *MPLEX) ObserveSample(s Sample) {
	m.lastSample, m.sampleCount = s, m.sampleCount+1
	for _, run := range s.Runs {
		m.secondsPerByte[run.Role].addSample(run.Seconds/float64(max(run.Bytes, 1)), mplexSmoothingFactor)
	}
}

// RouteJobs implements Policy.
func (m *MPLEX) RouteJobs(_ time.Time, jobs JobSet) (decisions []Decision) {
	if violation := m.lastSample.DescribeViolation(); violation != "" && m.sampleCount > warmUpSeconds {
		for _, job := range jobs.Running[Storage] {
			decisions = append(decisions, Decision{job.ID, Compute, violation})
		}
	}
	for _, job := range jobs.Waiting {
		target, reason := m.selectCluster()
		decisions = append(decisions, Decision{job.ID, target, reason})
	}
	return decisions
}

func (m *MPLEX) selectCluster() (ClusterRole, string) {
	features, known := m.lastSample.extractFeatures()
	if !known {
		return Compute, "the monitor lacks a reading"
	}
	// Do not offload during a violation, since the job would be evicted immediately.
	if violation := m.lastSample.DescribeViolation(); violation != "" {
		return Compute, violation
	}
	features[featureRunning]++
	probability, compute, storage := m.Model.predictProbability(features), m.computeScore(Compute), m.computeScore(Storage)
	reason := fmt.Sprintf("compute scores %.3g, storage %.3g, and the chance of a violation is %.2f", compute, storage, probability)
	if storage < compute && probability < maxViolationProbability {
		return Storage, reason
	}
	return Compute, reason
}

// computeScore returns the cubed queue length times secondsPerByte. It omits secondsPerByte until both clusters have completed a job.
func (m *MPLEX) computeScore(role ClusterRole) float64 {
	load := math.Pow(float64(m.lastSample.Queues[role].Waiting), 3)
	if m.secondsPerByte[Compute] == 0 || m.secondsPerByte[Storage] == 0 {
		return load
	}
	return load * float64(m.secondsPerByte[role])
}
