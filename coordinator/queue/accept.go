package queue

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"go.etcd.io/bbolt"

	"heddle/internal/job"
	"heddle/internal/rest"
)

const maxPendingJobs = 100_000

func newHTTPError(code int, format string, args ...any) error {
	return rest.RequestError{Code: code, Reason: fmt.Sprintf(format, args...)}
}

// acceptJob validates and enqueues spec. If spec.IdempotencyKey already exists, it returns the existing job, whose Tag differs from tag.
func (q *Queue) acceptJob(spec job.Spec, tag string) (job.Job, error) {
	names := slices.Sorted(maps.Keys(q.clusters))
	switch {
	case spec.Cluster != "":
	case len(names) == 1:
		spec.Cluster = names[0]
	case len(names) == 2:
		// If one of the two is the storage cluster, default to the other: the storage cluster must be named explicitly.
		spec.Cluster = q.offloadCluster
	}
	cluster := q.clusters[spec.Cluster]
	if cluster == nil {
		return job.Job{}, newHTTPError(http.StatusUnprocessableEntity, "cluster %q is invalid: specify one of the clusters that accept jobs: %s", spec.Cluster, strings.Join(names, ", "))
	}
	if cluster.Kerberos != nil && spec.User != cluster.User {
		return job.Job{}, newHTTPError(http.StatusForbidden, "user %q is not allowed: with Kerberos, jobs run only as %s: submit as that user, or run hadoop with your own ticket", spec.User, cluster.User)
	}
	spec.ResolvePaths(cluster.FileSystem)
	if validationErrors := spec.Validate(); len(validationErrors) > 0 {
		return job.Job{}, newHTTPError(http.StatusUnprocessableEntity, "%s", strings.Join(validationErrors, "; "))
	}
	a := &submissionRequest{job: job.Job{Spec: spec, Tag: tag, State: job.Queued, AcceptedAt: time.Now()}, done: make(chan struct{})}
	if _, a.validationErr = cluster.BuildSteps(&a.job, q.catalog); a.validationErr == nil {
		a.validationErr = cluster.PrecheckPaths(spec)
	}
	q.batcher.submitAndWait(a, q.admitBatch)
	return a.job, a.err
}

// admitBatch sets the result of each request in batch, and stores the accepted jobs in one transaction.
func (q *Queue) admitBatch(batch []*submissionRequest) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var added []job.Job
	err := q.store.insertBatch(func(tx *bbolt.Tx) error {
		for _, a := range batch {
			if existing, err := findJobByKey(tx, a.job.IdempotencyKey); !errors.Is(err, errJobNotFound) {
				if err == nil && !isSameSpec(existing.Spec, a.job.Spec) {
					err = newHTTPError(http.StatusConflict, "key %q is already used by job %d with a different spec", a.job.IdempotencyKey, existing.ID)
				}
				a.job, a.err = existing, err
			} else if a.err = q.checkAdmission(a, added); a.err == nil {
				if err := insertJob(tx, &a.job); err != nil {
					return err
				}
				added = append(added, a.job)
			}
		}
		return nil
	})
	if err == nil {
		for _, j := range added {
			q.pending.pushJob(j)
		}
		return
	}
	for _, a := range batch {
		// A job stored by an earlier transaction stays accepted.
		if _, getErr := q.store.getJob(a.job.ID); getErr != nil {
			a.err = fmt.Errorf("job rejected: writing to the job database failed: %w", err)
		}
	}
}

// checkAdmission requires q.mu. batchJobs are the jobs accepted earlier in this batch and not yet enqueued.
func (q *Queue) checkAdmission(a *submissionRequest, batchJobs []job.Job) error {
	output := outputKey{a.job.Cluster, a.job.Output}
	ownerID := q.pending.idByOutput[output]
	if i := slices.IndexFunc(batchJobs, func(j job.Job) bool { return j.Output != "" && output == outputKey{j.Cluster, j.Output} }); i >= 0 {
		ownerID = batchJobs[i].ID
	}
	switch {
	case a.validationErr != nil:
		return newHTTPError(http.StatusUnprocessableEntity, "%v", a.validationErr)
	case ownerID != 0:
		return newHTTPError(http.StatusConflict, "job %d is already writing to %s: specify another output directory", ownerID, a.job.Output)
	case len(q.pending.jobs)+len(batchJobs) >= maxPendingJobs:
		return newHTTPError(http.StatusTooManyRequests, "queue is full: the limit is %d unfinished jobs", maxPendingJobs)
	}
	return nil
}

func isSameSpec(a, b job.Spec) bool {
	first, _ := json.Marshal(a) // Marshaling a job.Spec cannot fail.
	second, _ := json.Marshal(b)
	return string(first) == string(second)
}

// submissionRequest is a job submission that awaits its admission result.
type submissionRequest struct {
	job job.Job
	// validationErr applies only to a new key: for a resubmission, the original job may have created the output path.
	validationErr, err error
	done               chan struct{}
}

// submissionBatcher implements group commit: submissions received during one disk write share the next.
type submissionBatcher struct {
	mu      sync.Mutex
	pending []*submissionRequest
	// batchLock is held while a batch is processed.
	batchLock chan struct{}
}

// submitAndWait returns after this or another goroutine has called processBatch with a batch that contains a.
func (b *submissionBatcher) submitAndWait(a *submissionRequest, processBatch func([]*submissionRequest)) {
	b.mu.Lock()
	b.pending = append(b.pending, a)
	b.mu.Unlock()
	select {
	case <-a.done:
		return
	case b.batchLock <- struct{}{}:
	}
	defer func() { <-b.batchLock }()
	b.mu.Lock()
	batch := b.pending
	b.pending = nil
	b.mu.Unlock()
	if len(batch) > 0 {
		processBatch(batch)
	}
	for _, a := range batch {
		close(a.done)
	}
}
