package experiment

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/bench/record"
	"heddle/configs"
)

func FuzzExperiment(f *testing.F) {
	for _, name := range []string{"demo", "combined", "colocate", "fairshare"} {
		text, err := configs.ReadExperiment(name)
		require.NoError(f, err)
		f.Add(text)
	}
	path := filepath.Join(f.TempDir(), "fuzzed.yaml")
	f.Fuzz(func(t *testing.T, text []byte) {
		require.NoError(t, os.WriteFile(path, text, 0o600))
		if e, err := Load(path, record.BackendTestbed, acceptScheduling); err != nil {
			require.ErrorContains(t, err, path)
		} else {
			require.NotEmpty(t, e.PlanJobs())
		}
	})
}
