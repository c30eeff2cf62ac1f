package bench

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"heddle/bench/backend/sim"
	"heddle/bench/experiment"
	"heddle/bench/record"
	"heddle/bench/report"
	"heddle/internal/table"
)

// measuredRun is a run on a testbed or deployment, for comparison with the simulator.
type measuredRun struct {
	experiment experiment.Experiment
	run        record.Run
	trials     []record.Trial
}

func readMeasuredRuns(dirs []string) (runs []measuredRun, err error) {
	for _, dir := range dirs {
		var m measuredRun
		if m.run, m.trials, err = record.ReadRun(dir); err != nil {
			return nil, err
		}
		if m.experiment, err = LoadExperiment(filepath.Join(dir, record.ExperimentFile), record.BackendSimulator); err != nil {
			return nil, err
		}
		m.experiment = m.experiment.ApplyRunSettings(m.run).ScaleToConcurrency()
		m.trials = slices.DeleteFunc(m.trials, func(t record.Trial) bool { return !slices.Contains(m.experiment.ListArmNames(), t.Arm) })
		if m.run.Backend == record.BackendSimulator || len(m.trials) == 0 {
			return nil, fmt.Errorf("run directory %s contains no measured trial", dir)
		}
		if err := report.SummariseRun(m.run, m.trials).Err(); err != nil {
			return nil, fmt.Errorf("run directory %s has invalid results: %w", dir, err)
		}
		runs = append(runs, m)
	}
	return runs, nil
}

// simulateTrials returns one simulated trial for each of m.trials.
func (m measuredRun) simulateTrials(ctx context.Context, constants sim.Constants) ([]record.Trial, error) {
	s, simulatedTrials := &simulation{Experiment: m.experiment, constants: constants}, make([]record.Trial, len(m.trials))
	var specs []trialSpec
	for _, trial := range m.trials {
		specs = append(specs, newTrialSpec(m.experiment, trial.Arm, trial.Repeat))
	}
	if err := s.prepareTrials(ctx, specs); err != nil {
		return nil, err
	}
	err := s.runTrials(ctx, specs, func(i int, simulatedTrial record.Trial) error {
		simulatedTrial.Group = m.trials[i].Group
		simulatedTrials[i] = simulatedTrial
		return nil
	})
	return simulatedTrials, err
}

// Prediction is an arm's measured and simulated metrics. ThroughputRatio is relative to the Baseline arm.
type Prediction struct {
	Experiment string `json:"experiment"`
	Arm        string `json:"arm"`
	Baseline   string `json:"baseline"`
	RunCount   int    `json:"runs"`
	// In each pair, index 0 is measured and index 1 is simulated.
	JobsPerHour          [2]float64 `json:"jobs_per_hour"`
	ThroughputRatio      [2]float64 `json:"ratio"`
	LocalMapFraction     [2]float64 `json:"local_map_fraction"`
	HostLocalMapFraction [2]float64 `json:"host_local_map_fraction"`
}

// Predictions has one Prediction for each arm of each run.
type Predictions []Prediction

// PredictRuns simulates the measured runs in dirs. The baseline is the first arm with the highest repeat count.
func PredictRuns(ctx context.Context, dirs []string, constants sim.Constants) (predictions Predictions, err error) {
	runs, err := readMeasuredRuns(dirs)
	if err != nil {
		return nil, err
	}
	for _, m := range runs {
		simulatedTrials, err := m.simulateTrials(ctx, constants)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", m.run.Experiment, err)
		}
		actual, simulated := report.SummariseRun(m.run, m.trials), report.SummariseRun(m.run, simulatedTrials)
		baseline := m.run.Arms[slices.IndexFunc(m.run.Arms, func(arm string) bool { return actual.Arms[arm].Repeats == actual.Repeats })]
		getMetricPair := func(arm string, metric report.Metric) [2]float64 {
			return [2]float64{actual.Arms[arm].Metrics[metric.Key], simulated.Arms[arm].Metrics[metric.Key]}
		}
		for _, arm := range m.run.Arms {
			if throughput, baselineThroughput := getMetricPair(arm, report.JobsPerHour), getMetricPair(baseline, report.JobsPerHour); throughput[0] > 0 && baselineThroughput[1] > 0 {
				predictions = append(predictions, Prediction{
					m.run.Experiment, arm, baseline, actual.Arms[arm].Repeats, throughput, [2]float64{throughput[0] / baselineThroughput[0], throughput[1] / baselineThroughput[1]},
					getMetricPair(arm, report.LocalMapFraction), getMetricPair(arm, report.HostLocalMapFraction),
				})
			}
		}
	}
	return predictions, nil
}

// PrintTable writes one row for each arm to w.
func (predictions Predictions) PrintTable(w io.Writer) error {
	rows := table.New("experiment", "arm", "runs", "jobs/hour", "against", "ratio", "error", "vm-local", "host-local")
	formatPair := func(format string, pair [2]float64, scale float64) string {
		return fmt.Sprintf(format+" / "+format, scale*pair[0], scale*pair[1])
	}
	for _, p := range predictions {
		rows.AddRow(p.Experiment, p.Arm, p.RunCount, formatPair("%.0f", p.JobsPerHour, 1), p.Baseline, formatPair("%.2f", p.ThroughputRatio, 1), fmt.Sprintf("%+.0f%%", 100*(p.ThroughputRatio[1]/p.ThroughputRatio[0]-1)),
			formatPair("%.0f%%", p.LocalMapFraction, 100), formatPair("%.0f%%", p.HostLocalMapFraction, 100))
	}
	if err := table.PrintTables(w, rows); err != nil {
		return err
	}
	_, err := fmt.Fprintln(w, "\nEach pair is measured / simulated.")
	return err
}
