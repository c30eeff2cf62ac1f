package report

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"heddle/bench/record"
	"heddle/internal/config"
	"heddle/internal/jsonfile"
)

// Summary is the content of summary.json.
type Summary struct {
	Format     int            `json:"format"`
	Experiment string         `json:"experiment"`
	Engine     string         `json:"engine"`
	Repeats    int            `json:"repeats"`
	Arms       map[string]Arm `json:"arms"`
	// Concurrency is copied from record.Run.
	Concurrency int           `json:"concurrency,omitempty"`
	Paired      *PairedRatios `json:"paired,omitempty"`

	run         record.Run
	trialsByArm map[string][]record.Trial
	// armNames lists the arms that have trials, with the baseline first.
	armNames    []string
	trialErrors []error
	// energySource is "measured" or "modelled".
	energySource string
}

// Arm holds an arm's medians over its repeats.
type Arm struct {
	Metrics  Metrics
	Repeats  int
	Ranges   map[string][2]float64
	Clusters map[string]Metrics
	// Queues is keyed by "cluster/queue".
	Queues map[string]Metrics

	name          string
	repeatMetrics []Metrics
}

// MarshalJSON inlines a.Metrics as top-level keys.
func (a Arm) MarshalJSON() ([]byte, error) {
	all := map[string]any{"repeats": a.Repeats, "spread": a.Ranges, "clusters": a.Clusters}
	if len(a.Queues) > 0 {
		all["queues"] = a.Queues
	}
	for key, value := range a.Metrics {
		all[key] = value
	}
	return json.Marshal(all)
}

func readSummary(dir string) (Summary, error) {
	run, trials, err := record.ReadRun(dir)
	if err != nil {
		return Summary{}, err
	}
	s := SummariseRun(run, trials)
	if len(s.armNames) == 0 {
		err = fmt.Errorf(`%s contains no finished trial: run "heddle bench run" with the same --out to resume it`, dir)
	}
	return s, err
}

// WriteReport computes the summary of the run in dir, and writes summary.json and the HTML page there.
func WriteReport(dir string) (Summary, error) {
	s, err := readSummary(dir)
	if err != nil {
		return s, err
	}
	return s, errors.Join(jsonfile.WriteFile(filepath.Join(dir, record.SummaryFile), s), s.buildPage().writeFile(filepath.Join(dir, record.ReportFile)))
}

// SummariseRun computes each arm's median metrics from trials.
func SummariseRun(run record.Run, trials []record.Trial) Summary {
	s := Summary{Format: record.FormatVersion, Experiment: run.Experiment, Engine: run.Backend, Concurrency: run.Concurrency, Arms: map[string]Arm{}, run: run}
	minSeconds := findMinSecondsByClass(trials)
	s.trialsByArm = map[string][]record.Trial{}
	for _, trial := range trials {
		s.trialsByArm[trial.Arm] = append(s.trialsByArm[trial.Arm], trial)
	}
	for _, name := range run.Arms {
		armTrials := s.trialsByArm[name]
		if len(armTrials) == 0 {
			continue
		}
		repeats := aggregateByRepeat(armTrials, func(trial record.Trial) Metrics {
			metrics := newTrialData(trial, minSeconds).computeMetrics(allMetrics...)
			s.recordTrialErrors(trial, metrics)
			if trial.Energy != nil {
				s.energySource = map[bool]string{true: "modelled", false: "measured"}[trial.Energy.Source == config.PowerModel]
			}
			return metrics
		})
		arm := Arm{name: name, repeatMetrics: repeats, Repeats: len(repeats), Clusters: aggregateGroups(armTrials, getClusterKey), Queues: aggregateGroups(armTrials, getQueueKey)}
		arm.Metrics, arm.Ranges = aggregateMetrics(repeats)
		s.Arms[name], s.armNames, s.Repeats = arm, append(s.armNames, name), max(s.Repeats, arm.Repeats)
	}
	s.Paired = s.computePairedRatios()
	return s
}

