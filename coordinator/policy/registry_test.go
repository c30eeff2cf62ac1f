package policy

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/coordinator/policy/locality"
	"heddle/coordinator/policy/offload"
	"heddle/coordinator/policy/ordering"
	"heddle/internal/config"
)

// loadDeployment loads a minimal deployment file that ends with section.
func loadDeployment(t *testing.T, section string) (*config.Deployment, error) {
	const text = `
certificates: certificates
state_dir: state
coordinator: 127.0.0.1:1
clusters: [{name: a, user: hadoop, resource_manager: "http://127.0.0.1:1", webhdfs: "http://127.0.0.1:1", namenode: "127.0.0.1:1", jobs: {hadoop_home: /opt/hadoop}}]
hosts: [{name: h1, agent: "127.0.0.1:1", cores: 1, vms: [{name: vm1, cluster: a, cgroup: vm1, vcpus: 1, memory_mb: 1024}]}]
`
	path := filepath.Join(t.TempDir(), "heddle.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text+section), 0o600))
	return config.LoadDeployment(path, ListNames())
}

func TestUnknownNameErrorListsRegisteredNames(t *testing.T) {
	for kind, expectedNames := range map[string]string{
		"locality":  "heddle, drr-sync, drr-queue, gated, off",
		"offload":   "heddle, mplex, static",
		"fairshare": "heddle, static, demand, usage, service",
		"colocate":  "heddle, exclusive, equal, proportional",
		"ordering":  "heddle, tpsp, fcfs, fair, capacity, shortest-left, longest-left",
	} {
		_, err := loadDeployment(t, kind+": {policy: unknown}")
		require.ErrorContains(t, err, "heddle.yaml: "+kind+`.policy: "unknown" is not one of `+expectedNames)
	}
}

func TestNamesAreUniqueAndHaveFactories(t *testing.T) {
	names := ListNames()
	for _, kind := range []struct {
		names     []string
		newPolicy func(name string) any
	}{
		{names.Locality, func(name string) any { return NewLocality(config.Locality{Policy: name}) }},
		{names.Offload, func(name string) any { return NewOffload(offload.Settings{Policy: name}) }},
		{names.Fairshare, func(name string) any { return NewFairshare(config.Fairshare{Policy: name}) }},
		{names.Colocate, func(name string) any { return NewColocate(config.Colocate{Policy: name}) }},
		{names.Ordering, func(name string) any { return NewOrdering(config.Ordering{Policy: name}) }},
	} {
		require.Len(t, slices.Compact(slices.Sorted(slices.Values(kind.names))), len(kind.names))
		for _, name := range kind.names {
			require.NotNil(t, kind.newPolicy(name), name)
		}
		require.Equal(t, config.PolicyHeddle, kind.names[0], "the default must be heddle")
		require.IsType(t, kind.newPolicy(config.PolicyHeddle), kind.newPolicy(""))
		require.PanicsWithValue(t, "policy unknown is not registered", func() { kind.newPolicy("unknown") })
	}
}

func TestFactoriesApplySettings(t *testing.T) {
	for name, expected := range map[string]ordering.Policy{
		"heddle": &ordering.Heddle{MaxWait: time.Minute}, "tpsp": new(ordering.TwoPass), "fcfs": ordering.FCFS{},
		"fair": ordering.ByTenant{CountsTasks: true}, "capacity": ordering.ByTenant{},
		"shortest-left": ordering.ByDuration{}, "longest-left": ordering.ByDuration{LongestFirst: true},
	} {
		require.Equal(t, expected, NewOrdering(config.Ordering{Policy: name, MaxWait: time.Minute}), name)
	}
	require.Equal(t, locality.NewQueue(time.Minute, true), NewLocality(config.Locality{Policy: "drr-queue", MaxWait: time.Minute, QueueBlind: true}))
	require.Equal(t, offload.NewHeddle(8, 3), NewOffload(offload.Settings{Policy: "heddle", ComputeVCPUs: 8, StorageNodeCount: 3}))
	require.NotSame(t, NewOrdering(config.Ordering{Policy: "tpsp"}), NewOrdering(config.Ordering{Policy: "tpsp"}), "clusters must not share policy state")
}

type stubOrdering struct{ ordering.FCFS }

func TestOneEntryRegistersOrderingPolicy(t *testing.T) {
	original := orderingPolicies
	t.Cleanup(func() { orderingPolicies = original })
	orderingPolicies = slices.Concat(original, registry[func(config.Ordering) ordering.Policy]{
		{"stub", func(config.Ordering) ordering.Policy { return stubOrdering{} }},
	})
	d, err := loadDeployment(t, "ordering: {policy: stub}")
	require.NoError(t, err)
	require.Equal(t, stubOrdering{}, NewOrdering(d.Ordering))
}
