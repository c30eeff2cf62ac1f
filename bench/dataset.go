package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"

	"heddle/bench/backend"
	"heddle/bench/experiment"
	"heddle/bench/workload"
	"heddle/bench/workload/answer"
	"heddle/internal/hadoop/hdfs"
	"heddle/internal/wait"
)

const progressInterval = 10 * time.Second

// Dataset is a workload whose input is in HDFS.
type Dataset struct {
	// LoadGenerator, if not nil, sends requests to Swift during each trial.
	LoadGenerator *LoadGenerator
	// PoolPlan is nil unless a fairshare policy is enabled.
	PoolPlan *PoolPlan

	backend Backend
	env     *backend.Environment
	layout  experiment.Layout
	// strictPlacement is true if HDFS always stores the first replica on the writer's DataNode. By default it skips an overloaded one.
	strictPlacement bool
	jobs            []*loadedJob
	log             logrus.FieldLogger
}

type loadedJob struct {
	workload.Job
	inputDir       string
	replicas       int
	expectedOutput answer.Answer
	// replicaNodes lists, for each input file, the VMs that the NameNode reports as storing a replica.
	replicaNodes [][]string
	// inputPaths are the absolute HDFS paths of the input files.
	inputPaths []string
}

// LoadDataset generates the input of e. If allLocal is true, each block is replicated to every VM of its cluster.
func LoadDataset(ctx context.Context, b Backend, e experiment.Experiment, allLocal bool, log logrus.FieldLogger) (*Dataset, error) {
	d := newDataset(b, e, allLocal, log)
	return d, loadDatasets(ctx, []*Dataset{d})
}

// newDataset plans the input without writing to HDFS.
func newDataset(b Backend, e experiment.Experiment, allLocal bool, log logrus.FieldLogger) *Dataset {
	d := &Dataset{backend: b, env: b.GetEnvironment(), layout: e.Testbed, strictPlacement: e.DeployedVMs == nil, log: log}
	for _, planned := range e.PlanJobs() {
		replicas := e.Workload.Replicas
		if allLocal {
			replicas = len(e.ListClusterVMs(planned.Cluster))
		}
		d.jobs = append(d.jobs, &loadedJob{Job: planned, replicas: replicas, inputDir: fmt.Sprintf("%s/%s-%d/x%d/%s", d.inputDir(), e.Name, e.Seed, replicas, planned.Name)})
	}
	return d
}

func (d *Dataset) inputDir() string { return path.Join(d.env.HDFSDir, "input") }

// loadDatasets writes datasets that have the same jobs. It generates each input file and expected output once.
func loadDatasets(ctx context.Context, datasets []*Dataset) error {
	first := datasets[0]
	var loadedCount atomic.Int32
	progressCtx, stop := context.WithCancel(ctx)
	defer stop()
	go wait.RunPeriodically(progressCtx, progressInterval, func() { first.log.Infof("generating input: %d of %d jobs", loadedCount.Load(), len(first.jobs)) })

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.NumCPU() + 1)
	for jobIndex, job := range first.jobs {
		group.Go(func() error {
			defer loadedCount.Add(1)
			if err := loadJob(ctx, datasets, jobIndex); err != nil {
				return fmt.Errorf("generating %s (check the free disk space): %w", job.inputDir, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func loadJob(ctx context.Context, datasets []*Dataset, jobIndex int) error {
	planned := datasets[0].jobs[jobIndex].Job
	for i, file := range planned.GenerateFiles() {
		var destinations []hdfsDestination
		for _, d := range datasets {
			job := d.jobs[jobIndex]
			destinations = append(destinations, hdfsDestination{d.backend.NewHDFSWriter(job.Cluster, job.Inputs[i%len(job.Inputs)].VM), job.inputDir, job.replicas})
		}
		if err := writeInput(ctx, destinations, file, io.Discard); err != nil {
			return err
		}
	}
	expected := planned.ComputeAnswer()
	for _, d := range datasets {
		d.jobs[jobIndex].expectedOutput = expected
		if err := d.locateBlocks(ctx, d.jobs[jobIndex]); err != nil {
			return err
		}
	}
	return nil
}

func (d *Dataset) locateBlocks(ctx context.Context, job *loadedJob) error {
	// DataNodes report the last replicas to the NameNode shortly after the file is closed.
	return wait.Until(ctx, time.Minute, 200*time.Millisecond, func(ctx context.Context) error {
		blocks, err := d.env.NewHDFSClient(job.Cluster).ListBlocks(ctx, job.inputDir)
		blocks = slices.DeleteFunc(blocks, func(b hdfs.Block) bool { return isHiddenFile(b.File) })
		if err != nil || len(blocks) != len(job.Inputs) {
			return wait.MarkPermanent(errors.Join(err, fmt.Errorf("found %d blocks for %d files", len(blocks), len(job.Inputs))))
		}
		job.replicaNodes, job.inputPaths = nil, nil
		for i, block := range blocks {
			if len(block.Hosts) != job.replicas || d.strictPlacement && !slices.Contains(block.Hosts, job.Inputs[i].VM) {
				return fmt.Errorf("file %s has replicas on %v, expected %d VMs including %s", block.File, block.Hosts, job.replicas, job.Inputs[i].VM)
			}
			job.replicaNodes = append(job.replicaNodes, slices.Sorted(slices.Values(block.Hosts)))
			job.inputPaths = append(job.inputPaths, block.File)
		}
		return nil
	})
}

// filterJobs returns a copy of d with only the jobs for which keep returns true.
func (d *Dataset) filterJobs(keep func(*loadedJob) bool) *Dataset {
	filtered := *d
	filtered.jobs = slices.DeleteFunc(slices.Clone(d.jobs), func(j *loadedJob) bool { return !keep(j) })
	return &filtered
}

func (d *Dataset) removeInput() (err error) {
	for _, job := range d.jobs {
		files, removeErr := d.env.NewHDFSClient(job.Cluster).OpenFileSystem()
		if removeErr == nil {
			removeErr = errors.Join(files.RemoveAll(job.inputDir), files.Close())
		}
		err = errors.Join(err, removeErr)
	}
	return err
}

// isHiddenFile reports whether Hadoop excludes file from a directory's input: its name starts with "_" or ".".
func isHiddenFile(file string) bool { return strings.IndexAny(path.Base(file), "_.") == 0 }

// checkOutput returns how the output in dir differs from job.expectedOutput, or "" if it matches. err reports a read failure.
func (d *Dataset) checkOutput(job *loadedJob, dir string) (mismatch string, err error) {
	files, err := d.env.NewHDFSClient(job.Cluster).OpenFileSystem()
	if err != nil {
		return "", err
	}
	defer files.Close()
	entries, err := files.ReadDir(dir)
	if err != nil {
		return "", err
	}
	checker := job.expectedOutput.NewVerifier()
	for _, entry := range entries {
		if isHiddenFile(entry.Name()) {
			continue
		}
		file, err := files.Open(path.Join(dir, entry.Name()))
		if err != nil {
			return "", err
		}
		if err := errors.Join(file.SetDeadline(time.Now().Add(10*time.Minute)), checker.ReadOutput(file), file.Close()); err != nil {
			return "", err
		}
	}
	return checker.DescribeMismatch(), nil
}
