package offload

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// modelFormat is the version of a saved model.
const modelFormat = 1

const featureRunning = "jobs_running"

// ListFeatureNames returns the features that a Model may use. The paper's feature selection retained the first four.
func ListFeatureNames() []string {
	return []string{"p95_ms", "load", featureRunning, "jobs_waiting", "gets", "puts", "megabytes", "compute_jobs_waiting"}
}

func (s Sample) extractFeatures() (values map[string]float64, known bool) {
	t, storage, compute := s.Traffic, s.Queues[Storage], s.Queues[Compute]
	if t == nil || s.Load == nil || storage == nil || compute == nil {
		return nil, false
	}
	values = map[string]float64{}
	for i, value := range []float64{t.P95Millis, *s.Load, float64(storage.Running), float64(storage.Waiting), t.GetCount, t.PutCount, t.Bytes / 1e6, float64(compute.Waiting)} {
		values[ListFeatureNames()[i]] = value
	}
	return values, true
}

// Model is a logistic regression from one sample's features to the probability that the next sample violates the SLA.
type Model struct {
	Format       int                `json:"format"`
	Intercept    float64            `json:"intercept"`
	Coefficients map[string]float64 `json:"coefficients"`
	// Stability is the fraction of resamples in which each feature was selected.
	Stability  map[string]float64 `json:"stability"`
	Validation Validation         `json:"validation"`
}

// Validation is the outcome of stratified cross-validation.
type Validation struct {
	SampleCount int     `json:"samples"`
	Accuracy    float64 `json:"accuracy"`
	// MajorityAccuracy is the accuracy of always predicting the majority class.
	MajorityAccuracy float64 `json:"commoner_class"`
	// Confusion is indexed by actual class, then predicted class. Class 1 is an SLA violation.
	Confusion [2][2]int `json:"confusion"`
}

// CheckCompatibility returns an error if m has an unsupported Format or a coefficient for an unknown feature.
func (m Model) CheckCompatibility() error {
	if m.Format != modelFormat {
		return fmt.Errorf("unsupported model format %d, expected %d", m.Format, modelFormat)
	}
	for _, name := range slices.Sorted(maps.Keys(m.Coefficients)) {
		if !slices.Contains(ListFeatureNames(), name) {
			return fmt.Errorf("coefficients: feature %q is not one of %s", name, strings.Join(ListFeatureNames(), ", "))
		}
	}
	return nil
}

func (m Model) predictProbability(features map[string]float64) float64 {
	logit := m.Intercept
	for _, name := range ListFeatureNames() {
		logit += m.Coefficients[name] * features[name]
	}
	return computeSigmoid(logit)
}

func computeSigmoid(logit float64) float64 { return 1 / (1 + math.Exp(-logit)) }
