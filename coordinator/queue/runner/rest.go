package runner

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	native "github.com/colinmarc/hdfs/v2"
	"golang.org/x/sync/errgroup"

	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/hadoop/yarn"
	"heddle/internal/job"
	"heddle/internal/rest"
)

const (
	// cordonTimeout bounds the wait for the coordinator to cordon the nodes before submitting a job that needs data-local placement.
	cordonTimeout = 2 * time.Second
	// maxConcurrentStaging limits the jobs staged concurrently per cluster. More would delay the NameNode's
	// responses to the path checks of new submissions.
	maxConcurrentStaging = 2
	// stagingPermitTimeout releases a permit automatically, so that large files or an unresponsive DataNode do not block other jobs.
	stagingPermitTimeout = 250 * time.Millisecond
)

// restRunner runs a step without a JVM client. The application ID is persisted before submission to YARN.
type restRunner struct{ Execution }

func (r restRunner) RunStep(ctx context.Context, step job.Step) error {
	client := r.Target.yarn.WithUser(r.User)
	id, finished, err := r.recoverApplication(ctx, client, step)
	if err == nil && id == "" {
		id, err = r.startApplication(ctx, client, step)
	}
	for err == nil && !finished {
		var status yarn.AppStatus
		if status, err = r.Target.waitForFinalStatus(ctx, r.User, id); err != nil {
			return err
		}
		// Retry without uber mode: an uber task gets only one attempt, and Hadoop often loses its diagnostics.
		if nonUberStep, canDisableUber := r.Target.planner.Site.DisableUber(step); canDisableUber && status.FinalStatus == "FAILED" && r.Applications[len(r.Applications)-1].Uber {
			id, err = r.startApplication(ctx, client, nonUberStep)
		} else if err = r.Target.diagnoseFailure(ctx, status); r.shouldRetryFetchFailure(err) {
			r.Target.log.WithError(err).Warnf("resubmitting job %d after a shuffle fetch failure", r.ID)
			id, err = r.startApplication(ctx, client, step)
		} else {
			finished = true
		}
	}
	if err != nil {
		return err
	}
	return r.renameNoReplace(ctx, r.getAppOutputDir(id), step.Output)
}

// shouldRetryFetchFailure reports whether jobErr is a shuffle fetch failure with attempts remaining. If the AM misses a NodeManager restart,
// its reducers retry their fetches until the job fails.
func (r restRunner) shouldRetryFetchFailure(jobErr error) bool {
	const maxAttempts = 3
	// An application evicted from the storage cluster did not fail, so it does not count as an attempt.
	attempts := slices.DeleteFunc(slices.Clone(r.Applications), func(a job.Application) bool {
		return a.Step != r.CompletedStepCount || a.Offloaded != r.Applications[len(r.Applications)-1].Offloaded
	})
	return jobErr != nil && !errors.Is(jobErr, ErrKilled) && len(attempts) < maxAttempts && strings.Contains(jobErr.Error(), "MAX_FAILED_UNIQUE_FETCHES")
}

func (r restRunner) startApplication(ctx context.Context, client *yarn.Client, step job.Step) (id string, err error) {
	release, err := r.Target.stagingPermits.acquirePermit(ctx)
	if err != nil {
		return "", err
	}
	defer release()
	err = r.Target.withHDFSClient(r.User, func(hdfsClient *native.Client) (err error) {
		if id, err = r.submitApplication(ctx, client, hdfsClient, step, release); err != nil {
			r.Target.placer.WithdrawApp(r.Cluster, id)
		}
		return err
	})
	return id, err
}

// getAppOutputDir is unique per appID, because an application that YARN no longer lists may still be writing.
func (r restRunner) getAppOutputDir(appID string) string {
	return path.Join(getScratchDir(r.Job), appID)
}

