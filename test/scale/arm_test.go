//go:build scale

package scale

import (
	"context"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	traceTimeout, sampleInterval = 5 * time.Minute, time.Second
	// detectionTimeout is the time that the coordinator has to observe the first application.
	detectionTimeout = 5 * time.Second
)

// armResult holds the measurements of one run of a trace.
type armResult struct {
	firstSubmission, lastFinish                   time.Time
	meanJobSeconds                                map[string]float64
	peakPendingContainers, peakAllocatedVCores    int
	resizeCount                                   int
	resourceManagerCPU, coordinatorCPU, agentsCPU float64 // Mean cores in use.
	coordinatorSamples                            []coordinatorSample
}

// runArm runs the trace on a new ResourceManager, with every file and log in directory.
func runArm(ctx context.Context, t *testing.T, directory string, nodes []node, trace []traceJob, withHeddle bool) *armResult {
	result := new(armResult)
	sls := startSimulator(ctx, t, directory, nodes, trace)
	measured := map[*float64][]*daemon{&result.resourceManagerCPU: {sls.daemon}}
	var heddle *deployment
	if withHeddle {
		heddle = startAgents(t, directory, nodes)
		heddle.startCoordinator(ctx, t)
		measured[&result.coordinatorCPU], measured[&result.agentsCPU] = []*daemon{heddle.coordinator}, heddle.agents
	}
	start, initialCPUSeconds := time.Now(), map[*float64]float64{}
	for field, daemons := range measured {
		initialCPUSeconds[field] = sumCPUSeconds(t, daemons...)
	}

	sls.waitUntil(ctx, t, traceTimeout, sampleInterval, func(ctx context.Context) error {
		if withHeddle {
			result.coordinatorSamples = append(result.coordinatorSamples, heddle.sampleCoordinator(ctx))
		}
		metrics, err := sls.readMetrics(ctx)
		result.peakPendingContainers = max(result.peakPendingContainers, metrics.ContainersPending)
		result.peakAllocatedVCores = max(result.peakAllocatedVCores, metrics.AllocatedVirtualCores)
		if endedCount := metrics.AppsSubmitted - metrics.AppsPending - metrics.AppsRunning; err == nil && endedCount < len(trace) {
			return fmt.Errorf("%d of %d jobs have ended", endedCount, len(trace))
		}
		return err
	})

	for field, daemons := range measured {
		*field = (sumCPUSeconds(t, daemons...) - initialCPUSeconds[field]) / time.Since(start).Seconds()
	}
	result.resizeCount = sls.countResizes(t)
	applications := sls.listApplications(ctx, t)
	require.Len(t, applications, len(trace))
	result.recordJobTimes(t, applications)
	if withHeddle {
		assert.True(t, start.Before(result.firstSubmission), "the coordinator became healthy %s after the first submission: raise -first-arrival", start.Sub(result.firstSubmission))
		result.assertHeddleActive(t)
		assert.LessOrEqual(t, float64(result.peakAllocatedVCores), maxRatio*float64(len(nodes)*nodeVCores), "peak allocated vcores: overcommit would hide Heddle's overhead")
		heddle.coordinator.requireCleanExit(t)
		sls.requireBaseCapacity(ctx, t, len(nodes))
	}
	return result
}

func (r *armResult) recordJobTimes(t *testing.T, applications []application) {
	firstMS, lastMS := int64(math.MaxInt64), int64(0)
	totalMS, jobCount := map[string]int64{}, map[string]int{}
	for _, a := range applications {
		require.True(t, a.isSuccessful(), "%s ended in state %s: %s", a.ID, a.State, a.Diagnostics)
		firstMS, lastMS = min(firstMS, a.StartedTime), max(lastMS, a.FinishedTime)
		totalMS[a.Queue] += a.FinishedTime - a.StartedTime
		jobCount[a.Queue]++
	}
	r.firstSubmission, r.lastFinish, r.meanJobSeconds = time.UnixMilli(firstMS), time.UnixMilli(lastMS), map[string]float64{}
	for _, queue := range queues {
		require.Positive(t, jobCount[queue], "jobs in queue %s", queue)
		r.meanJobSeconds[queue] = float64(totalMS[queue]) / 1000 / float64(jobCount[queue])
	}
}

// assertHeddleActive relies on the trace having an application running from the first submission to the last finish.
func (r *armResult) assertHeddleActive(t *testing.T) {
	assert.Positive(t, r.resizeCount, "node resizes in the ResourceManager's log")
	var failures []string
	for _, sample := range r.coordinatorSamples {
		elapsed := sample.time.Sub(r.firstSubmission).Round(time.Millisecond)
		if sample.err != nil {
			failures = append(failures, fmt.Sprintf("at %s: %v", elapsed, sample.err))
		} else if sample.fallbackReason != "" && elapsed > detectionTimeout && sample.time.Before(r.lastFinish) {
			failures = append(failures, fmt.Sprintf("at %s: inactive: %s", elapsed, sample.fallbackReason))
		}
	}
	assert.Empty(t, failures, "%d of %d samples of the coordinator", len(failures), len(r.coordinatorSamples))
}
