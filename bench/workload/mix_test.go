package workload

import (
	"crypto/sha256"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/internal/config"
)

var sites = []Site{{Cluster: "a", VMs: []string{"x", "y", "z"}, HotVMs: []string{"x"}}}

func validateMix(m Mix) error {
	var p config.ValidationErrors
	m.Validate(&p)
	return p.Err("file")
}

func TestPlanIsDeterministicPerSeed(t *testing.T) {
	mix := Mix{Block: 1 << 20, MeanGap: time.Second, HotShare: 1, Jobs: []Group{{Kind: "grep", Count: 5, Maps: 1}, {Kind: "select", Count: 2, Maps: 3}}}
	jobs := mix.PlanJobs(7, sites)
	require.Equal(t, jobs, mix.PlanJobs(7, sites))
	require.NotEqual(t, jobs, mix.PlanJobs(8, sites))
	require.Len(t, jobs, 7)
	require.Zero(t, jobs[0].SubmitOffset)
	for _, job := range jobs {
		for _, input := range job.Inputs {
			require.Equal(t, "x", input.VM)
		}
	}
}

func TestPlanAndInputMatchPublishedChecksum(t *testing.T) {
	mix := Mix{Block: 2 << 20, MeanGap: time.Second, HotShare: 0.5, Jobs: []Group{{Kind: "grep", Count: 2, Maps: 1}, {Kind: "select", Count: 1, Maps: 3}, {Kind: "aggregation", Count: 2, Maps: 2}}}
	hash := sha256.New()
	for _, job := range mix.PlanJobs(7, []Site{sites[0], {Cluster: "b", VMs: []string{"u", "v"}, HotVMs: []string{"v"}}}) {
		fmt.Fprintln(hash, job.Name, job.SubmitOffset)
		for i, file := range job.GenerateFiles() {
			fmt.Fprintln(hash, job.Inputs[i].VM)
			require.NoError(t, file.Write(hash))
		}
	}
	require.Equal(t, "1f5633b37552dae04103a3c7702b20ea3519b35c17a99a73a81419a472783de4", fmt.Sprintf("%x", hash.Sum(nil)))
}

func TestGroupValidationErrorsNameKey(t *testing.T) {
	for message, group := range map[string]Group{
		"maps: must be from 2 to 1000":            {Kind: "join", Count: 1, Maps: 1},
		"skew: the input of grep has no keys":     {Kind: "grep", Count: 1, Maps: 1, Skew: 1},
		"skew: must be from 0 to 3":               {Kind: "wordcount", Count: 1, Maps: 1, Skew: math.NaN()},
		"maps: the expected output of adjlist is": {Kind: "adjlist", Count: 1, Maps: 17},
		`kind: "replay" is not one of`:            {Kind: "replay", Count: 1, Maps: 1},
	} {
		require.ErrorContains(t, validateMix(Mix{Block: 32 << 20, Jobs: []Group{group}}), "workload.jobs[0]."+message)
	}
}

func TestInputSpecFilesAreIndependentOfGenerationOrder(t *testing.T) {
	spec := InputSpec{Kind: "join", Size: 5<<20 + 1, Block: 1 << 20, Seed: 1}
	hashLastFile := func(o InputSpec, parts ...int) (last [32]byte) {
		files, err := o.GenerateFiles()
		require.NoError(t, err)
		require.Len(t, files, 6)
		for _, part := range parts {
			hash := sha256.New()
			require.NoError(t, files[part].Write(hash))
			hash.Sum(last[:0])
		}
		return last
	}
	expectedHash := hashLastFile(spec, 3)
	require.Equal(t, expectedHash, hashLastFile(spec, 0, 5, 3))
	spec.Seed++
	require.NotEqual(t, expectedHash, hashLastFile(spec, 3))

	for message, spec := range map[string]InputSpec{
		`"sort" is not one of`:     {Kind: "sort", Size: 1 << 20, Block: 1 << 20},
		"--size: must be at least": {Kind: "grep", Size: 5, Block: 1 << 20},
		"--block: must be from":    {Kind: "grep", Size: 1 << 20},
		"raise --block":            {Kind: "grep", Size: 1 << 60, Block: 1 << 20},
	} {
		_, err := spec.GenerateFiles()
		require.ErrorContains(t, err, message)
	}
}
