//go:build integration && shared

package test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// Scenarios in which the deployment file limits the policy.

func getFirstEntry(parent map[string]any, key string) map[string]any {
	return parent[key].([]any)[0].(map[string]any)
}

func checkExcludedVM(_ *testing.T, s *scenario) {
	s.requireExcluded(func(deployment map[string]any) {
		getFirstEntry(getFirstEntry(deployment, "hosts"), "vms")["exclude"] = true
	}, "h1v1")
}

func checkExcludedHost(_ *testing.T, s *scenario) {
	s.requireExcluded(func(deployment map[string]any) { getFirstEntry(deployment, "hosts")["exclude"] = true }, host1VMs...)
}

// requireExcluded puts the same load on both hosts, and checks that h2 changes and vms do not.
func (s *scenario) requireExcluded(exclude deploymentEdit, vms ...string) {
	// An agent sets no quota on an excluded VM.
	for _, vm := range vms {
		require.NoError(s.t, s.bed.GetCgroup(vm).SetCPULimit(baseVCores*s.bed.Layout.VCPUShare))
	}
	s.startHeddle(exclude)
	s.fillCluster()
	s.waitForHeddle(usesExtraVCore, host2VMs...)
	// First h1v1 would borrow a vCPU, then it would lend one.
	for i := range host1VMs {
		s.setBusy(host1VMs[i], true)
		s.borrowVCPU(host2VMs[i])
		s.observeFor(observationPeriod / 4)
		s.setBusy(host1VMs[i], false)
		s.setBusy(host2VMs[i], false)
	}
	s.requireNodeInvariant(hasBaseVCores, vms...)
	s.requireNodeInvariant(hasBaseVCPUs, vms...)
}

func checkMaxOvercommit(t *testing.T, s *scenario) {
	s.startHeddle(withLocality("max_overcommit", 1))
	app := s.fillCluster()
	s.observeFor(observationPeriod)
	s.borrowVCPU("h1v1")
	s.requireNoOvercommit()
	require.Equal(t, clusterVCores, app.countRunningContainers())
}
