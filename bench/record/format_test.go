package record

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Commit 7632ed3 wrote this run directory, with a non-zero value in every field.
const format1RunDirectory = "../../test/golden/testdata/format1/run-all-fields"

func TestReadPreservesFormat1Fields(t *testing.T) {
	run, trials, err := ReadRun(format1RunDirectory)
	require.NoError(t, err)
	require.Len(t, trials, 1)
	require.JSONEq(t, readFormat1File(t, "run.json"), encodeJSON(t, run))

	// A trial of commit 7632ed3 has no seed, so ReadRun copies the seed of the run.
	expectedTrial := fmt.Sprintf(`{"seed": %d,%s`, run.Seed, readFormat1File(t, "trials/heddle.1.json")[1:])
	require.JSONEq(t, expectedTrial, encodeJSON(t, trials[0]))
}

func readFormat1File(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(format1RunDirectory, name))
	require.NoError(t, err)
	return string(content)
}

func encodeJSON(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}