func (s *Summary) recordTrialErrors(trial record.Trial, metrics Metrics) {
	addError := func(format string, args ...any) {
		s.trialErrors = append(s.trialErrors, fmt.Errorf("%s, repeat %d: %s", trial.Arm, trial.Repeat, fmt.Sprintf(format, args...)))
	}
	if i := slices.IndexFunc(trial.Jobs, hasFailed); i >= 0 {
		addError("%.0f of %d jobs failed, the first being %s: %s", metrics[JobsFailed.Key], len(trial.Jobs), trial.Jobs[i].Name, trial.Jobs[i].Error)
	}
	if killed := metrics[ContainersPreempted.Key]; killed > 0 {
		addError("the ResourceManager killed %.0f containers", killed)
	}
	if metrics[HDFSChecksFailed.Key] > 0 {
		i := slices.IndexFunc(trial.Pool.Decommissions, hasIntegrityError)
		addError("after %s left: %s", trial.Pool.Decommissions[i].VM, trial.Pool.Decommissions[i].IntegrityError)
	}
	// The hosts of a real cluster have independent clocks, so their vCPU changes cannot be ordered.
	if excessVCPUs := metrics[VCPUsAboveBase.Key]; excessVCPUs > 0 && s.Engine != record.BackendCluster {
		addError("a cluster had %.0f vCPUs more than its base", excessVCPUs)
	}
}

// Err returns the trial errors that invalidate the run's metrics, or nil.
func (s Summary) Err() error { return errors.Join(s.trialErrors...) }

// findBaselineArm returns the first arm that completed a job.
func (s Summary) findBaselineArm() string {
	return s.armNames[max(slices.IndexFunc(s.armNames, func(name string) bool { return s.Arms[name].Metrics[JobsPerHour.Key] > 0 }), 0)]
}

func (s Summary) getSubjectArm() string { return SelectSubject(s.armNames) }

// formatConclusion compares the subject arm's throughput with each other arm's.
func (s Summary) formatConclusion() string {
	subject := s.getSubjectArm()
	text := fmt.Sprintf("%s ran %s jobs an hour", subject, JobsPerHour.formatValue(s.Arms[subject].Metrics))
	if s.Paired != nil {
		text += s.formatPairedConclusion()
	} else {
		separator := ": "
		for _, other := range s.armNames {
			if other != subject && s.Arms[other].Metrics[JobsPerHour.Key] > 0 {
				text, separator = text+separator+s.formatThroughputRatio(subject, other)+" "+other, ", "
			}
		}
	}
	if f := s.Arms[subject].Metrics; f.hasMetric(StorageGetP95Millis) {
		text += fmt.Sprintf(". Swift's GET p95 was %s, with %s over the SLA", StorageGetP95Millis.formatValue(f), SLAViolationFraction.formatValue(f))
	}
	return text + "."
}

func (s Summary) formatProvenance() string {
	seeds := fmt.Sprint("seed ", s.run.Seed)
	if s.run.SeedPerRepeat && s.Repeats > 1 {
		seeds = fmt.Sprintf("seeds %d to %d", s.run.Seed, s.run.Seed+uint64(s.Repeats-1))
	}
	if s.Engine == record.BackendSimulator {
		return fmt.Sprintf("Simulated, with constants %s, %s.", s.run.Versions["constants"], seeds)
	}
	return fmt.Sprintf("Measured on the %s with Hadoop %s, %s.", s.Engine, s.run.Versions["hadoop"], seeds)
}

func (s Summary) formatMethodology() string {
	return strings.Join(slices.Concat([]string{s.formatProvenance()}, s.describePairing(), s.run.Notes), "\n")
}

// Print writes the tables and the conclusion to w as text.
func (s Summary) Print(w io.Writer) error {
	return printTables(w, "\n"+s.formatConclusion()+" "+s.formatMethodology(), s.buildTables()...)
}
