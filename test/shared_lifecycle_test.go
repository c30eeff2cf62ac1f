//go:build integration && shared

package test

import (
	"net/url"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Scenarios in which a node or one of Heddle's daemons leaves service.

// requireSafeRecommission drains and recommissions vm, and checks that app lost no container.
func (s *scenario) requireSafeRecommission(vm string, app unmanagedApplication) {
	s.t.Helper()
	expected := app.countRunningContainers()
	s.drainNode(vm)
	s.recommissionNode(vm)
	s.observeFor(5 * time.Second) // The scheduler kills containers at the node's next heartbeat.
	require.Equal(s.t, expected, app.countRunningContainers(), "running containers after recommissioning %s", vm)
}

func checkRecommission(_ *testing.T, s *scenario) {
	s.startHeddle()
	s.requireSafeRecommission("h1v1", s.overcommitCluster())
}

// A saturated node with a pending request must not be advertised below its usage: YARN restores that size with a kill timeout of 0.
func checkSaturatedRecommission(_ *testing.T, s *scenario) {
	s.startHeddle()
	app := s.overcommitCluster()
	s.runContainers(containerRequest{}) // This request stays pending.
	for _, vm := range host1VMs {
		s.setBusy(vm, true)
	}
	s.observeFor(2 * observationPeriod) // This exceeds the delay after which a Fair Scheduler's node would shrink.
	s.requireSafeRecommission("h1v1", app)
}

func checkDeadAgent(t *testing.T, s *scenario) {
	s.startHeddle()
	backlog := s.startBacklog()
	require.NoError(t, s.bed.StopDaemon(s.ctx, "agent", "h1", syscall.SIGKILL))
	s.observeFor(observationPeriod)
	s.waitForNodes(hasBaseVCores, host1VMs...)
	s.killApplication(backlog.id)
	s.waitForNodes(hasBaseVCores, allVMs...)

	s.fillCluster()
	s.waitForHeddle(usesExtraVCore, host2VMs...)
	s.borrowVCPU("h2v1")
	state := s.readState()
	require.True(t, hasBaseVCores.matchesAll(state, host1VMs), "%+v", state)
}

var effectiveLogLevel = regexp.MustCompile(`Effective Level: <b>(\w+)`)

func (s *scenario) readAllocatorLogLevel() string {
	const logger = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.allocator.RegularContainerAllocator"
	var page strings.Builder
	require.NoError(s.t, s.api.Get(s.ctx, "/logLevel", url.Values{"log": {logger}}, &page))
	match := effectiveLogLevel.FindStringSubmatch(page.String())
	require.NotNil(s.t, match, page.String())
	return match[1]
}

func checkCleanExit(t *testing.T, s *scenario) {
	const unhealthyVM, drainingVM = "h1v1", "h2v1"
	initialNodes, initialLogLevel := s.readState().Nodes, s.readAllocatorLogLevel()
	s.startHeddle()
	app := s.overcommitCluster()
	s.borrowVCPU("h2v2")
	s.setHealthReport(unhealthyVM, "ERROR set by the test")
	s.drainNode(drainingVM)
	s.waitForNodes(isInState("UNHEALTHY"), unhealthyVM)
	expectedUsage := s.readState().Nodes[drainingVM].UsedVCores

	s.stopCoordinator()
	s.recommissionNode(drainingVM)
	s.waitForNodes(hasBaseVCores, drainingVM)
	s.stopHeddle()
	s.setHealthReport(unhealthyVM, "")
	s.waitForNodes(isInState("RUNNING"), unhealthyVM)
	require.Equal(t, expectedUsage, s.readState().Nodes[drainingVM].UsedVCores, "allocated vcores on %s", drainingVM)

	s.killApplication(app.id)
	s.waitForNodes(isEmptyAtBase, allVMs...)
	require.Equal(t, initialLogLevel, s.readAllocatorLogLevel())
	require.Equal(t, initialNodes, s.readState().Nodes)
}
