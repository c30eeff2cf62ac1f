package bench

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"heddle/bench/backend/sim"
	"heddle/bench/experiment"
	"heddle/bench/record"
	"heddle/bench/report"
	"heddle/bench/workload"
	"heddle/coordinator/offloadmodel"
	"heddle/coordinator/policy/offload"
	"heddle/coordinator/policy/profile"
	"heddle/internal/config"
	"heddle/internal/jsonfile"
)

// simulation is an experiment with the constants, profiles and model that its trials start with. The last two are learned as on the testbed.
type simulation struct {
	experiment.Experiment
	constants sim.Constants
	profiles  *profile.Store
	// model.Format is 0 until the model is trained or loaded.
	model offload.Model
}

// simulateExperiment also reruns savedTrials, so that a run directory never mixes two models or two versions of a policy.
func simulateExperiment(ctx context.Context, e experiment.Experiment, o Options, specs []trialSpec, savedTrials []record.Trial) (err error) {
	for _, trial := range savedTrials {
		if !slices.ContainsFunc(specs, func(s trialSpec) bool { return s.matchesTrial(trial) }) {
			specs = append(specs, newTrialSpec(e, trial.Arm, trial.Repeat))
		}
	}
	s := &simulation{Experiment: e}
	if s.constants, err = sim.ReadConstants(o.ConstantsFile); err == nil && o.ModelFile != "" {
		s.model, err = offloadmodel.ReadModel(o.ModelFile)
	}
	if err != nil {
		return err
	}
	if err := s.prepareTrials(ctx, specs); err != nil {
		return err
	}
	var notes []string
	if s.model.Format != 0 {
		notes = append(notes, offloadmodel.FormatAccuracy(s.model))
	}
	if err := writeRunMetadata(e, o, map[string]string{"constants": s.constants.ComputeChecksum()}, notes...); err != nil {
		return err
	}
	if s.model.Format != 0 {
		err = jsonfile.WriteFile(filepath.Join(o.OutputDir, record.ModelFile), s.model)
	}
	return errors.Join(err, s.runTrials(ctx, specs, func(_ int, trial record.Trial) error {
		o.Log.Infof("%s, %s: %s", filepath.Base(o.OutputDir), trial.Arm, report.FormatProgressLine(trial))
		return jsonfile.WriteFile(record.BuildTrialPath(o.OutputDir, trial.Arm, trial.Repeat, "json"), trial)
	}))
}

// runTrials simulates specs in parallel, and calls handleResult with each index and trial.
func (s *simulation) runTrials(ctx context.Context, specs []trialSpec, handleResult func(int, record.Trial) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, spec := range specs {
		group.Go(func() error {
			result, err := sim.Run(ctx, s.buildTrial(spec))
			if err != nil {
				return fmt.Errorf("arm %s: %w", spec.arm.Name, err)
			}
			return handleResult(i, spec.labelTrial(result.Trial))
		})
	}
	return group.Wait()
}

func (s *simulation) buildTrial(spec trialSpec) sim.Trial {
	e, arm := s.Experiment, spec.arm
	e.Seed = spec.seed
	t := sim.Trial{
		Constants: s.constants, Layout: e.Testbed, Setup: arm.Setup, Replicas: e.Workload.Replicas, UseQueue: arm.UseQueue,
		ShrinkNodeCount: arm.ShrinkNodeCount, DepartingClusters: e.ListDepartingClusters(arm), Model: s.model, Seed: e.Seed, Repeat: uint64(spec.repeat), StallTimeout: e.StallTimeout,
	}
	t.PlanJobs = func(poolDataNodes []experiment.VM) []workload.Job {
		e.PoolDataNodes = poolDataNodes
		if arm.Fairshare.Grow == config.GrowTransientCore {
			e = e.FilterJobsForArm(arm)
		}
		return slices.DeleteFunc(e.PlanJobs(), func(j workload.Job) bool { return arm.JobKind != "" && j.Kind != arm.JobKind })
	}
	t.Setup.Profiles = s.profiles
	if arm.AllLocal {
		t.Replicas = e.Testbed.HostCount * e.Testbed.VMsPerHost
	}
	if load := e.Storage; load != nil {
		t.StorageLoad = &sim.StorageLoad{Load: load.Load, ReadPercents: load.ReadPercents, SLA: load.SLA, PeriodSeconds: load.ComputePeriod()}
	}
	return t
}

// prepareTrials learns the profiles and trains the model that specs require.
func (s *simulation) prepareTrials(ctx context.Context, specs []trialSpec) (err error) {
	if i := slices.IndexFunc(s.Arms, func(a experiment.Arm) bool { return a.NeedsJobProfiles() }); i >= 0 {
		if s.profiles, err = s.learnProfiles(ctx, s.Arms[i].Setup); err != nil {
			return fmt.Errorf("learning profiles: %w", err)
		}
	}
	if i := slices.IndexFunc(specs, func(t trialSpec) bool { return needsModel(t.arm) }); i >= 0 && s.model.Format == 0 {
		if s.model, err = s.trainModel(ctx, specs[i].arm); err != nil {
			return fmt.Errorf("training MPLEX: %w", err)
		}
	}
	return nil
}

func (s *simulation) learnProfiles(ctx context.Context, setup experiment.Setup) (*profile.Store, error) {
	t := s.buildTrial(trialSpec{arm: experiment.Arm{UseQueue: true, Setup: buildProfilingSetup(setup)}, seed: s.Seed})
	t.StorageLoad, t.PlanJobs = nil, func([]experiment.VM) (profilingJobs []workload.Job) {
		seen := map[string]bool{}
		for _, job := range s.PlanJobs() {
			job.SubmitOffset, job.Urgent = 0, false
			if !seen[job.FormatRuntimeClass()] {
				seen[job.FormatRuntimeClass()], profilingJobs = true, append(profilingJobs, job)
			}
		}
		return profilingJobs
	}
	result, err := sim.Run(ctx, t)
	return result.Profiles, err
}

func (s *simulation) trainModel(ctx context.Context, arm experiment.Arm) (offload.Model, error) {
	var samples []offload.Sample
	arm.Offload.Policy = config.PolicyStatic
	for round := range trainingRounds {
		t := s.buildTrial(trialSpec{arm, round + experiment.MaxRepeats + 1, s.Seed})
		t.StorageLoad.Load = buildTrainingLoad(round)
		result, err := sim.Run(ctx, t)
		if err != nil {
			return offload.Model{}, err
		}
		samples = append(samples, result.Samples...)
	}
	return offload.TrainModel(samples)
}
