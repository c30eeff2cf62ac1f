package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"

	"heddle/bench/experiment"
	"heddle/bench/record"
	"heddle/bench/report"
	"heddle/bench/workload"
	"heddle/coordinator/policy/profile"
	"heddle/internal/config"
	"heddle/internal/jsonfile"
)

// runner runs groups of measured trials, and saves them.
type runner struct {
	Options
	// experiment is scaled to its concurrency.
	experiment    experiment.Experiment
	backends      []*backendState
	profiles      *profile.Store
	loadGenerator *LoadGenerator
}

// backendState is one testbed or deployment, and the datasets loaded on it.
type backendState struct {
	Backend
	seed uint64
	// datasets is keyed by Arm.AllLocal.
	datasets map[bool]*Dataset
}

// runGroups requires one entry in backends for each concurrent trial. versions and notes are saved in the run's metadata.
func runGroups(ctx context.Context, e experiment.Experiment, o Options, backends []Backend, groups []trialGroup, versions map[string]string, notes ...string) error {
	if err := writeRunMetadata(e, o, versions, notes...); err != nil {
		return err
	}
	r := &runner{Options: o, experiment: e.ScaleToConcurrency()}
	for _, backend := range backends {
		r.backends = append(r.backends, &backendState{Backend: backend})
	}
	o.Log.Info("warming up the daemons")
	if err := runConcurrently(ctx, len(backends), func(ctx context.Context, i int) error { return runWarmUpJobs(ctx, r.experiment, backends[i], o.Log) }); err != nil {
		return fmt.Errorf("warming up: %w", err)
	}
	for i, group := range groups {
		o.Log.Infof("%s, seed %d (%d of %d): setting up", strings.Join(group.listArmNames(), " and "), group[0].seed, i+1, len(groups))
		datasets, err := r.loadInput(ctx, group)
		if err != nil {
			return err
		}
		if i == 0 {
			storageNotes, err := r.prepareTrials(ctx, datasets[0], slices.Concat(groups...))
			if err != nil {
				return err
			}
			if err := writeRunMetadata(e, o, versions, append(notes, storageNotes...)...); err != nil {
				return err
			}
		}
		trials, err := r.runGroup(ctx, group, datasets)
		if err != nil {
			return err
		}
		if err := r.saveGroup(group, trials); err != nil {
			return err
		}
	}
	return nil
}

