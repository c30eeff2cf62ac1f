//go:build scale

// Package scale compares stock YARN with Heddle on a real ResourceManager under YARN's Scheduler Load Simulator.
// It must run as PID 1 of new namespaces: use "make test-scale".
package scale

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"heddle/internal/table"
)

// maxRatio is the upper bound on makespan and mean job time with Heddle, relative to stock YARN.
const maxRatio = 1.03

var (
	nodeCounts   = flag.String("nodes", "100,1000", "the cluster sizes, separated by commas")
	seed         = flag.Uint64("seed", 1, "the seed of the trace")
	firstArrival = flag.Duration("first-arrival", 25*time.Second, "the time from the nodes' registration to the first job, in which Heddle must start")
	logDirectory = flag.String("logs", "", "an absolute path at which to keep the configuration files and logs")
	control      = flag.Bool("control", false, "run stock YARN in both arms, to measure the noise")
	downloadOnly = flag.Bool("download-only", false, "fill the cache of jars, which needs the network, and run nothing")
)

func TestOverheadIsBoundedAtScale(t *testing.T) {
	// An interrupt must still remove the cgroups and temporary files.
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if *downloadOnly {
		fetchSimulator(ctx, t)
		t.Skip("the jars are cached")
	}
	require.Equal(t, 1, os.Getpid(), "the test must run as PID 1 of new namespaces: use make test-scale")
	require.NoError(t, syscall.Sethostname([]byte("localhost")))
	output, err := exec.CommandContext(ctx, "ip", "link", "set", "lo", "up").CombinedOutput()
	require.NoError(t, err, string(output))

	for text := range strings.SplitSeq(*nodeCounts, ",") {
		nodeCount, err := strconv.Atoi(text)
		require.True(t, err == nil && nodeCount >= minVMsPerHost, "-nodes: %q must be an integer of at least %d", text, minVMsPerHost)
		t.Run(text+"-nodes", func(t *testing.T) { compareArms(ctx, t, generateNodes(nodeCount)) })
	}
}

// compareArms runs the arms in sequence: task durations are fixed, so the machine's speed does not set them.
func compareArms(ctx context.Context, t *testing.T, nodes []node) {
	trace := generateTrace(nodes, *seed, *firstArrival)
	runSubtest := func(name string, withHeddle bool) (result *armResult) {
		t.Run(name, func(t *testing.T) {
			directory := filepath.Join(cmp.Or(*logDirectory, t.TempDir()), fmt.Sprintf("%d-%s", len(nodes), name))
			require.NoError(t, os.MkdirAll(directory, 0o755))
			result = runArm(ctx, t, directory, nodes, trace, withHeddle)
		})
		require.NotNil(t, result, "arm %s has no result", name)
		return result
	}
	candidateName := "heddle"
	if *control {
		candidateName = "control"
	}
	candidate, stock := runSubtest(candidateName, !*control), runSubtest("stock", false)
	assert.Greater(t, stock.peakPendingContainers, len(nodes)*nodeVCores, "the trace must cause a backlog")

	report := table.New(fmt.Sprintf("%d nodes, %d jobs, seed %d", len(nodes), len(trace), *seed), "stock", candidateName, "ratio")
	compareSeconds := func(name string, getSeconds func(*armResult) float64) {
		ratio := getSeconds(candidate) / getSeconds(stock)
		report.AddRow(name+" (s)", fmt.Sprintf("%.1f", getSeconds(stock)), fmt.Sprintf("%.1f", getSeconds(candidate)), fmt.Sprintf("%.3f", ratio))
		assert.LessOrEqual(t, ratio, maxRatio, "%s relative to stock", name)
	}
	compareSeconds("makespan", func(r *armResult) float64 { return r.lastFinish.Sub(r.firstSubmission).Seconds() })
	for _, queue := range queues {
		compareSeconds("mean job time, queue "+queue, func(r *armResult) float64 { return r.meanJobSeconds[queue] })
	}
	formatCores := func(cores float64) string { return fmt.Sprintf("%.2f", cores) }
	report.AddRow("peak pending containers", stock.peakPendingContainers, candidate.peakPendingContainers)
	report.AddRow("peak allocated vcores", stock.peakAllocatedVCores, candidate.peakAllocatedVCores)
	report.AddRow("node resizes", stock.resizeCount, candidate.resizeCount)
	report.AddRow("ResourceManager and simulator CPU (cores)", formatCores(stock.resourceManagerCPU), formatCores(candidate.resourceManagerCPU))
	report.AddRow(fmt.Sprintf("CPU of all %d agents (cores)", countHosts(len(nodes))), "-", formatCores(candidate.agentsCPU))
	report.AddRow("coordinator CPU (cores)", "-", formatCores(candidate.coordinatorCPU))
	var peakResidentBytes uint64
	for _, sample := range candidate.coordinatorSamples {
		peakResidentBytes = max(peakResidentBytes, sample.residentBytes)
	}
	report.AddRow("coordinator peak resident memory (MiB)", "-", peakResidentBytes>>20)
	require.NoError(t, table.PrintTables(t.Output(), report))
}
