//go:build integration && shared

package test

import (
	"context"
	"flag"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"

	"heddle/bench/backend/testbed"
	"heddle/bench/experiment"
	"heddle/internal/rest"
)

const (
	sharedClusterName = "a"
	baseVCores        = 2
	clusterVCores     = 4 * baseVCores
	// maxClusterVCores has each VM at 3 vCPUs, which leaves its sibling the minimum of 1.
	maxClusterVCores = 4 * 3
	// sharedTimeout is far longer than any step takes, so that a slow machine passes.
	sharedTimeout = 2 * time.Minute
)

var (
	stockYARN = flag.Bool("stock", false, "run TestSharedCluster with no coordinator, to check that stock YARN meets its expectations")

	host1VMs, host2VMs = []string{"h1v1", "h1v2"}, []string{"h2v1", "h2v2"}
	allVMs             = slices.Concat(host1VMs, host2VMs)
	adminQuery         = url.Values{"user.name": {"root"}}
)

// yarnSettings are properties added to the testbed's. A change restarts the daemons that read them.
type yarnSettings struct{ resourceManager, nodeManager map[string]string }

// sharedCluster is one testbed of 2 hosts with 2 VMs each, which scenarios use sequentially.
type sharedCluster struct {
	bed    *testbed.Testbed
	api    *rest.Client
	client *amClient
	// adminDir holds the exclude file, the health script and each node's health report.
	adminDir string
	// settings is nil before the first scenario.
	settings *yarnSettings
	// deployment is the file that the testbed wrote, before a scenario's edits.
	deployment []byte
}

func startSharedCluster(t *testing.T) *sharedCluster {
	registerTestbedCleanup(t)
	// One saturated host takes 0.6 of a core, and an idle NodeManager a small part of a vCPU.
	layout := experiment.Layout{HostCount: 2, VMsPerHost: 2, ClusterCount: 1, VCPUs: baseVCores, VCPUShare: 0.15}
	bed, err := testbed.Start(t.Context(), testbedName, layout, heddleBinary, logrus.New())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, bed.Destroy()) })
	c := &sharedCluster{bed: bed, api: rest.NewClient(bed.Clusters[sharedClusterName].ResourceManager, bed.Dial, nil), adminDir: t.TempDir()}
	c.client = startAMClient(t, bed)
	require.NoError(t, os.WriteFile(filepath.Join(c.adminDir, "health.sh"), []byte("#!/bin/bash\necho \"$(<"+c.adminDir+"/$HOSTNAME)\"\n"), 0o755))
	return c
}

// scenario is one subtest's use of the cluster.
type scenario struct {
	*sharedCluster
	t *testing.T
	// ctx outlives t.Context(), which is canceled before the cleanup.
	ctx context.Context
	// markerDir holds a file for each launched container and each busy VM.
	markerDir string
	history   stateHistory
}

// runScenario runs test on an empty cluster with settings, where no Heddle daemon runs and no cgroup has a quota.
func (c *sharedCluster) runScenario(t *testing.T, name string, settings yarnSettings, test func(*testing.T, *scenario)) {
	ctx := t.Context()
	t.Run(name, func(t *testing.T) {
		markerDir, err := os.MkdirTemp(c.adminDir, "markers") // t.TempDir() would put the test's name into shell commands.
		require.NoError(t, err)
		s := &scenario{sharedCluster: c, t: t, ctx: ctx, markerDir: markerDir}
		t.Cleanup(func() {
			if t.Failed() {
				s.logDiagnostics()
			}
		})
		s.applySettings(settings)
		t.Cleanup(s.tearDown)
		test(t, s)
	})
}

var isEmptyAtBase = nodeCondition{"is empty, at its base size", func(n nodeState) bool {
	return n.State == "RUNNING" && n.UsedVCores == 0 && n.VCores == baseVCores && n.MemoryMB == experiment.NodeMemoryMB
}}

