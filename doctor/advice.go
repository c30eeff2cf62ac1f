package doctor

import (
	"slices"
	"strconv"
	"strings"

	"heddle/internal/config"
	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/hadoop/yarn"
)

// checkElasticSettings reports optional settings that would make the elastic controller more effective.
func checkElasticSettings(s *section, limits yarn.SchedulerSettings, nodes map[string]yarn.Node, vms []config.VM) {
	switch reason := limits.ResizeDisabledReason(); {
	case limits.VCoreAccounting == yarn.VCoresIgnored:
		s.addFinding(Advice, yarn.UseDominantResourceCalculator, "%s, so only vCPUs move and idle vcores are not reclaimed", reason)
	case reason != "":
		s.addFinding(Advice, "set yarn.nodemanager.opportunistic-containers-max-queue-length to 0, if no application needs it", "%s, so only vCPUs move", reason)
	}
	largestBase, withOtherTypes := 0, map[string]bool{}
	for _, vm := range vms {
		largestBase = max(largestBase, vm.VCPUs)
		if nodes[vm.Name].OtherResourceType != "" {
			withOtherTypes[vm.Name] = true
		}
	}
	if len(withOtherTypes) > 0 {
		s.addFinding(OK, "", "only vCPUs move on the nodes that have other resource types: %s", joinSortedKeys(withOtherTypes))
	}
	if limits.PropertiesErr != nil {
		return
	}
	if limit := limits.MaxAllocationVCores(); limit > largestBase && largestBase > 0 {
		s.addFinding(Advice, "set yarn.scheduler.maximum-allocation-vcores to "+strconv.Itoa(largestBase)+", the largest node's",
			"the maximum allocation is %d vcores, so no node is advertised above the vCPUs that its VM could have", limit)
	}
	checkDelayScheduling(s, limits)
}

func checkDelayScheduling(s *section, limits yarn.SchedulerSettings) {
	const fair = "yarn.scheduler.fair."
	const containerExpiry, defaultExpiryMillis = "yarn.resourcemanager.rm.container-allocation.expiry-interval-ms", "600000"
	p := mapreduce.Properties(limits.Properties)
	isPositive := func(name string) bool {
		value, err := strconv.ParseFloat(p.GetString(name, ""), 64)
		return err == nil && value > 0
	}
	isContinuous := limits.IsFair() && strings.EqualFold(p.GetString(fair+"continuous-scheduling-enabled", ""), "true")
	isDelayed := isContinuous && slices.ContainsFunc([]string{fair + "locality-delay-node-ms", fair + "locality-delay-rack-ms"}, isPositive)
	if !isDelayed {
		s.addFinding(Advice, "if remote reads are slow, use the Fair Scheduler with "+fair+"continuous-scheduling-enabled, each host as a rack, "+
			"locality-delay-node-ms at 1000, and locality-delay-rack-ms at one to five times the remote read of one block",
			"the scheduler does not wait for a node with the input, so maps often start elsewhere before that node has grown")
	}
	if isContinuous && p.GetString(containerExpiry, defaultExpiryMillis) == defaultExpiryMillis {
		s.addFinding(Advice, "set "+containerExpiry+" to 90000",
			"continuous scheduling can lose an AM container that it allocates at once, and the application then waits 10 minutes for it to expire")
	}
}
