package bench

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"heddle/bench/backend/sim"
	"heddle/bench/record"
	"heddle/bench/report"
)

const (
	fitIterations = 12
	// finiteDifferenceStep is the change to a constant's logarithm that estimates its derivative. Heartbeat granularity would mask a smaller one.
	finiteDifferenceStep = 0.15
	// priorWeight keeps a constant that the runs barely constrain near its initial value.
	priorWeight = 0.08
)

// fitProblem stores constants as logarithms, which keeps them positive and makes errors relative.
type fitProblem struct {
	runs           []measuredRun
	names          []string
	priorLogValues []float64
}

// FitConstants returns the constants that minimize the simulation error over the trials in dirs, by damped Gauss-Newton iteration from initial.
func FitConstants(ctx context.Context, dirs []string, initial sim.Constants, log logrus.FieldLogger) (sim.Constants, error) {
	runs, err := readMeasuredRuns(dirs)
	if err != nil {
		return initial, err
	}
	f, values := fitProblem{runs: runs}, maps.Clone(initial.Values)
	var sources []string
	for _, m := range runs {
		sources = append(sources, fmt.Sprintf("%s on %s", m.run.Experiment, m.run.Versions["processor"]))
		for _, job := range m.experiment.PlanJobs() {
			values[sim.FormatMapCostKey(job.Kind)] = initial.LookupCostPerMiB(job.Kind)
		}
	}
	f.names = slices.Sorted(maps.Keys(values))
	for _, name := range f.names {
		f.priorLogValues = append(f.priorLogValues, math.Log(values[name]))
	}
	logValues := f.priorLogValues
	residuals, err := f.computeResiduals(ctx, logValues)
	for iteration := 0; iteration < fitIterations && err == nil; iteration++ {
		log.Infof("iteration %d of %d: residual norm %.3f", iteration+1, fitIterations, floats.Norm(residuals, 2))
		logValues, residuals, err = f.runIteration(ctx, logValues, residuals)
	}
	fitted := f.buildConstants(logValues)
	fitted.FittedOn = strings.Join(sources, "; ")
	return fitted, err
}

func (f fitProblem) buildConstants(logValues []float64) sim.Constants {
	c := sim.Constants{Format: sim.ConstantsFormat, Values: map[string]float64{}}
	for i, name := range f.names {
		c.Values[name] = min(max(math.Round(math.Exp(logValues[i])*1e5)/1e5, sim.MinConstant), sim.MaxConstant)
	}
	return c
}

// runIteration returns the Gauss-Newton step with the lowest residual norm among several step sizes, or logValues if none lowers it.
func (f fitProblem) runIteration(ctx context.Context, logValues, residuals []float64) (best, bestResiduals []float64, err error) {
	jacobian := mat.NewDense(len(residuals), len(logValues), nil)
	for i := range logValues {
		var perturbedResiduals [2][]float64
		for side, delta := range []float64{-finiteDifferenceStep, finiteDifferenceStep} {
			candidate := slices.Clone(logValues)
			candidate[i] += delta
			if perturbedResiduals[side], err = f.computeResiduals(ctx, candidate); err != nil {
				return logValues, residuals, err
			}
		}
		floats.Sub(perturbedResiduals[1], perturbedResiduals[0])
		floats.Scale(1/(2*finiteDifferenceStep), perturbedResiduals[1])
		jacobian.SetCol(i, perturbedResiduals[1])
	}
	var step mat.VecDense
	if err := step.SolveVec(jacobian, mat.NewVecDense(len(residuals), residuals)); err != nil {
		return logValues, residuals, err
	}
	best, bestResiduals = logValues, residuals
	for _, stepSize := range []float64{1, 0.7, 0.5, 0.3, 0.15} {
		candidate := floats.AddScaledTo(make([]float64, len(logValues)), logValues, -stepSize, step.RawVector().Data)
		candidateResiduals, err := f.computeResiduals(ctx, candidate)
		if err != nil {
			return logValues, residuals, err
		}
		if floats.Norm(candidateResiduals, 2) < floats.Norm(bestResiduals, 2) {
			best, bestResiduals = candidate, candidateResiduals
		}
	}
	return best, bestResiduals, nil
}

// computeResiduals returns the prior terms, then the weighted logarithm of each simulated value divided by the measured one.
func (f fitProblem) computeResiduals(ctx context.Context, logValues []float64) (residuals []float64, err error) {
	for i := range logValues {
		residuals = append(residuals, priorWeight*(logValues[i]-f.priorLogValues[i]))
	}
	for _, m := range f.runs {
		simulatedTrials, err := m.simulateTrials(ctx, f.buildConstants(logValues))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", m.run.Experiment, err)
		}
		for i, trial := range m.trials {
			actual, weights := extractObservations(trial)
			simulated, _ := extractObservations(simulatedTrials[i])
			if len(actual) != len(simulated) {
				return nil, fmt.Errorf("experiment %s: the trials of arm %s do not match the jobs in %s", m.run.Experiment, trial.Arm, record.ExperimentFile)
			}
			for j := range actual {
				residuals = append(residuals, weights[j]*math.Log(simulated[j]/actual[j]))
			}
		}
	}
	return residuals, nil
}

// extractObservations returns the values to fit. Job durations separate the costs of job kinds, and the totals separate CPU time from delays.
func extractObservations(trial record.Trial) (values, weights []float64) {
	addObservation := func(weight, value float64) {
		values, weights = append(values, max(value, 1e-3)), append(weights, weight)
	}
	metrics := report.ComputeMetrics(trial)
	addObservation(1, metrics[report.MakespanSeconds.Key])
	addObservation(1.5, metrics[report.CPUSeconds.Key])
	for _, job := range trial.Jobs {
		addObservation(0.6, job.Finished-job.ArrivalSeconds)
	}
	if s := trial.Storage; s != nil && len(s.Seconds) >= 2 {
		addObservation(0.3, metrics[report.StorageGetP95Millis.Key])
		// The request rates derive from the capacity measured at each read percentage.
		addObservation(1, s.Seconds[0].Rate)
		addObservation(1, s.Seconds[1].Rate)
	}
	return values, weights
}
