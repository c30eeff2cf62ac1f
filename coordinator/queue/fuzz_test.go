package queue

import (
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/require"

	"heddle/internal/job"
)

func FuzzSpec(f *testing.F) {
	f.Add(`{"user": "ada", "inputs": ["in", "hdfs:///b"], "output": "../out", "properties": {"a.b": "c"}, "streaming": {"mapper": "cat", "reducer": "NONE"}}`)
	f.Add(`{"user": "ada", "files": ["a.jar"], "jar": {"file": "a.jar", "args": ["x"]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		var spec, saved job.Spec
		if decodeSpec(strings.NewReader(text), &spec) != nil {
			return
		}
		if spec.ResolvePaths("hdfs://master:8020"); len(spec.Validate()) > 0 {
			return
		}
		require.NotEmpty(t, spec.GetProgramID())
		stored, err := json.Marshal(spec)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(stored, &saved))
		require.True(t, isSameSpec(spec, saved), "spec must be unchanged by a JSON round trip")
	})
}
