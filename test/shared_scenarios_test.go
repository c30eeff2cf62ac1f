//go:build integration && shared

package test

import "testing"

// TestSharedCluster checks that under the default policy each result is stock YARN's or better.
// Scenarios with the same settings are adjacent, so that they share the daemons.
func TestSharedCluster(t *testing.T) {
	c := startSharedCluster(t)
	var defaults yarnSettings
	c.runScenario(t, "Y2 a 2-vcore request is allocated beside a backlog", defaults, checkLargeRequest)
	c.runScenario(t, "Y3 recommissioning kills no container", defaults, checkRecommission)
	c.runScenario(t, "Y3 recommissioning on a saturated host kills no container", defaults, checkSaturatedRecommission)
	c.runScenario(t, "Y5 a request for more memory than a node has is rejected", defaults, checkOversizedMemory)
	c.runScenario(t, "Y5 a request for more than the base vcores is rejected or allocated", defaults, checkOversizedVCores)
	c.runScenario(t, "Y6 a backlog does not outrank an older application after the coordinator stops", defaults, checkApplicationOrder)
	c.runScenario(t, "Y7 nodes return to base size beside an idle application", defaults, checkIdleApplication)
	c.runScenario(t, "Y11 a dead agent affects only its host", defaults, checkDeadAgent)
	c.runScenario(t, "Y12 a request that fits neither sibling does not make vCPUs oscillate", defaults, checkFragmentedHost)
	c.runScenario(t, "Y14 a clean exit restores the cluster", defaults, checkCleanExit)
	c.runScenario(t, "an excluded VM is not changed", defaults, checkExcludedVM)
	c.runScenario(t, "an excluded host is not changed", defaults, checkExcludedHost)
	c.runScenario(t, "max_overcommit 1 adds no vcores", defaults, checkMaxOvercommit)

	c.runScenario(t, "Y4 user limits do not grow", queueSettings, checkUserLimits)
	c.runScenario(t, "Y8 each label partition keeps its capacity", labelSettings, checkNodeLabels)
	c.runScenario(t, "Y10 a placement constraint is satisfied", constraintSettings, checkPlacementConstraint)
	c.runScenario(t, "Y13 synchronous scheduling cordons no node", synchronousSettings, checkSynchronousScheduling)
	c.runScenario(t, "Y15 vCPUs move under Hadoop's default settings", hadoopDefaultSettings, checkHadoopDefaults)
	c.runScenario(t, "the Fair Scheduler's nodes are resized", fairSettings, checkFairScheduler)
	c.runScenario(t, "Y9 guaranteed containers launch with opportunistic queueing", opportunisticSettings, checkOpportunisticQueueing)
	c.runScenario(t, "Y1 another resource type is preserved", licenseSettings, checkResourceType)
}