// runConcurrently calls run for each index below count, and cancels the other calls if one fails.
func runConcurrently(ctx context.Context, count int, run func(ctx context.Context, index int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for i := range count {
		group.Go(func() error { return run(ctx, i) })
	}
	return group.Wait()
}

// runWarmUpJobs runs a few tasks on every VM, unthrottled. A NodeManager's first containers use much more CPU than
// later ones, which would bias the results against the first arm.
func runWarmUpJobs(ctx context.Context, e experiment.Experiment, backend Backend, log logrus.FieldLogger) error {
	e.Name += "-warm-up"
	mapCount := len(e.ListClusterVMs(e.Testbed.ClusterNames()[0])) * min(e.Testbed.VCPUs, 2)
	e.Workload = workload.Mix{Block: 1 << 20, Replicas: 1, Jobs: []workload.Group{{Kind: "aggregation", Count: 1, Maps: mapCount}}}
	dataset, err := LoadDataset(ctx, backend, e, false, log)
	if err != nil {
		return err
	}
	if e.Testbed.StorageYARN {
		storageJob := *dataset.jobs[0]
		storageJob.Name, storageJob.Cluster = storageJob.Name+"-storage", config.StorageCluster
		dataset.jobs = append(dataset.jobs, &storageJob)
	}
	_, err = dataset.RunTrial(ctx, "warm-up", false, e.StallTimeout)
	return err
}

func (r *runner) selectBackend(group trialGroup, index int) *backendState {
	return r.backends[group.selectTestbed(index, len(r.backends))]
}

// loadInput returns a dataset for each trial of group. It generates those that are missing, and deletes those of an earlier seed.
func (r *runner) loadInput(ctx context.Context, group trialGroup) ([]*Dataset, error) {
	e := r.experiment
	e.Seed = group[0].seed
	var datasets, missing []*Dataset
	for i, spec := range group {
		b, allLocal := r.selectBackend(group, i), spec.arm.AllLocal
		if b.datasets == nil || b.seed != e.Seed {
			for _, dataset := range b.datasets {
				if err := dataset.removeInput(); err != nil {
					return nil, err
				}
			}
			b.seed, b.datasets = e.Seed, map[bool]*Dataset{}
		}
		if b.datasets[allLocal] == nil {
			b.datasets[allLocal] = newDataset(b.Backend, e, allLocal, r.Log)
			missing = append(missing, b.datasets[allLocal])
		}
		datasets = append(datasets, b.datasets[allLocal])
	}
	if len(missing) == 0 {
		return datasets, nil
	}
	err := loadDatasets(ctx, missing)
	if err == nil && e.Storage != nil {
		err = missing[0].MirrorToSwift(ctx)
	}
	// Flush dirty pages, so that writeback of the input does not overlap the trials.
	syscall.Sync()
	return datasets, err
}

// prepareTrials learns the profiles and the model that specs require, and creates the Swift load generator. It returns notes for the report.
func (r *runner) prepareTrials(ctx context.Context, dataset *Dataset, specs []trialSpec) (notes []string, err error) {
	e := r.experiment
	if i := slices.IndexFunc(e.Arms, func(a experiment.Arm) bool { return a.NeedsJobProfiles() }); i >= 0 {
		if r.profiles, err = learnProfiles(ctx, e, r.OutputDir, dataset, e.Arms[i].Setup); err != nil {
			return nil, fmt.Errorf("learning profiles: %w", err)
		}
	}
	if e.Storage != nil {
		r.loadGenerator, notes, err = prepareStorage(ctx, e, r.Options, *dataset, specs)
	}
	return notes, err
}

// runGroup starts the jobs of all trials simultaneously, and reads no output until all have ended.
func (r *runner) runGroup(ctx context.Context, group trialGroup, datasets []*Dataset) (results []record.Trial, err error) {
	trials := make([]*trial, len(group))
	forEachTrial := func(step func(context.Context, int) error) {
		if err != nil {
			return
		}
		err = runConcurrently(ctx, len(group), func(ctx context.Context, i int) error {
			if err := step(ctx, i); err != nil {
				return fmt.Errorf("arm %s: %w", group[i].arm.Name, err)
			}
			return nil
		})
	}
	forEachTrial(func(ctx context.Context, i int) (err error) {
		datasets[i], err = r.applyArm(ctx, group[i], datasets[i])
		return err
	})
	forEachTrial(func(_ context.Context, i int) (err error) {
		// The trial's measurement outlives this step's context.
		trials[i], err = datasets[i].newTrial(ctx)
		return err
	})
	started, stopSampling := time.Now(), sampleMachineSpeed(ctx, r.Log)
	forEachTrial(func(ctx context.Context, i int) error {
		return trials[i].runJobs(ctx, started, group[i].arm.Name, group[i].arm.UseQueue, r.experiment.StallTimeout)
	})
	speed := stopSampling()
	forEachTrial(func(ctx context.Context, i int) error {
		t := trials[i]
		// Unthrottle stops the agents, whose final vCPU changes must not be recorded in the trial.
		err := t.collectVCPUChanges(ctx)
		if throttled, ok := t.backend.(interface{ Unthrottle(context.Context) error }); ok && err == nil {
			err = throttled.Unthrottle(ctx)
		}
		if err == nil {
			err = t.collectJobs(ctx)
		}
		if err == nil && group[i].arm.Fairshare.Grow == config.GrowTransientCore {
			err = t.removeInput()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for i, t := range trials {
		t.result.MachineSpeed = speed
		results = append(results, group[i].labelTrial(t.result))
	}
	return results, nil
}

func (s trialSpec) labelTrial(trial record.Trial) record.Trial {
	trial.Arm, trial.Repeat, trial.Seed, trial.Elastic = s.arm.Name, s.repeat, s.seed, s.arm.Locality.Policy == config.PolicyHeddle
	return trial
}

// applyArm configures dataset.backend for spec.arm, and returns the dataset that the arm runs.
func (r *runner) applyArm(ctx context.Context, spec trialSpec, dataset *Dataset) (_ *Dataset, err error) {
	e := r.experiment
	e.Seed = spec.seed
	arm := newTrialSpec(e, spec.arm.Name, spec.repeat).arm
	setup := buildSetup(e, arm, r.OutputDir)
	setup.Profiles = r.profiles
	// Profiling warmed up the ResourceManagers of one backend. Skip their restart if it is the only backend and all arms have equal Scheduling.
	setup.KeepYARN = r.profiles != nil && len(r.backends) == 1 &&
		!slices.ContainsFunc(e.Arms, func(a experiment.Arm) bool { return !reflect.DeepEqual(a.Scheduling, arm.Scheduling) })
	if err := dataset.backend.ApplySetup(ctx, setup); err != nil {
		return nil, err
	}
	if arm.Fairshare.Grow == config.GrowTransientCore {
		// The pool nodes joined in ApplySetup, and must store their share of the input.
		if dataset, err = dataset.reloadOnDataNodes(ctx, e, arm); err != nil {
			return nil, err
		}
	}
	dataset = dataset.filterJobs(func(j *loadedJob) bool { return arm.JobKind == "" || j.Kind == arm.JobKind })
	if arm.Fairshare.Policy != "" {
		dataset.PoolPlan = &PoolPlan{ShrinkNodeCount: arm.ShrinkNodeCount, DepartingClusters: e.ListDepartingClusters(arm)}
	}
	if r.loadGenerator != nil {
		dataset.LoadGenerator = new(*r.loadGenerator)
		dataset.LoadGenerator.seed = spec.seed
	}
	return dataset, nil
}

func (r *runner) saveGroup(group trialGroup, trials []record.Trial) error {
	_, saved, err := record.ReadRun(r.OutputDir)
	if err != nil {
		return err
	}
	id := rand.Text()[:8]
	for i, trial := range trials {
		if len(r.backends) > 1 {
			trial.Group = &record.Group{ID: id, Arms: group.listArmNames(), Testbed: group.selectTestbed(i, len(r.backends)) + 1}
		}
		path := trial.ChoosePath(r.OutputDir, saved)
		err = errors.Join(err, jsonfile.WriteFile(path, trial))
		if group[i].arm.Locality.Policy != "" {
			log, logErr := os.ReadFile(r.selectBackend(group, i).GetEnvironment().CoordinatorLogPath)
			if logErr == nil {
				logErr = os.WriteFile(strings.TrimSuffix(path, "json")+"log", log, 0o644)
			}
			err = errors.Join(err, logErr)
		}
		r.Log.Infof("%s, seed %d: %s", trial.Arm, trial.Seed, report.FormatProgressLine(trial))
	}
	if err == nil {
		_, err = report.WriteReport(r.OutputDir)
	}
	return err
}
