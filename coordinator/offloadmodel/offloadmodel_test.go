package offloadmodel

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func writeTempFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func TestReadModelParsesFormat1(t *testing.T) {
	model, err := ReadModel(writeTempFile(t, "\ufeff"+`{"format": 1, "intercept": -2, "coefficients": {"load": 0.5}, "stability": {"load": 1},
		"validation": {"samples": 10, "accuracy": 0.9, "commoner_class": 0.6, "confusion": [[5, 1], [0, 4]]}}`))
	require.NoError(t, err)
	require.Equal(t, map[string]float64{"load": 0.5}, model.Coefficients)
	require.Regexp(t, `90.0% of 10 samples.* 95%.* 60.0%`, FormatAccuracy(model))
}

func TestReadModelRejectsInvalidFiles(t *testing.T) {
	for text, cause := range map[string]string{
		`{"format": 2}`: "format 2", `{"format": 1, "coefficients": {"lod": 1}}`: `"lod"`, `{"format": 1, "arms": {}}`: `"arms"`, "": "EOF",
	} {
		_, err := ReadModel(writeTempFile(t, text))
		require.ErrorContains(t, err, cause)
	}
}

func TestTrainModelRejectsInvalidLineAndExistingOutput(t *testing.T) {
	samples := writeTempFile(t, "{\"time\": \"2027-01-04T10:00:00Z\"}\r\n\r\n{\"jobs\": 3}\r\n")
	_, err := TrainModel([]string{samples}, filepath.Join(t.TempDir(), "model.json"))
	require.ErrorContains(t, err, samples+": line 3 is not a sample")
	_, err = TrainModel([]string{samples}, samples)
	require.ErrorContains(t, err, "already exists")
}
