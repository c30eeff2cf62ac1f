// Package scheduler owns the engine and serializes all access to it.
package scheduler

import (
	"context"
	"crypto/tls"
	"errors"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"

	"heddle/coordinator/api"
	"heddle/coordinator/engine"
	"heddle/coordinator/offloadmodel"
	"heddle/coordinator/policy/offload"
	"heddle/coordinator/policy/profile"
	"heddle/coordinator/profiler"
	"heddle/coordinator/swiftmonitor"
	"heddle/internal/config"
	"heddle/internal/model"
	"heddle/internal/wait"
)

const dispatchInterval = 100 * time.Millisecond

// Scheduler runs the engine of one deployment. It is safe for concurrent use.
type Scheduler struct {
	// monitor is nil unless offloading is configured, and profiler unless a policy needs profiles. Both are nil in a dry run.
	monitor        *swiftmonitor.Monitor
	profiler       *profiler.Profiler
	recordDecision func(message, reason string)

	mu                 sync.Mutex
	engine             *engine.Engine
	submissions        map[uint64]submission
	pendingSubmissions int
	lastDispatchTime   time.Time
	offloadStatus      api.OffloadStatus
}

// New loads the stored profiles and offload model, and opens no connection. recordDecision must not call the Scheduler.
func New(d *config.Deployment, tlsConfig *tls.Config, dryRun bool, recordDecision func(message, reason string), log logrus.FieldLogger) (s *Scheduler, err error) {
	var mplexModel offload.Model
	if d.Offload != nil && d.Offload.Policy == config.PolicyMPLEX {
		mplexModel, err = offloadmodel.ReadModel(d.Offload.Model)
	}
	profiles, profilesErr := profiler.ReadProfiles(d)
	if err = errors.Join(err, profilesErr); err != nil {
		return nil, err
	}
	s = &Scheduler{recordDecision: recordDecision, engine: engine.New(engine.NewPolicies(d, mplexModel, profiles)), submissions: map[uint64]submission{}, lastDispatchTime: time.Now()}
	if !dryRun && d.Offload != nil {
		s.offloadStatus.Policy = d.Offload.Policy
		s.monitor, err = swiftmonitor.New(d, tlsConfig, log)
	}
	if !dryRun && d.NeedsJobProfiles() && err == nil {
		s.profiler, err = profiler.New(d, log)
	}
	return s, err
}

// Run runs the monitor, the profiler and the dispatch loop until ctx is canceled or the monitor fails.
func (s *Scheduler) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	if s.monitor != nil {
		group.Go(func() error { return s.monitor.Run(ctx, s.recordSample) })
	}
	var background sync.WaitGroup
	defer background.Wait()
	if s.profiler != nil {
		background.Go(func() { s.profiler.Run(ctx, s.recordRun, s.CloneProfiles) })
		wait.RunPeriodically(ctx, dispatchInterval, func() { s.updateAndDispatch(func() {}) })
	}
	<-ctx.Done()
	return group.Wait()
}

// RunCycle runs one engine step. It returns the actions to apply, and observed annotated with inferred state.
func (s *Scheduler) RunCycle(now time.Time, observed model.Snapshot) (engine.Actions, model.Snapshot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.engine.RunStep(now, observed)
}

// ComputeCycleInterval returns the interval between calls of RunCycle.
func (s *Scheduler) ComputeCycleInterval(vmCount int) time.Duration {
	return s.engine.ComputeCycleInterval(vmCount) // It reads only immutable settings, so it needs no lock.
}

// LastSnapshot returns the annotated snapshot of the last RunCycle. The caller must not modify it.
func (s *Scheduler) LastSnapshot() model.Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.engine.LastSnapshot()
}

// RecordAllocations records the number of containers that YARN allocated for offer, keyed by VM name.
func (s *Scheduler) RecordAllocations(offer engine.Offer, allocatedCounts map[string]int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.engine.RecordAllocations(time.Now(), offer, allocatedCounts)
}

// RecordCPUSamples passes the cumulative CPU seconds of each application on vm to the profiler, if there is one.
func (s *Scheduler) RecordCPUSamples(vm string, secondsByApp map[string]float64) {
	if s.profiler != nil {
		s.profiler.RecordCPUSamples(vm, secondsByApp)
	}
}

// CloneProfiles returns a copy of the profiles.
func (s *Scheduler) CloneProfiles() *profile.Store {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.engine.Profiles.Clone()
}

func (s *Scheduler) recordRun(job model.Job, cost model.Cost) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.engine.Profiles.RecordRun(time.Now(), job, cost)
}

func (s *Scheduler) recordSample(sample offload.Sample, err error) {
	s.updateAndDispatch(func() {
		s.offloadStatus.Sample, s.offloadStatus.Error = sample, ""
		if err != nil {
			s.offloadStatus.Error = err.Error()
		}
		s.engine.ObserveStorage(sample)
	})
}

// Status sets only Offload, Fairshare and HeldJobCount. The status of a disabled policy is nil.
func (s *Scheduler) Status() (status api.Status) {
	s.mu.Lock()
	defer s.mu.Unlock()
	offloadStatus := s.offloadStatus
	for _, job := range s.engine.ListJobs() {
		if job.StartedAt.IsZero() {
			status.HeldJobCount++
		}
		if job.Offloaded {
			offloadStatus.OffloadedCount++
		} else if job.Offloadable && job.StartedAt.IsZero() {
			offloadStatus.WaitingCount++
		}
	}
	if s.monitor != nil {
		status.Offload = &offloadStatus
	}
	if s.engine.Fairshare != nil {
		status.Fairshare = new(s.engine.Fairshare.Status())
	}
	return status
}
