//go:build integration

package test

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/require"
	"github.com/vishvananda/netns"

	"heddle/bench/workload"
	"heddle/internal/agentapi"
	"heddle/internal/config"
	"heddle/internal/pki"
	"heddle/internal/rest"
)

var transferLatencyPattern = regexp.MustCompile(`vCPU transfer to VM \S+ completed seconds=(\S+)`)

// listenInNamespace listens on a loopback port in the network namespace of process pid.
func listenInNamespace(t testing.TB, pid int) (listener net.Listener) {
	namespace, err := netns.GetFromPid(pid)
	require.NoError(t, err)
	defer namespace.Close()
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // Never unlocked, so the thread exits with this goroutine.
		err := netns.Set(namespace)
		if err == nil {
			listener, err = net.Listen("tcp", "127.0.0.1:0")
		}
		done <- err
	}()
	require.NoError(t, <-done)
	return listener
}

// partitionAtFirstHotplug restarts the coordinator behind proxies that forward its requests to the agents until the first vCPU hotplug.
// That request and all later ones are dropped, so the transfer stays incomplete regardless of timing.
func (tc testCluster) partitionAtFirstHotplug(t testing.TB) (partitionCtx context.Context) {
	partitionCtx, startPartition := context.WithCancel(t.Context())
	t.Cleanup(startPartition)
	proxiedDeployment, pid := tc.loadDeployment(t), tc.findPID(t, "control", "coordinator")
	loadCredentials := func(identity pki.Identity) *tls.Config {
		credentials, err := pki.LoadTLSConfig(proxiedDeployment.Certificates, identity)
		require.NoError(t, err)
		return credentials
	}
	for i, host := range proxiedDeployment.Hosts {
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: host.Agent})
		proxy.Transport = &http.Transport{DialContext: tc.Dial, TLSClientConfig: pki.WithServerIdentity(loadCredentials(pki.Coordinator), pki.NewAgentIdentity(host.Name))}
		listener, credentials := listenInNamespace(t, pid), loadCredentials(pki.NewAgentIdentity(host.Name))
		proxiedDeployment.Hosts[i].Agent = listener.Addr().String()
		go rest.ServeTLS(t.Context(), listener, credentials, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { //nolint:errcheck // Returns when t.Context() is canceled.
			body, _ := io.ReadAll(r.Body)
			var target agentapi.Target
			if json.Unmarshal(body, &target) == nil && target.VCPUs > baseSize.VCores {
				startPartition()
			}
			if partitionCtx.Err() != nil {
				<-r.Context().Done()
				return
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
			proxy.ServeHTTP(w, r)
		}))
	}
	originalDeployment := tc.loadDeployment(t)
	require.NoError(t, tc.StopCoordinator(t.Context(), syscall.SIGTERM))
	require.NoError(t, config.WriteYAML(tc.DeploymentFile(), proxiedDeployment))
	require.NoError(t, tc.StartCoordinator(t.Context()))
	require.NoError(t, config.WriteYAML(tc.DeploymentFile(), originalDeployment))
	return partitionCtx
}

// killCoordinatorDuringTransfer kills the coordinator between a vCPU unplug and its hotplug, and waits for the jobs to finish.
// It returns the time from the start of the network partition until the baseline is restored.
func (tc testCluster) killCoordinatorDuringTransfer(t testing.TB) (elapsed time.Duration) {
	partitionCtx := tc.partitionAtFirstHotplug(t)
	tc.runJobs(t, func() {
		select {
		case <-partitionCtx.Done():
		case <-time.After(testTimeout):
			require.FailNow(t, "timed out waiting for a vCPU transfer")
		}
		startTime, unassignedVCPUs := time.Now(), 0.0
		for _, vm := range tc.Layout.VMs() {
			limit, err := tc.GetCgroup(vm.Name).ReadCPULimit()
			require.NoError(t, err)
			unassignedVCPUs += float64(baseSize.VCores) - limit/tc.Layout.VCPUShare
		}
		require.NoError(t, tc.StopCoordinator(t.Context(), syscall.SIGKILL))
		require.Positive(t, math.Round(unassignedVCPUs), "expected at least 1 unassigned vCPU")
		waitUntil(t, tc.checkBaseline)
		elapsed = time.Since(startTime)
	})
	require.NoError(t, tc.StartCoordinator(t.Context()))
	return elapsed
}

// BenchmarkMoves requires -benchtime 1x, since each sub-benchmark has its own loop.
func BenchmarkMoves(b *testing.B) {
	// vCPUs stay on the VMs with the input blocks until the jobs finish, so many short rounds maximise the transfer count.
	tc := startTestCluster(b, 2, workload.Mix{HotShare: 1, Jobs: []workload.Group{{Kind: "grep", Count: 1, Maps: 4}}})

	b.Run("DecisionToPlug", func(b *testing.B) {
		const minTransferCount, maxRoundCount = 40, 40
		var milliseconds []float64
		for round := 0; len(milliseconds) < minTransferCount; round++ {
			require.Less(b, round, maxRoundCount, "round limit reached after %d vCPU transfers", len(milliseconds))
			tc.runJobs(b, func() {})
			log, err := os.ReadFile(tc.CoordinatorLogPath)
			require.NoError(b, err)
			milliseconds = nil
			for _, match := range transferLatencyPattern.FindAllSubmatch(log, -1) {
				seconds, err := strconv.ParseFloat(string(match[1]), 64)
				require.NoError(b, err)
				milliseconds = append(milliseconds, seconds*1000)
			}
			fmt.Printf("%d of %d moves\n", len(milliseconds), minTransferCount)
		}
		slices.Sort(milliseconds)
		count := float64(len(milliseconds))
		for unit, rank := range map[string]float64{"p50-ms": 0.5, "p95-ms": 0.95, "max-ms": 1} {
			b.ReportMetric(milliseconds[int(math.Ceil(rank*count))-1], unit)
		}
		b.ReportMetric(count, "moves")
		b.ReportMetric(0, "ns/op")
	})

	b.Run("KillToBase", func(b *testing.B) {
		b.ReportMetric(tc.killCoordinatorDuringTransfer(b).Seconds(), "s-to-base")
		b.ReportMetric(0, "ns/op")
	})
}
