package sim

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/internal/jsonfile"
)

func TestReadConstantsReportsInvalidValues(t *testing.T) {
	path := filepath.Join(t.TempDir(), "constants.json")
	for message, mutateConstants := range map[string]func(*Constants){
		"":                                 func(*Constants) {},
		"values.task_cpu: is missing":      func(c *Constants) { delete(c.Values, taskCost) },
		"values.task_cpu: must be from":    func(c *Constants) { c.Values[taskCost] = 0 },
		"values.tsk_cpu: unknown constant": func(c *Constants) { c.Values["tsk_cpu"] = 1 },
		"format":                           func(c *Constants) { c.Format++ },
	} {
		c, err := ReadConstants("")
		require.NoError(t, err)
		mutateConstants(&c)
		require.NoError(t, jsonfile.WriteFile(path, c))
		if actual, err := ReadConstants(path); message == "" {
			require.NoError(t, err)
			require.Equal(t, c, actual)
		} else {
			require.ErrorContains(t, err, message)
			require.ErrorContains(t, err, path)
		}
	}
}
