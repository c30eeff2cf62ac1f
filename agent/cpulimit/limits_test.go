package cpulimit

import (
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/internal/model"
)

func TestComputeLimits(t *testing.T) {
	full, light := demand{1, 1}, demand{0.2, 0.2}
	urgent := model.CPUShare{Rank: model.RankUrgent}
	for name, c := range map[string]struct {
		a, b     demand
		shares   map[string]model.CPUShare
		expected map[string]float64
	}{
		"no shares":                          {full, full, nil, map[string]float64{}},
		"limits are proportional to weights": {full, full, map[string]model.CPUShare{"a": {Weight: 3}, "b": {Weight: 1}}, map[string]float64{"a": 0.75, "b": 0.25}},
		"unused share is redistributed":      {full, light, map[string]model.CPUShare{"a": {Weight: 1}, "b": {Weight: 1}}, map[string]float64{"a": 0.75, "b": 0.5}},
		"finished peer is ignored":           {full, full, map[string]model.CPUShare{"a": {Weight: 1}}, map[string]float64{}},
		"higher rank at full usage":          {full, full, map[string]model.CPUShare{"a": urgent, "b": {}}, map[string]float64{"b": minCPUFraction}},
		"higher rank at low usage":           {light, full, map[string]model.CPUShare{"a": urgent, "b": {}}, map[string]float64{"b": 0.7}},
		"reader gets the minimum limit":      {light, full, map[string]model.CPUShare{"a": urgent, "b": {Rank: model.RankDiskBound}}, map[string]float64{"b": minCPUFraction}},
		"finished job throttles no other":    {full, full, map[string]model.CPUShare{"b": {Rank: model.RankBackground}}, map[string]float64{}},
	} {
		require.InDeltaMapValues(t, c.expected, computeLimits(map[string]demand{"a": c.a, "b": c.b}, c.shares), 1e-9, name)
	}
}

func TestContainerIDPatternExtractsApplicationID(t *testing.T) {
	for environment, expected := range map[string]string{
		"A=b\x00CONTAINER_ID=container_1799_0003_01_000002\x00": "1799_0003",
		"CONTAINER_ID=container_e17_1799_12345_01_000002\x00":   "1799_12345",
		"NOT_CONTAINER_ID=container_1799_0003_01_000002\x00":    "",
		"CONTAINER_ID=container_../../x_1_01\x00":               "",
	} {
		require.Equal(t, expected, append(containerIDPattern.FindStringSubmatch(environment), "", "")[1])
	}
}