// recoverApplication returns the application submitted for step before a crash or a failed call, if it can be resumed.
func (r restRunner) recoverApplication(ctx context.Context, client *yarn.Client, step job.Step) (id string, finished bool, err error) {
	last := len(r.Applications) - 1
	if last < 0 || r.Applications[last].Step != r.CompletedStepCount {
		return "", false, nil
	}
	app := r.Applications[last]
	if app.Offloaded == r.isOffloaded() {
		if _, err := client.GetAppStatus(ctx, app.ID); !rest.IsNotFound(err) {
			if err == nil {
				r.Target.placer.AnnounceApp(r.Cluster, r.Tag, app)
			}
			return app.ID, false, err
		}
	}
	// This ResourceManager never received the application, or no longer lists it. Check HDFS for completed output.
	err = r.Target.withHDFSClient(r.User, func(hdfsClient *native.Client) error {
		for _, markerPath := range []string{step.Output, path.Join(r.getAppOutputDir(app.ID), "_SUCCESS")} {
			if _, err := hdfsClient.Stat(markerPath); !errors.Is(err, fs.ErrNotExist) {
				id, finished = app.ID, true
				return err
			}
		}
		return nil
	})
	return id, finished, err
}

func (r restRunner) isOffloaded() bool { return r.Target.Name != r.Cluster }

// submitApplication calls onStaged after its last HDFS operation.
func (r restRunner) submitApplication(ctx context.Context, client *yarn.Client, hdfsClient *native.Client, step job.Step, onStaged func()) (id string, err error) {
	jar, localFiles, err := r.findLocalFiles(step)
	if err != nil {
		return "", err
	}
	localFiles = append(localFiles, mapreduce.LocalFile{Name: filepath.Base(jar), Path: jar, Shared: true})

	var plan mapreduce.Plan
	var planning errgroup.Group
	planning.Go(func() (err error) {
		id, err = client.ReserveAppID(ctx)
		return err
	})
	planning.Go(func() error {
		inputs, err := mapreduce.ListInputs(ctx, r.Target.hdfs.WithUser(r.User), hdfsClient, step.Inputs)
		if err == nil && r.isOffloaded() {
			inputs, err = r.Scheduler.LocateSwiftCopies(ctx, inputs)
		}
		if err == nil {
			plan, err = r.Target.planner.Site.BuildPlan(step, inputs, r.Target.planner.Settings, r.Target.planner.Topology)
		}
		return err
	})
	if err := planning.Wait(); err != nil {
		return "", err
	}

	app := job.Application{ID: id, Step: r.CompletedStepCount, SubmittedViaREST: true, Uber: plan.Uber, Offloaded: r.isOffloaded(), Maps: plan.Maps}
	// Delay submission for placement only in uber mode, where the AM reads the input.
	var cordoned <-chan struct{}
	if app.Uber {
		cordoned = r.Target.placer.AnnounceApp(r.Cluster, r.Tag, app)
	}
	if err := r.SaveProgress(func(j *job.Job) { j.Applications = append(j.Applications, app) }); err != nil {
		return id, err
	}
	// Create the scratch directory now, so that a permission error is reported immediately.
	mkdirResult := make(chan error)
	go func() {
		mkdirResult <- r.Target.withHDFSClient(r.User, func(hdfsClient *native.Client) error { return hdfsClient.MkdirAll(getScratchDir(r.Job), 0o755) })
	}()
	step.Output = r.getAppOutputDir(id)
	stager := mapreduce.Stager{HDFS: r.Target.hdfs.WithUser(r.User), Files: hdfsClient, FileSystem: r.Target.FileSystem, Root: r.Target.StagingDir, User: r.User}
	submission, err := stager.StageJob(ctx, id, step, plan, localFiles)
	if err = errors.Join(err, <-mkdirResult); err != nil {
		return id, err
	}
	onStaged()
	if app.Uber {
		select {
		case <-cordoned:
		case <-time.After(cordonTimeout):
		}
	}
	// Ignore cancellation: a canceled request could still reach YARN after the job's cleanup.
	if err := client.SubmitApp(context.WithoutCancel(ctx), submission); err != nil {
		return id, err
	}
	r.Target.placer.AnnounceApp(r.Cluster, r.Tag, app)
	return id, nil
}

type stagingSemaphore chan struct{}

// acquirePermit blocks until a permit is available, in FIFO order. release is idempotent.
func (s stagingSemaphore) acquirePermit(ctx context.Context) (release func(), err error) {
	select {
	case s <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	release = sync.OnceFunc(func() { <-s })
	time.AfterFunc(stagingPermitTimeout, release)
	return release, nil
}
