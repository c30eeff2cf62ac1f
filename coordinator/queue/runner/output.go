package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"

	native "github.com/colinmarc/hdfs/v2"

	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/job"
)

// getScratchDir returns the temporary directory that makes the output commit of j atomic. It is a sibling of j.Output,
// with a "_" prefix that Hadoop ignores. It returns "" if the job writes its output directly.
func getScratchDir(j *job.Job) string {
	if j.Output == "" || job.IsURI(j.Output) {
		return ""
	}
	return path.Join(path.Dir(j.Output), "_"+j.Tag)
}

// GetStepOutput returns the directory that the last step of j writes.
func GetStepOutput(j *job.Job) string {
	if dir := getScratchDir(j); dir != "" {
		return path.Join(dir, "output")
	}
	return j.Output
}

// CommitOutput renames the last step's output directory to e.Output.
func (e Execution) CommitOutput(ctx context.Context) error {
	if getScratchDir(e.Job) == "" {
		return nil
	}
	return e.renameNoReplace(ctx, GetStepOutput(e.Job), e.Output)
}

// renameNoReplace fails if the destination exists. It is idempotent: it succeeds if the rename has already happened.
// It ignores cancellation, because a canceled rename could still complete after the job has restarted on another cluster.
func (e Execution) renameNoReplace(ctx context.Context, from, to string) error {
	return e.Target.withHDFSClient(e.User, func(hdfsClient *native.Client) error {
		if _, err := hdfsClient.Stat(from); errors.Is(err, fs.ErrNotExist) {
			_, err = hdfsClient.Stat(to)
			return err
		}
		err := e.Target.hdfs.WithUser(e.User).RenameNoReplace(context.WithoutCancel(ctx), from, to)
		if errors.Is(err, fs.ErrExist) {
			return mapreduce.PermanentErrorf("output directory %s already exists: it was created after submission and was not overwritten", to)
		}
		return err
	})
}

// CleanUpJob kills the driver and applications of a job that ended with jobErr, and removes the temporary directories of any job.
// If stepsSucceeded is true, output that could not be committed is retained.
func (e Execution) CleanUpJob(ctx context.Context, jobErr error, stepsSucceeded bool) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// A submission that timed out may have started a duplicate application.
	if jobErr != nil || len(e.Applications) > e.CompletedStepCount {
		if err := errors.Join(driverRunner{e}.killProcessGroup(ctx), e.killApplications(ctx)); err != nil {
			return err
		}
		e.killOffloadedApps(ctx)
	}
	var tempDirs []string
	if dir := getScratchDir(e.Job); dir != "" && (jobErr == nil || !stepsSucceeded) {
		tempDirs = append(tempDirs, dir)
	}
	for _, app := range e.Applications {
		if app.SubmittedViaREST || errors.Is(jobErr, ErrKilled) {
			// An AM that exits normally removes its own staging directory.
			tempDirs = append(tempDirs, mapreduce.Stager{Root: e.getAppTarget(app).StagingDir, User: e.User}.GetStagingDir(app.ID))
		}
	}
	if len(tempDirs) == 0 {
		return nil
	}
	return e.Target.withHDFSClient(e.User, func(hdfsClient *native.Client) error { return removeDirs(tempDirs, hdfsClient.RemoveAll) })
}

// removeDirs returns the permanent errors only if no error is transient, so that the caller retries the other directories.
func removeDirs(dirs []string, removeAll func(string) error) error {
	errsByPermanence := map[bool]error{}
	for _, dir := range dirs {
		if err := removeAll(dir); err != nil {
			errsByPermanence[IsPermanent(err)] = errors.Join(errsByPermanence[IsPermanent(err)], fmt.Errorf("removing %s: %w", dir, err))
		}
	}
	return cmp.Or(errsByPermanence[false], errsByPermanence[true])
}
