//go:build integration

package test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/internal/pki"
	"heddle/internal/rest"
)

// findPID returns the PID, in the test's PID namespace, of the heddle process running on node with args.
func (tc testCluster) findPID(t testing.TB, node string, args ...string) int {
	namespace := strings.TrimSpace(requireSuccess(t, newTestbedCommand(t, "--node", node, "readlink", "/proc/self/ns/net")))
	for _, dir := range listTestbedProcesses(t) {
		line, _ := os.ReadFile(filepath.Join(dir, "cmdline"))
		if processNamespace, _ := os.Readlink(filepath.Join(dir, "ns", "net")); processNamespace == namespace && string(line) == tc.ExecutablePath()+"\x00"+strings.Join(args, "\x00")+"\x00" {
			pid, err := strconv.Atoi(filepath.Base(dir))
			require.NoError(t, err)
			return pid
		}
	}
	require.FailNow(t, "heddle process not found", "arguments %v, node %s", args, node)
	return 0
}

// scrapeMetrics returns the response to GET /metrics at address, using the operator's certificate.
func (tc testCluster) scrapeMetrics(t *testing.T, address string, daemon pki.Identity) string {
	credentials, err := pki.LoadTLSConfig(tc.loadDeployment(t).Certificates, pki.Operator)
	require.NoError(t, err)
	var text strings.Builder
	require.NoError(t, rest.NewClient("https://"+address, tc.Dial, pki.WithServerIdentity(credentials, daemon)).Get(t.Context(), "/metrics", nil, &text))
	return text.String()
}

// checkMetricsAndHealth requires a coordinator that has completed a vCPU transfer under the gate.
func (tc testCluster) checkMetricsAndHealth(t *testing.T) {
	metrics := tc.scrapeMetrics(t, tc.loadDeployment(t).Coordinator, pki.Coordinator)
	for _, name := range []string{"cycle_seconds_count", "move_seconds_count", "grants_total", "slots_taken_total", `vm_vcpus\{cluster="a",host="h1",vm="h1v1"\}`} {
		require.Regexp(t, `(?m)^heddle_coordinator_`+name+` [1-9]`, metrics)
	}
	client, err := tc.NewCoordinatorClient()
	require.NoError(t, err)
	waitUntil(t, client.CheckHealth)

	agent := tc.findPID(t, "h2", "agent")
	require.NoError(t, syscall.Kill(agent, syscall.SIGSTOP))
	defer func() {
		require.NoError(t, syscall.Kill(agent, syscall.SIGCONT))
		waitUntil(t, client.CheckHealth)
	}()
	waitUntil(t, func(ctx context.Context) error {
		if err := client.CheckHealth(ctx); err == nil || !strings.Contains(err.Error(), "agent on h2") {
			return errors.Join(errors.New("expected a health error that names the agent on h2"), err)
		}
		return nil
	})
}

func (tc testCluster) checkDryRun(t *testing.T) {
	const allocator = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.allocator.RegularContainerAllocator"
	require.NoError(t, tc.StopCoordinator(t.Context(), syscall.SIGTERM))
	defer func() { require.NoError(t, tc.StartCoordinator(t.Context())) }()
	requestLogLevel := func(newLevel ...string) string {
		var page strings.Builder
		query := map[string][]string{"log": {allocator}, "level": newLevel}
		require.NoError(t, rest.NewClient(tc.Clusters["a"].ResourceManager, tc.Dial, nil).Get(t.Context(), "/logLevel", query, &page))
		return page.String()
	}
	countResizes := func() int {
		log, err := os.ReadFile(getResourceManagerLogPath(t))
		require.NoError(t, err)
		return strings.Count(string(log), "Update resource on node")
	}
	requestLogLevel("FATAL")
	startTime, resizesBefore := time.Now(), countResizes()

	var log strings.Builder
	daemon := newTestbedCommand(t, tc.ExecutablePath(), "coordinator", "--dry-run")
	daemon.Stderr = &log
	require.NoError(t, daemon.Start())
	client, err := tc.NewCoordinatorClient()
	require.NoError(t, err)
	waitUntil(t, client.CheckHealth)
	pid := tc.findPID(t, "control", "coordinator", "--dry-run")
	defer func() {
		require.NoError(t, syscall.Kill(pid, syscall.SIGTERM))
		require.NoError(t, daemon.Wait(), &log)
		require.Contains(t, log.String(), "would set h")
		require.Equal(t, resizesBefore, countResizes())
	}()

	job := newTestbedCommand(t, "hadoop", "jar", "hadoop-mapreduce-examples.jar", "pi", "2", "1")
	require.NoError(t, job.Start())
	waitUntil(t, func(context.Context) error {
		if status := requireSuccess(t, newTestbedCommand(t, "heddle", "status")); !strings.Contains(status, "would be steering YARN") || !strings.Contains(status, "would set h") {
			return errors.New(status)
		}
		return nil
	})
	require.NoError(t, tc.checkBaseline(t.Context()))
	require.Contains(t, tc.scrapeMetrics(t, "h1:7471", pki.NewAgentIdentity("h1")), "heddle_agent_lease_seconds 0\n")
	require.NoError(t, job.Wait())

	require.Regexp(t, `(?s)This is a dry run.*would (set|put) `, requireSuccess(t, newTestbedCommand(t, "heddle", "status")))
	require.Contains(t, requireFailure(t, newTestbedCommand(t, "heddle", "jobs")), "job submission is disabled in a dry run")
	require.Contains(t, requestLogLevel(), "FATAL")
	changes, err := tc.ReadVCPUChanges(t.Context(), startTime)
	require.NoError(t, err)
	require.Empty(t, changes)
}
