package bench

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"heddle/bench/experiment"
	"heddle/bench/record"
	"heddle/coordinator/offloadmodel"
	"heddle/coordinator/policy/offload"
	"heddle/coordinator/swiftmonitor"
	"heddle/internal/config"
	"heddle/internal/jsonfile"
)

const (
	trainingFile = "training.jsonl"
	// trainingStepSeconds is the duration of each load level in a training trial.
	trainingStepSeconds = 6
	trainingRounds      = 2
)

func needsModel(a experiment.Arm) bool { return a.Offload.Policy == config.PolicyMPLEX }

// prepareStorage creates the Swift load generator, and trains MPLEX on dataset if an arm requires it. It also returns notes for the report.
func prepareStorage(ctx context.Context, e experiment.Experiment, o Options, dataset Dataset, specs []trialSpec) (generator *LoadGenerator, notes []string, err error) {
	if dataset.LoadGenerator, err = NewLoadGenerator(ctx, dataset.backend, e, o.Log); err != nil {
		return nil, nil, err
	}
	notes = []string{"Every arm's input was in HDFS and in Swift before its trial, and no copying is counted. All output went to HDFS.", dataset.LoadGenerator.formatCapacity()}
	i := slices.IndexFunc(specs, func(s trialSpec) bool { return needsModel(s.arm) })
	if _, err := os.Stat(filepath.Join(o.OutputDir, record.ModelFile)); err == nil || i >= 0 {
		arm := specs[max(i, 0)].arm
		arm.Setup = buildSetup(e, arm, o.OutputDir)
		note, err := prepareModel(ctx, e, o, &dataset, arm)
		if err != nil {
			return nil, nil, err
		}
		notes = append(notes, note)
	}
	o.Log.Info(strings.Join(notes, " "))
	return dataset.LoadGenerator, notes, nil
}

func buildSetup(e experiment.Experiment, arm experiment.Arm, outputDir string) experiment.Setup {
	if arm.Offload.Policy != "" {
		arm.Offload.SLA = e.Storage.SLA
	}
	if needsModel(arm) {
		arm.Offload.Model = filepath.Join(outputDir, record.ModelFile)
	}
	return arm.Setup
}

// prepareModel saves the MPLEX model in o.OutputDir, and returns a note on its accuracy. It trains one only if none is saved and o.ModelFile is empty.
func prepareModel(ctx context.Context, e experiment.Experiment, o Options, dataset *Dataset, arm experiment.Arm) (note string, err error) {
	path := filepath.Join(o.OutputDir, record.ModelFile)
	model, err := offloadmodel.ReadModel(path)
	switch {
	case !errors.Is(err, fs.ErrNotExist):
	case o.ModelFile != "":
		if model, err = offloadmodel.ReadModel(o.ModelFile); err == nil {
			err = jsonfile.WriteFile(path, model)
		}
	default:
		samplesPath := filepath.Join(o.OutputDir, trainingFile)
		if err = collectSamples(ctx, e, *dataset, arm.Setup, samplesPath); err == nil {
			model, err = offloadmodel.TrainModel([]string{samplesPath}, path)
		}
	}
	return offloadmodel.FormatAccuracy(model), err
}

func buildTrainingLoad(round int) (series []float64) {
	loads := []float64{0.1, 0.3, 0.5, 0.2, 0.7, 0.05, 0.4}
	for _, load := range slices.Concat(loads[3*round:], loads[:3*round]) {
		series = append(series, slices.Repeat([]float64{load}, trainingStepSeconds)...)
	}
	return series
}

// collectSamples runs the jobs under the static offload policy while the Swift load varies, and writes the samples to path.
func collectSamples(ctx context.Context, e experiment.Experiment, dataset Dataset, setup experiment.Setup, path string) error {
	setup.Offload.Policy, setup.Offload.Model = config.PolicyStatic, ""
	var samples []byte
	for round := range trainingRounds {
		generator := *dataset.LoadGenerator
		generator.Load, generator.seed = buildTrainingLoad(round), generator.seed+1
		dataset.LoadGenerator = &generator
		dataset.log.Infof("collecting MPLEX's training data (%d of %d)", round+1, trainingRounds)
		if err := dataset.backend.ApplySetup(ctx, setup); err != nil {
			return err
		}
		trial, err := dataset.RunTrial(ctx, "training", true, e.StallTimeout)
		if err != nil {
			return err
		}
		sampleLines, err := os.ReadFile(filepath.Join(dataset.env.CoordinatorDir(), swiftmonitor.SamplesFile))
		if err != nil {
			return err
		}
		// Samples from outside the trial have no Swift load, and would overstate the model's accuracy.
		for line := range bytes.Lines(sampleLines) {
			var s offload.Sample
			if err := json.Unmarshal(line, &s); err != nil {
				dataset.log.Warnf("skipping invalid training sample %.80q: %v", line, err)
			} else if s.Time.After(trial.Started) && s.Time.Sub(trial.Started).Seconds() < trial.Seconds {
				samples = append(samples, line...)
			}
		}
	}
	return os.WriteFile(path, samples, 0o644)
}
