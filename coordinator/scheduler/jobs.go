package scheduler

import (
	"context"
	"fmt"
	"sync"
	"time"

	"heddle/coordinator/engine"
	"heddle/coordinator/policy/offload"
	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/model"
)

// submissionTimeout bounds how long dispatch is deferred for pending submissions.
const submissionTimeout = time.Second

type submission struct {
	placements chan offload.ClusterRole
	// resumed is true if the job started before SubmitJob. Its elapsed time would include coordinator downtime.
	resumed bool
}

// BeginSubmission defers dispatch, so that the job with the fastest input listing is not always dispatched first.
// Call endSubmission after SubmitJob, or if the job will not be submitted. It is idempotent.
func (s *Scheduler) BeginSubmission() (endSubmission func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pendingSubmissions++
	return sync.OnceFunc(func() { s.updateAndDispatch(func() { s.pendingSubmissions-- }) })
}

// SubmitJob adds a pending job or, if job.StartedAt is set, resumes it on its previous cluster. The channel receives the job's
// cluster on admission. Storage is followed by Compute on eviction. The caller must call FinishJob exactly once.
func (s *Scheduler) SubmitJob(job model.Job) <-chan offload.ClusterRole {
	placements, resumed := make(chan offload.ClusterRole, 2), !job.StartedAt.IsZero()
	if resumed {
		placements <- offload.GetClusterRole(job)
	}
	s.updateAndDispatch(func() {
		s.submissions[job.ID] = submission{placements, resumed}
		s.engine.AddJob(job)
	})
	return placements
}

// EvictJob moves job id to the compute cluster, if it is offloaded.
func (s *Scheduler) EvictJob(id uint64, reason string) {
	s.updateAndDispatch(func() { s.deliverPlacements(s.engine.EvictJob(time.Now(), id, reason)) })
}

// FinishJob removes job id. If successfulAppIDs is not empty, their duration and resource usage are recorded.
func (s *Scheduler) FinishJob(id uint64, successfulAppIDs []string) {
	var job model.Job
	var resumed bool
	s.updateAndDispatch(func() {
		job, resumed = s.engine.RemoveJob(id), s.submissions[id].resumed
		delete(s.submissions, id)
	})
	if len(successfulAppIDs) == 0 || resumed {
		return
	}
	elapsedSeconds := time.Since(job.StartedAt).Seconds()
	if run, ok := offload.NewJobRun(job, elapsedSeconds); ok {
		s.monitor.TrackRun(successfulAppIDs[len(successfulAppIDs)-1], run)
	}
	if s.profiler != nil && !job.Offloaded {
		s.profiler.EnqueueJob(job, successfulAppIDs, elapsedSeconds)
	}
}

// LocateSwiftCopies maps files to the Swift copies that the storage cluster reads. Offloading must be configured.
func (s *Scheduler) LocateSwiftCopies(ctx context.Context, files []mapreduce.File) ([]mapreduce.File, error) {
	return s.monitor.LocateCopies(ctx, files)
}

// updateAndDispatch calls update with s.mu held, then delivers the resulting placements.
func (s *Scheduler) updateAndDispatch(update func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	update()
	if s.pendingSubmissions == 0 || time.Since(s.lastDispatchTime) > submissionTimeout {
		s.lastDispatchTime = time.Now()
		s.deliverPlacements(s.engine.DispatchJobs(s.lastDispatchTime))
	}
}

// deliverPlacements requires s.mu. It never blocks, because the engine emits at most two placements per job.
func (s *Scheduler) deliverPlacements(placements []engine.DispatchDecision) {
	for _, placement := range placements {
		s.submissions[placement.Job.ID].placements <- placement.Target
		message := fmt.Sprintf("job %d goes to the %s cluster", placement.Job.ID, placement.Target)
		switch {
		case placement.Evicted:
			message = fmt.Sprintf("job %d is recalled to the %s cluster", placement.Job.ID, placement.Target)
		case len(placement.Job.AllowedHosts) > 0:
			message = fmt.Sprintf("job %d starts on %v", placement.Job.ID, placement.Job.AllowedHosts)
		case !placement.Job.Offloadable:
			message = fmt.Sprintf("job %d starts", placement.Job.ID)
		}
		s.recordDecision(message, placement.Reason)
	}
}
