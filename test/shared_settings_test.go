//go:build integration && shared

package test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/bench/experiment"
)

// Scenarios that each need their own YARN settings.

const capacityPrefix = "yarn.scheduler.capacity."

var queueSettings = yarnSettings{resourceManager: map[string]string{
	capacityPrefix + "root.queues":           "a,b,c,default",
	capacityPrefix + "root.a.capacity":       "20",
	capacityPrefix + "root.b.capacity":       "20",
	capacityPrefix + "root.c.capacity":       "20",
	capacityPrefix + "root.default.capacity": "40",
}}

func checkUserLimits(t *testing.T, s *scenario) {
	s.assertGateRefusal("queues")
	s.startAgents()
	// YARN allocates while a user is at or below the limit, which is a fifth of 8 vcores rounded down.
	const userLimit = 2
	var apps []unmanagedApplication
	for _, queue := range []string{"a", "b", "c"} {
		app := s.submitApplication(queue)
		require.NoError(t, app.requestContainers(containerRequest{Count: clusterVCores}))
		app.waitForLaunches(userLimit)
		apps = append(apps, app)
	}
	s.startCoordinator()
	s.observeFor(observationPeriod)
	s.borrowVCPU(apps[0].listLaunchNodes()[0])
	s.observeFor(observationPeriod)
	for _, app := range apps {
		require.Equal(t, userLimit, app.countRunningContainers())
	}
	s.requireNoOvercommit()
	s.requireStableVCPUs()

	const unallocatedVCores = clusterVCores - 3*userLimit
	s.runContainers(containerRequest{Count: unallocatedVCores}).waitForLaunches(unallocatedVCores)
}

var labelSettings = yarnSettings{resourceManager: map[string]string{
	"yarn.node-labels.enabled":                                           "true",
	capacityPrefix + "root.accessible-node-labels.blue.capacity":         "100",
	capacityPrefix + "root.default.accessible-node-labels":               "blue",
	capacityPrefix + "root.default.accessible-node-labels.blue.capacity": "100",
}}

func checkNodeLabels(t *testing.T, s *scenario) {
	s.runAdminCommand("-addToClusterNodeLabels", "blue")
	s.runAdminCommand("-replaceLabelsOnNode", "h2v1=blue h2v2=blue")
	s.assertGateRefusal("label")
	s.startHeddle()
	const partitionVCores = clusterVCores / 2
	labeled := s.runContainers(containerRequest{Count: clusterVCores, Label: "blue"})
	labeled.waitForLaunches(partitionVCores)
	s.waitForHeddle(usesExtraVCore, host2VMs...)
	s.requireNodeInvariant(hasBaseVCores, host1VMs...)

	// These need all of the default partition's memory.
	unlabeled := s.runContainers(containerRequest{Count: partitionVCores, MemoryMB: experiment.NodeMemoryMB / baseVCores})
	unlabeled.waitForLaunches(partitionVCores)
	require.Subset(t, host1VMs, unlabeled.listLaunchNodes())
	require.Subset(t, host2VMs, labeled.listLaunchNodes())
}

var constraintSettings = yarnSettings{resourceManager: map[string]string{"yarn.resourcemanager.placement-constraints.handler": "scheduler"}}

func checkPlacementConstraint(t *testing.T, s *scenario) {
	s.assertGateRefusal("placement constraint")
	s.startHeddle()
	older := s.submitApplication("default")
	s.startBacklog()
	require.NoError(t, older.requestContainers(containerRequest{Count: len(allVMs), AntiAffinity: true}))
	older.waitForLaunches(len(allVMs))
	require.ElementsMatch(t, allVMs, older.listLaunchNodes())
}

var synchronousSettings = yarnSettings{resourceManager: map[string]string{capacityPrefix + "schedule-asynchronously.enable": "false"}}

// With no node below its base, every heartbeat can allocate as it does on stock YARN.
func checkSynchronousScheduling(t *testing.T, s *scenario) {
	initialLog, err := os.ReadFile(getResourceManagerLogPath(t))
	require.NoError(t, err)
	s.startHeddle()
	s.startBacklog().waitForLaunches(3 * clusterVCores)
	s.requireNodeInvariant(nodeCondition{"has at least its base vcores", func(n nodeState) bool { return n.VCores >= baseVCores }}, allVMs...)

	// A priority change, and so a write to the state store, can be too short for the recorded states to show.
	log, err := os.ReadFile(getResourceManagerLogPath(t))
	require.NoError(t, err)
	require.NotContains(t, string(log[len(initialLog):]), "Update Application Priority")
	require.NotContains(t, string(log[len(initialLog):]), "is updated in queue")
}

// hadoopDefaultSettings undoes the testbed's changes to the scheduler.
var hadoopDefaultSettings = yarnSettings{resourceManager: map[string]string{
	capacityPrefix + "resource-calculator":         "org.apache.hadoop.yarn.util.resource.DefaultResourceCalculator",
	capacityPrefix + "maximum-am-resource-percent": "0.1",
	"yarn.cluster.max-application-priority":        "0",
	"yarn.scheduler.minimum-allocation-mb":         "1024",
}}

func checkHadoopDefaults(t *testing.T, s *scenario) {
	s.assertGateRefusal("DominantResourceCalculator")
	s.startHeddle()
	const capacity = 4 * experiment.NodeMemoryMB / 1024
	app := s.runContainers(containerRequest{Count: capacity + 1, MemoryMB: 1024})
	app.waitForLaunches(capacity)
	s.borrowVCPU("h1v1")
	// The donor regains its vCPU once it is saturated.
	s.setBusy("h1v2", true)
	s.waitForNodes(hasBaseVCPUs, host1VMs...)
	s.requireNodeInvariant(hasBaseVCores, allVMs...)
	require.Equal(t, capacity, app.countRunningContainers())
}

var fairSettings = yarnSettings{resourceManager: map[string]string{
	"yarn.resourcemanager.scheduler.class": "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler",
}}

func checkFairScheduler(_ *testing.T, s *scenario) {
	s.assertGateRefusal("Capacity Scheduler")
	s.startHeddle()
	s.killApplication(s.overcommitCluster().id)
	s.waitForNodes(hasBaseVCores, allVMs...)
}

var opportunisticSettings = yarnSettings{nodeManager: map[string]string{"yarn.nodemanager.opportunistic-containers-max-queue-length": "10"}}

func checkOpportunisticQueueing(t *testing.T, s *scenario) {
	s.assertGateRefusal("opportunistic")
	s.startHeddle()
	app := s.fillCluster()
	s.observeFor(observationPeriod)
	s.borrowVCPU("h1v1")
	s.requireNodeInvariant(hasBaseVCores, allVMs...)
	require.Len(t, app.listLaunchNodes(), app.countRunningContainers())
}

var licenseSettings = yarnSettings{nodeManager: map[string]string{"yarn.resource-types": "license", "yarn.nodemanager.resource-type.license": "2"}}

func checkResourceType(t *testing.T, s *scenario) {
	s.assertGateRefusal("resource type")
	s.startHeddle()
	filler := s.fillCluster()
	s.observeFor(observationPeriod)
	s.borrowVCPU("h1v1")
	s.stopHeddle()
	s.killApplication(filler.id)

	licensed := s.runContainers(containerRequest{Count: len(allVMs), Resources: map[string]int{"license": 2}})
	licensed.waitForLaunches(len(allVMs))
	require.ElementsMatch(t, allVMs, licensed.listLaunchNodes())
	s.requireNodeInvariant(nodeCondition{"has 2 licenses", func(n nodeState) bool { return n.Licenses == 2 }}, allVMs...)
}
