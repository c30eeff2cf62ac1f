// Package runner runs a job's steps on a Hadoop cluster. Every effect is either persisted first or idempotent,
// so that the coordinator can crash at any point.
package runner

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	native "github.com/colinmarc/hdfs/v2"

	"heddle/coordinator/policy/offload"
	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/job"
	"heddle/internal/rest"
)

// FilesDir, StdoutFile and StderrFile are entries of Execution.Dir. FilesDir holds the uploads, and is the driver's working directory.
const (
	FilesDir   = "files"
	StdoutFile = "stdout"
	StderrFile = "stderr"
)

// ErrKilled is the error of a job that a user killed, through the queue or in YARN.
var ErrKilled = errors.New("killed")

// Runner is one way to run a step: by REST submission, by a driver process, or offloaded to the storage cluster.
type Runner interface {
	// RunStep runs step number CompletedStepCount of the job. After a crash or a transient error, calling it again resumes the step.
	RunStep(ctx context.Context, step job.Step) error
}

// Execution binds a job to the cluster that runs it.
type Execution struct {
	*job.Job
	// SaveProgress applies mutate to the stored job, marks it Running, and updates *Job.
	SaveProgress func(mutate func(*job.Job)) error
	// Dir is the job's local directory.
	Dir string
	// Storage is nil unless offloading is configured. It uses the same HDFS as Target.
	Target, Storage *Cluster
	Scheduler       OffloadScheduler
}

// SelectRunner returns the Runner for step. evictions is nil unless the job is placed on the storage cluster, and receives a value if it is evicted.
func (e Execution) SelectRunner(step job.Step, evictions <-chan offload.ClusterRole) Runner {
	switch {
	case evictions != nil:
		return offloadRunner{e, evictions}
	case e.Target.planner.Site.SupportsRESTSubmission(step):
		return restRunner{e}
	default:
		return driverRunner{e}
	}
}

func (e Execution) withTarget(target *Cluster) Execution {
	e.Target = target
	return e
}

func (e Execution) getFilesDir() string { return filepath.Join(e.Dir, FilesDir) }

// IsPermanent reports whether err would recur on a retry.
func IsPermanent(err error) bool {
	_, isPermanentError := errors.AsType[mapreduce.PermanentError](err)
	status, isStatusError := errors.AsType[*rest.StatusError](err)
	var remote native.Error
	isRemoteError := errors.As(err, &remote)
	return isPermanentError || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) ||
		isStatusError && status.Code >= http.StatusBadRequest && status.Code < http.StatusInternalServerError && !isTransient(status.Message) ||
		isRemoteError && !isTransient(remote.Exception())
}

func isTransient(exception string) bool {
	return strings.HasSuffix(exception, ".IOException") ||
		slices.ContainsFunc([]string{"SafeModeException", "RetriableException", "StandbyException"}, func(name string) bool { return strings.Contains(exception, name) })
}

const uploadedBinaryName = "heddle"

// BuildSteps returns the steps of j. j.Properties override a benchmark's properties.
func (c *Cluster) BuildSteps(j *job.Job, catalog job.Catalog) (steps []job.Step, err error) {
	output := GetStepOutput(j)
	steps = []job.Step{{Inputs: j.Inputs, Output: output, Streaming: j.Streaming, Jar: j.Jar, Hive: j.Hive}}
	if j.Benchmark != nil {
		program := cmp.Or(c.Jobs.Program, "./"+uploadedBinaryName)
		steps, err = catalog(*j.Benchmark, job.BenchmarkPaths{Program: program, Input: j.Inputs[0], Output: output, TempDir: getScratchDir(j)})
		if err != nil {
			return nil, mapreduce.PermanentErrorf("%w", err)
		}
	}
	for i := range steps {
		properties := mapreduce.Properties(steps[i].Properties).WithOverrides(mapreduce.ResolveDeprecatedNames(j.Properties))
		if _, hasName := properties["mapreduce.job.name"]; !hasName && steps[i].Hive == nil {
			properties["mapreduce.job.name"] = j.GetDisplayName()
		}
		if j.Benchmark != nil && steps[i].MaxCombinedSplitBytes == 0 {
			delete(properties, mapreduce.CombinedSplitSizeProperty) // Its result depends on its splits.
		}
		for _, tagProperty := range []string{"mapreduce.job.tags", "hive.query.tag"} {
			properties[tagProperty] = strings.Trim(properties[tagProperty]+","+j.Tag, ",")
		}
		steps[i].Properties = properties
	}
	return steps, nil
}

// findLocalFiles returns the Hadoop jar that contains the program of step, or "" if it needs none, and the files that its tasks need.
func (e Execution) findLocalFiles(step job.Step) (jar string, files []mapreduce.LocalFile, err error) {
	switch {
	case step.Streaming != nil:
		jar, err = mapreduce.FindJar(e.Target.Jobs.HadoopHome, mapreduce.StreamingJar)
	case step.Example != nil:
		jar, err = mapreduce.FindJar(e.Target.Jobs.HadoopHome, mapreduce.ExamplesJar)
	}
	for _, name := range e.Files {
		files = append(files, mapreduce.LocalFile{Name: name, Path: filepath.Join(e.getFilesDir(), name)})
	}
	if err == nil && e.Benchmark != nil && step.Streaming != nil && e.Target.Jobs.Program == "" && !slices.Contains(e.Files, uploadedBinaryName) {
		var program string
		program, err = os.Executable()
		files = append(files, mapreduce.LocalFile{Name: uploadedBinaryName, Path: program, Shared: true})
	}
	return jar, files, err
}