func (s *scenario) applySettings(settings yarnSettings) {
	s.setExcludedNodes()
	for _, vm := range allVMs {
		s.setHealthReport(vm, "")
	}
	scheduling := experiment.Scheduling{YARN: map[string]string{
		"yarn.resourcemanager.nodes.exclude-path":                          filepath.Join(s.adminDir, "excludes"),
		"yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms": "0",
		"yarn.nodemanager.health-checker.script.path":                      filepath.Join(s.adminDir, "health.sh"),
		"yarn.nodemanager.health-checker.interval-ms":                      "3000",
	}}
	maps.Copy(scheduling.YARN, settings.resourceManager)
	maps.Copy(scheduling.YARN, settings.nodeManager)

	s.removeQuotas()
	// A scenario that failed may have left a node changed.
	restartNodeManagers := s.settings == nil || !maps.Equal(s.settings.nodeManager, settings.nodeManager) || !isEmptyAtBase.matchesAll(s.readState(), allVMs)
	if restartNodeManagers {
		require.NoError(s.t, s.bed.RestartNodeManagers(s.ctx, scheduling))
	}
	if restartNodeManagers || !maps.Equal(s.settings.resourceManager, settings.resourceManager) {
		require.NoError(s.t, s.bed.ApplySetup(s.ctx, experiment.Setup{Scheduling: scheduling}))
		s.stopHeddle()
		s.removeQuotas()
		deployment, err := os.ReadFile(s.bed.DeploymentFile())
		require.NoError(s.t, err)
		s.settings, s.deployment = &settings, deployment
	}
}

func (s *scenario) removeQuotas() {
	for _, vm := range allVMs {
		require.NoError(s.t, s.bed.GetCgroup(vm).RemoveCPULimit())
	}
}

// tearDown kills all applications, and checks the invariants common to every scenario.
func (s *scenario) tearDown() {
	s.stopHeddle()
	s.removeQuotas()
	for id := range s.readState().Applications {
		s.killApplication(id)
	}
	// YARN itself shrinks a draining node to its usage.
	s.requireNodeInvariant(nodeCondition{"has its base memory", func(n nodeState) bool {
		return n.MemoryMB == experiment.NodeMemoryMB || n.State == "DECOMMISSIONING"
	}}, allVMs...)
	s.requireInvariant("every application has priority 0", func(state clusterState) bool {
		return !slices.ContainsFunc(slices.Collect(maps.Values(state.Applications)), func(app applicationState) bool { return app.Priority != 0 })
	})
	s.waitForNodes(isEmptyAtBase, allVMs...)
}

func (s *scenario) logDiagnostics() {
	// The command fails if a daemon never started and has no log.
	output, _ := s.runOnControlNode("sh", "-c", `cd "$HADOOP_HOME/logs" && tail -n 40 coordinator@*; tail -n 8 agent@* applications.log`)
	s.t.Logf("%s", output)
}

func (s *scenario) runAdminCommand(args ...string) {
	s.t.Helper()
	output, err := s.runOnControlNode(append([]string{"yarn", "rmadmin"}, args...)...)
	require.NoError(s.t, err, output)
}

func (s *scenario) runOnControlNode(argv ...string) (string, error) {
	command, err := s.bed.BuildCommand(s.ctx, "", sharedClusterName, append([]string{"timeout", strconv.Itoa(int(sharedTimeout.Seconds()))}, argv...)...)
	require.NoError(s.t, err)
	output, err := command.CombinedOutput()
	return string(output), err
}

func (s *scenario) setExcludedNodes(vms ...string) {
	require.NoError(s.t, os.WriteFile(filepath.Join(s.adminDir, "excludes"), []byte(strings.Join(vms, "\n")), 0o644))
}

// setHealthReport sets the output of a node's health script. A report that starts with ERROR makes the node unhealthy.
func (s *scenario) setHealthReport(vm, report string) {
	require.NoError(s.t, os.WriteFile(filepath.Join(s.adminDir, vm), []byte(report), 0o644))
}

// drainNode starts a graceful decommission, which lasts while the node has containers.
func (s *scenario) drainNode(vm string) {
	s.setExcludedNodes(vm)
	s.runAdminCommand("-refreshNodes", "-g", "3600", "-server")
	s.waitForNodes(isInState("DECOMMISSIONING"), vm)
}

func (s *scenario) recommissionNode(vm string) {
	s.setExcludedNodes()
	s.runAdminCommand("-refreshNodes")
	s.waitForNodes(isInState("RUNNING"), vm)
}
