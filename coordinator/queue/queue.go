// Package queue accepts jobs, persists them, and runs each to completion exactly once.
package queue

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/sirupsen/logrus"

	"heddle/coordinator/policy/offload"
	"heddle/coordinator/queue/runner"
	"heddle/internal/config"
	"heddle/internal/job"
	"heddle/internal/model"
)

// lookahead is the number of jobs per cluster, in addition to MaxRunning, that the policies can select from.
const lookahead = 1000

// Scheduler decides when and where a job runs. See scheduler.Scheduler.
type Scheduler interface {
	runner.OffloadScheduler
	BeginSubmission() (endSubmission func())
	SubmitJob(j model.Job) <-chan offload.ClusterRole
	FinishJob(id uint64, successfulAppIDs []string)
}

// Queue runs each cluster's jobs in FIFO order, unless a policy schedules them.
type Queue struct {
	dir      string
	store    *store
	clusters map[string]*runner.Cluster
	catalog  job.Catalog
	// Jobs of scheduledClusters wait for admission by scheduler. Jobs of offloadCluster may run on the storage cluster.
	scheduler         Scheduler
	scheduledClusters map[string]bool
	offloadCluster    string
	log               logrus.FieldLogger
	batcher           submissionBatcher

	// mu guards pending. It also makes an insertion or a kill atomic across store and pending.
	mu      sync.Mutex
	pending *pendingQueue
}

// Open opens the queue of deployment d and recovers its unfinished jobs. It returns nil if no cluster accepts jobs.
func Open(d *config.Deployment, catalog job.Catalog, placer runner.Placer, jobScheduler Scheduler, log logrus.FieldLogger) (_ *Queue, err error) {
	q := &Queue{
		clusters: map[string]*runner.Cluster{}, catalog: catalog, scheduler: jobScheduler, scheduledClusters: map[string]bool{}, log: log,
		batcher: submissionBatcher{batchLock: make(chan struct{}, 1)}, pending: newPendingQueue(),
	}
	for _, c := range d.Clusters {
		if c.Jobs == nil {
			continue
		}
		if q.clusters[c.Name], err = runner.NewCluster(d, c, placer, log); err != nil {
			return nil, fmt.Errorf("cluster %s: %w", c.Name, err)
		}
		q.scheduledClusters[c.Name] = d.NeedsJobProfiles() || d.Offload != nil && d.Offload.Cluster == c.Name
		q.pending.clusters[c.Name] = &clusterFIFO{maxStarted: c.Jobs.MaxRunning}
		if q.scheduledClusters[c.Name] && d.MayDelayJobs() {
			q.pending.clusters[c.Name].maxStarted += lookahead
		}
	}
	if d.Offload != nil {
		q.offloadCluster = d.Offload.Cluster
		if q.clusters[config.StorageCluster], err = runner.NewCluster(d, d.GetStorageCluster(), nil, log); err != nil {
			return nil, fmt.Errorf("offload: %w", err)
		}
		q.pending.clusters[config.StorageCluster] = &clusterFIFO{maxStarted: d.Offload.Jobs.MaxRunning}
	}
	if len(q.clusters) == 0 {
		return nil, nil
	}
	// The path must be absolute, because each driver has its own working directory.
	if q.dir, err = filepath.Abs(filepath.Join(d.CoordinatorDir(), "queue")); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(q.getJobDir(""), 0o700); err != nil {
		return nil, fmt.Errorf("%w: the coordinator must be able to write to state_dir", err)
	}
	if q.store, err = openStore(filepath.Join(q.dir, "jobs.db")); err != nil {
		return nil, err
	}
	if err := q.recoverJobs(); err != nil {
		return nil, errors.Join(err, q.Close())
	}
	return q, nil
}

// Close closes the database and the idle HDFS connections. Call it after Run has returned.
func (q *Queue) Close() error {
	for _, c := range q.clusters {
		c.CloseConnections()
	}
	return q.store.db.Close()
}

// getJobDir returns the directory for a job's uploaded files and driver output.
func (q *Queue) getJobDir(tag string) string { return filepath.Join(q.dir, "jobs", tag) }

func (q *Queue) removeJobDir(tag string) {
	if err := os.RemoveAll(q.getJobDir(tag)); err != nil {
		q.log.WithError(err).Warnf("failed to remove job directory %s: it remains until the next startup", tag)
	}
}

func (q *Queue) recoverJobs() error {
	var unfinished []job.Job
	knownTags := map[string]bool{}
	err := q.store.forEachJob(func(j job.Job) bool {
		knownTags[j.Tag] = true
		if !j.State.IsFinal() {
			unfinished = append(unfinished, job.Job{ID: j.ID, Spec: job.Spec{Cluster: j.Cluster, Output: j.Output}})
		}
		return true
	})
	if err != nil {
		return err
	}
	for _, j := range slices.Backward(unfinished) {
		if q.clusters[j.Cluster] == nil {
			return fmt.Errorf("cannot recover unfinished job %d: cluster %s no longer accepts jobs: restore the cluster's jobs settings", j.ID, j.Cluster)
		}
		q.pending.pushJob(j)
	}
	// Remove directories with no job record, such as those of interrupted uploads.
	dirs, err := os.ReadDir(q.getJobDir(""))
	for _, dir := range dirs {
		if !knownTags[dir.Name()] {
			err = errors.Join(err, os.RemoveAll(q.getJobDir(dir.Name())))
		}
	}
	return err
}

// Run dispatches jobs until ctx is canceled. Running jobs continue, and the next coordinator process recovers them.
func (q *Queue) Run(ctx context.Context) {
	var background sync.WaitGroup
	defer background.Wait()
	for _, c := range q.clusters {
		background.Go(func() { c.PollApplications(ctx) })
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-q.pending.wake:
		}
		q.mu.Lock()
		for j := q.pending.popStartable(); j != nil; j = q.pending.popStartable() {
			q.startJob(ctx, j, &background)
		}
		q.mu.Unlock()
	}
}

// startJob requires q.mu.
func (q *Queue) startJob(ctx context.Context, j *pendingJob, background *sync.WaitGroup) {
	controller := &jobController{queue: q}
	if q.scheduledClusters[j.cluster] {
		controller.endSubmission = q.scheduler.BeginSubmission()
	}
	jobCtx, cancel := context.WithCancelCause(ctx)
	j.cancel = cancel
	background.Go(func() {
		defer cancel(nil)
		if controller.runJob(ctx, jobCtx, j) {
			q.mu.Lock()
			defer q.mu.Unlock()
			q.pending.removeJob(j)
		}
	})
}

// killJob requests termination and cleanup of job id, and returns immediately.
func (q *Queue) killJob(id uint64) (job.Job, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var wasRequested bool
	j, _, err := q.store.applyTransition(id, requestKill(&wasRequested))
	switch pending := q.pending.jobs[id]; {
	case err != nil || j.State == job.Killed:
	case j.State.IsFinal():
		err = newHTTPError(http.StatusConflict, "job %d has already %s", id, j.State)
	case pending.cancel != nil:
		pending.cancel(runner.ErrKilled)
	case !wasRequested:
		// A waiting job is still started, because it may need cleanup from before a restart.
		q.pending.expediteJob(pending)
	}
	return j, err
}
