package runner

import (
	"context"
	"errors"
	"slices"
	"time"

	"heddle/coordinator/policy/offload"
	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/job"
)

// storageTimeout bounds the calls to Swift or the storage cluster that a job can proceed without.
const storageTimeout = 5 * time.Second

// OffloadScheduler is the part of the scheduler that offloading uses.
type OffloadScheduler interface {
	LocateSwiftCopies(ctx context.Context, files []mapreduce.File) ([]mapreduce.File, error)
	EvictJob(id uint64, reason string)
}

// offloadRunner runs a step on the storage cluster, and falls back to the compute cluster after an eviction or any failure.
type offloadRunner struct {
	Execution
	evictions <-chan offload.ClusterRole
}

func (r offloadRunner) RunStep(ctx context.Context, step job.Step) error {
	err := r.runUntilEvicted(ctx, step)
	if err == nil || ctx.Err() != nil || errors.Is(err, ErrKilled) {
		return err
	}
	r.Scheduler.EvictJob(r.ID, err.Error())
	// Persist the eviction before the kill, or a retry would treat the kill as a user's.
	err = r.SaveProgress(func(j *job.Job) {
		for i := range j.Applications {
			j.Applications[i].Evicted = j.Applications[i].Offloaded
		}
	})
	if err != nil {
		return err
	}
	r.killOffloadedApps(ctx)
	return restRunner{r.Execution}.RunStep(ctx, step)
}

func (r offloadRunner) runUntilEvicted(ctx context.Context, step job.Step) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-r.evictions:
			cancel()
		case <-ctx.Done():
		}
	}()
	return restRunner{r.withTarget(r.Storage)}.RunStep(ctx, step)
}

func (e Execution) getAppTarget(app job.Application) *Cluster {
	if app.Offloaded && e.Storage != nil {
		return e.Storage
	}
	return e.Target
}

// killOffloadedApps returns after at most storageTimeout, so an unavailable storage cluster cannot block the job. A surviving application writes only to its own directory.
func (e Execution) killOffloadedApps(ctx context.Context) {
	i := slices.IndexFunc(e.Applications, func(app job.Application) bool { return app.Offloaded })
	if i < 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, storageTimeout)
	defer cancel()
	if err := e.withTarget(e.getAppTarget(e.Applications[i])).killApplications(ctx); err != nil {
		e.Target.log.WithError(err).Warnf("failed to kill applications of job %d on the storage cluster: they may still be running", e.ID)
	}
}
