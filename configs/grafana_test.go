package configs

import (
	"os"
	"regexp"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/require"
)

func TestDashboardQueriesOnlyDefinedMetrics(t *testing.T) {
	readFiles := func(paths ...string) (all []byte) {
		for _, path := range paths {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			all = append(all, text...)
		}
		return all
	}
	dashboard := readFiles("grafana/heddle.json")
	require.True(t, json.Valid(dashboard))
	source := map[string][]byte{"coordinator": readFiles("../coordinator/server/metrics.go"), "agent": readFiles("../agent/metrics.go", "../agent/audit.go", "../agent/isolation/isolation.go")}
	metrics := regexp.MustCompile(`heddle_(coordinator|agent)_(\w+?)(_bucket)?\b`).FindAllStringSubmatch(string(dashboard), -1)
	require.NotEmpty(t, metrics)
	for _, m := range metrics {
		require.True(t, regexp.MustCompile(`"(heddle_`+m[1]+`_)?`+m[2]+`"`).Match(source[m[1]]), m[0])
	}
}
