// Package offloadmodel trains, reads and prints the model file of the MPLEX offload policy.
package offloadmodel

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"heddle/coordinator/policy/offload"
	"heddle/coordinator/swiftmonitor"
	"heddle/internal/jsonfile"
	"heddle/internal/table"
	"heddle/internal/textfile"
)

const (
	// maxSamples is about six days of samples, which exceeds the coordinator's retention.
	maxSamples    = 500_000
	maxModelBytes = 1 << 20
	paperAccuracy = 0.95
)

// TrainModel fits the MPLEX model to the sample files in paths, and writes it to outputPath, which must not exist.
func TrainModel(paths []string, outputPath string) (model offload.Model, err error) {
	if _, err := os.Stat(outputPath); !errors.Is(err, fs.ErrNotExist) {
		return model, errors.Join(fmt.Errorf("%s already exists: specify a new output file for the model", outputPath), err)
	}
	var samples []offload.Sample
	for _, path := range paths {
		if samples, err = appendSamples(samples, path); err != nil {
			return model, err
		}
	}
	if model, err = offload.TrainModel(samples); err != nil {
		return model, err
	}
	return model, jsonfile.WriteFile(outputPath, model)
}

func appendSamples(samples []offload.Sample, path string) ([]offload.Sample, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	scanner, lineNumber := bufio.NewScanner(textfile.NewReader(file)), 1
	for ; err == nil && scanner.Scan(); lineNumber++ {
		var s offload.Sample
		if strings.TrimSpace(scanner.Text()) == "" {
			continue
		}
		if err = json.Unmarshal(scanner.Bytes(), &s); err == nil && s.Time.IsZero() {
			err = errors.New("missing field time")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: line %d is not a sample in the format of %s: %w", path, lineNumber, swiftmonitor.SamplesFile, err)
		}
		if samples = append(samples, s); len(samples) > maxSamples {
			err = fmt.Errorf("sample count exceeds the limit of %d: use fewer samples", maxSamples)
		}
	}
	if err = errors.Join(err, scanner.Err()); err != nil {
		return nil, fmt.Errorf("%s: line %d: %w", path, lineNumber, err)
	}
	return samples, nil
}

// ReadModel reads and validates a model file written by TrainModel.
func ReadModel(path string) (model offload.Model, err error) {
	text, err := textfile.ReadFile(path, maxModelBytes)
	if err != nil {
		return model, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&model); err == nil {
		err = model.CheckCompatibility()
	}
	if err != nil {
		return model, fmt.Errorf(`%s is not a model from "heddle offload train": %w`, path, err)
	}
	return model, nil
}

// FormatAccuracy formats the accuracy of m with the paper's result and the majority-class baseline.
func FormatAccuracy(m offload.Model) string {
	v := m.Validation
	return fmt.Sprintf("MPLEX's model is right for %.1f%% of %d samples in 10-fold cross-validation. The paper reports %.0f%%, and always guessing the commoner class gives %.1f%%.",
		100*v.Accuracy, v.SampleCount, 100*paperAccuracy, 100*v.MajorityAccuracy)
}

// PrintModel writes a model's features, its confusion matrix and its accuracy.
func PrintModel(w io.Writer, m offload.Model) error {
	features := table.New("feature", "selected in", "coefficient")
	for _, name := range offload.ListFeatureNames() {
		coefficient := "-"
		if value, selected := m.Coefficients[name]; selected {
			coefficient = fmt.Sprintf("%.4g", value)
		}
		features.AddRow(name, fmt.Sprintf("%.0f%%", 100*m.Stability[name]), coefficient)
	}
	features.AddRow("intercept", "", fmt.Sprintf("%.4g", m.Intercept))
	confusion, counts := table.New("actual", "predicted violation", "predicted none"), m.Validation.Confusion
	confusion.AddRow("violation", counts[1][1], counts[1][0])
	confusion.AddRow("none", counts[0][1], counts[0][0])
	if err := table.PrintTables(w, features, confusion); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "\n%s\n", FormatAccuracy(m))
	return err
}
