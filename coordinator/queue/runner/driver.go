package runner

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/job"
)

// driverRunner runs a step with the cluster's hadoop or hive command.
type driverRunner struct{ Execution }

func (r driverRunner) RunStep(ctx context.Context, step job.Step) error {
	if err := r.Target.driverSemaphore.Acquire(ctx, 1); err != nil {
		return err
	}
	err := r.startOnce(step)
	if err == nil {
		err = r.waitForExit(ctx)
	}
	r.Target.driverSemaphore.Release(1)
	if ctx.Err() != nil || err != nil && !IsPermanent(err) {
		return errors.Join(err, context.Cause(ctx))
	}
	statuses, listErr := r.syncApplications(ctx)
	for i, status := range statuses {
		// Hadoop's examples ignore their jobs' final status. A user's driver may have recovered from any failure except the last.
		failsJob := err != nil || step.Example != nil || i == len(statuses)-1
		switch {
		case err == nil && !status.IsFinal():
			// The driver exited without waiting for this application.
			if status, err = r.Target.waitForFinalStatus(ctx, r.User, status.ID); err == nil {
				err = r.Target.diagnoseFailure(ctx, status)
			}
		case failsJob && status.FinalStatus == "FAILED":
			return errors.Join(err, r.Target.diagnoseFailure(ctx, status))
		}
	}
	if err != nil && listErr != nil {
		r.Target.log.WithError(listErr).Warnf("failed to record the applications of job %d after its driver failed", r.ID)
	}
	return cmp.Or(err, listErr)
}

// prepareCommand writes the driver's script and configuration, and returns its command line and environment.
func (r driverRunner) prepareCommand(step job.Step) (argv, env []string, err error) {
	jar, files, err := r.findLocalFiles(step)
	if err != nil {
		return nil, nil, err
	}
	launchers, conf := job.NewLaunchers(*r.Target.Jobs, jar), r.getStepPath("conf")
	launchers.Script = r.getStepPath("script.hql")
	for _, file := range files {
		launchers.Files = append(launchers.Files, "file://"+job.EscapePath(file.Path)+"#"+file.Name)
	}
	if step.Hive != nil {
		err = os.WriteFile(launchers.Script, []byte(step.Hive.Script), 0o600)
	}
	if err == nil {
		err = writeConfigOverlay(conf, r.Target.Jobs.HadoopConf, r.Target.planner.Site.BuildDriverOverrides(step.Properties, *r.Target.Jobs))
	}
	return step.BuildCommand(launchers), r.Target.BuildEnvironment(conf, r.User), err
}

// writeConfigOverlay creates dir as the configuration in siteDir plus properties. Every driver loads them
// from there, and can still override them.
func writeConfigOverlay(dir, siteDir string, properties mapreduce.Properties) error {
	entries, err := os.ReadDir(siteDir)
	if err = errors.Join(err, os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	includes := map[string][]string{}
	for _, entry := range entries {
		if original := filepath.Join(siteDir, entry.Name()); slices.Contains(mapreduce.ListSiteFiles(), entry.Name()) {
			includes[entry.Name()] = []string{(&url.URL{Scheme: "file", Path: original}).String()}
		} else {
			err = errors.Join(err, os.Symlink(original, filepath.Join(dir, entry.Name())))
		}
	}
	// Write properties to every site file: Hadoop loads each at a different time, after defaults that would override earlier values.
	for _, name := range mapreduce.ListSiteFiles() {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), properties.EncodeXML(includes[name]...), 0o600))
	}
	return err
}
