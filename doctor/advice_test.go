package doctor

import (
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/internal/hadoop/yarn"
)

func TestContinuousSchedulingNeedsShorterContainerExpiry(t *testing.T) {
	const expiry = "yarn.resourcemanager.rm.container-allocation.expiry-interval-ms"
	settings := yarn.SchedulerSettings{Scheduler: "Fair Scheduler", Properties: map[string]string{
		"yarn.scheduler.fair.continuous-scheduling-enabled": "true", "yarn.scheduler.fair.locality-delay-rack-ms": "15000", expiry: "600000",
	}}
	s := new(section)
	checkDelayScheduling(s, settings)
	require.Len(t, s.findings, 1)
	require.Contains(t, formatFindings(t, s.findings), expiry)

	s, settings.Properties[expiry] = new(section), "90000"
	checkDelayScheduling(s, settings)
	require.Empty(t, s.findings)
}
