// Package bench runs experiments: the same workload under several arms (configurations), for comparison.
package bench

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/shirou/gopsutil/v3/mem"
	"github.com/sirupsen/logrus"

	"heddle/bench/backend/sim"
	"heddle/bench/experiment"
	"heddle/bench/record"
	"heddle/coordinator/offloadmodel"
	"heddle/internal/config"
	"heddle/internal/jsonfile"
)

// Options configures the output directory, arms and input files of a run.
type Options struct {
	OutputDir string
	// Arms limits the run to those named.
	Arms        []string
	TestbedName string
	// DeploymentFile is the configuration file for the cluster engine.
	DeploymentFile string
	// ModelFile is a pretrained model. If set, mplex arms skip training.
	ModelFile string
	// ConstantsFile overrides the simulator's built-in constants.
	ConstantsFile string
	// Program is the heddle binary, and Version its version.
	Program, Version string
	Log              logrus.FieldLogger
}

// LoadExperiment loads the experiment at path for engine, and rejects a simulated arm whose properties are not modelled.
func LoadExperiment(path, engine string) (experiment.Experiment, error) {
	return experiment.Load(path, engine, sim.ValidateScheduling)
}

// Run runs the trials that are missing from o.OutputDir. The simulator reruns all trials.
func Run(ctx context.Context, e experiment.Experiment, o Options) error {
	if len(e.Sweep) > 0 {
		return runSweep(ctx, e, o)
	}
	specs, err := listTrials(e, o.Arms)
	if err != nil {
		return err
	}
	// The coordinator receives paths under OutputDir, so it must be absolute.
	if o.OutputDir, err = filepath.Abs(o.OutputDir); err != nil {
		return err
	}
	if o.ModelFile != "" {
		if _, err := offloadmodel.ReadModel(o.ModelFile); err != nil {
			return err
		}
	}
	previous, savedTrials, err := loadSavedTrials(e, o.OutputDir)
	if err != nil {
		return err
	}
	if e.Testbed.Simulated {
		return simulateExperiment(ctx, e, o, specs, savedTrials)
	}
	if len(savedTrials) > 0 {
		e = e.ApplyRunSettings(previous)
	} else {
		memory, err := mem.VirtualMemoryWithContext(ctx)
		if err != nil {
			return err
		}
		var reason string
		if e.Concurrency, reason = chooseConcurrency(e, specs, config.Bytes(memory.Available)); reason != "" {
			o.Log.Infof("the arms alternate, because %s", reason)
		}
	}
	groups := groupTrials(e, specs, savedTrials, e.Concurrency)
	if len(savedTrials) > 0 {
		o.Log.Infof("resuming %s: %d trials saved, %d remaining, concurrency %d", o.OutputDir, len(savedTrials), len(slices.Concat(groups...)), e.Concurrency)
	}
	if len(groups) == 0 {
		return nil
	}
	if e.Engine == record.BackendCluster {
		return runOnCluster(ctx, e, o, groups, savedTrials)
	}
	return runOnTestbed(ctx, e, o, groups)
}

func writeRunMetadata(e experiment.Experiment, o Options, versions map[string]string, notes ...string) error {
	versions["heddle"] = o.Version
	run := record.Run{
		Format: record.FormatVersion, Experiment: e.Name, Description: e.Description, Backend: e.Engine, Seed: e.Seed, Arms: e.ListArmNames(), Notes: notes, Versions: versions,
		SeedPerRepeat: !e.SharedSeed, Concurrency: e.Concurrency,
	}
	if err := jsonfile.WriteFile(filepath.Join(o.OutputDir, record.RunFile), run); err != nil {
		return err
	}
	return config.WriteYAML(filepath.Join(o.OutputDir, record.ExperimentFile), e)
}

// loadSavedTrials returns the trials that a previous run of e saved in dir. It rejects any other non-empty directory.
func loadSavedTrials(e experiment.Experiment, dir string) (run record.Run, trials []record.Trial, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0 {
		return run, nil, nil
	}
	run, trials, err = record.ReadRun(dir)
	if err != nil {
		return run, nil, fmt.Errorf("%w: set --out to a new or empty directory", err)
	}
	if len(trials) == 0 {
		return run, nil, nil
	}
	if run.Backend != e.Engine {
		return run, nil, fmt.Errorf("directory %s contains results for --engine %s: set --out to a new directory", dir, run.Backend)
	}
	previous, err := LoadExperiment(filepath.Join(dir, record.ExperimentFile), run.Backend)
	if err != nil {
		return run, nil, err
	}
	if !e.CanResume(previous, trials) {
		return run, nil, fmt.Errorf("directory %s contains results for different settings (see its %s): set --out to a new directory", dir, record.ExperimentFile)
	}
	return run, trials, nil
}
