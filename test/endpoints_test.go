//go:build integration

package test

import (
	"bytes"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"heddle/internal/agentapi"
	"heddle/internal/hadoop/hdfs"
	"heddle/internal/pki"
	"heddle/internal/rest"
)

// daemonClient is a REST client for one Heddle daemon, authenticated as its most privileged caller.
type daemonClient struct {
	*rest.Client
	pid int
}

// limitDaemonMemory sets the daemon's RLIMIT_DATA to 512 MiB, and returns a client for it.
func (tc testCluster) limitDaemonMemory(b *testing.B, role, node, address string, server, caller pki.Identity) daemonClient {
	credentials, err := pki.LoadTLSConfig(tc.loadDeployment(b).Certificates, caller)
	require.NoError(b, err)
	d := daemonClient{rest.NewClient("https://"+address, tc.Dial, pki.WithServerIdentity(credentials, server)), tc.findPID(b, node, role)}
	require.NoError(b, unix.Prlimit(d.pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: 512 << 20, Max: 512 << 20}, nil))
	return d
}

// sendRequest sends a request line such as "GET /v1/jobs?ended=1", and discards the response body.
func (d daemonClient) sendRequest(b *testing.B, line, contentType string, body io.Reader) error {
	method, target, _ := strings.Cut(line, " ")
	address, err := url.Parse(target)
	require.NoError(b, err)
	return d.SendStream(b.Context(), method, address.Path, address.Query(), contentType, body, io.Discard)
}

// BenchmarkInterfaces measures the latency of each endpoint and CLI command on an empty and on a populated cluster. It then sends
// requests that exceed the limits. Each daemon is limited to 512 MiB. Run it with -benchtime 1x -v.
func BenchmarkInterfaces(b *testing.B) {
	tc := startQueueCluster(b)
	coordinator := tc.limitDaemonMemory(b, "coordinator", "control", tc.loadDeployment(b).Coordinator, pki.Coordinator, pki.Submitter)
	agent := tc.limitDaemonMemory(b, "agent", "h1", "h1:7471", pki.NewAgentIdentity("h1"), pki.Coordinator)
	requireSuccess(b, newTestbedCommand(b, "heddle", "bench", "generate", "grep", "/listed", "--size", "1MiB"))
	for b.Loop() {
		getJob(b, submitJob(b, "benchmark", "grep", "--input", "/in", "--output", "/first"), "--wait")
		measureEndpointLatencies(b, "small", coordinator, agent)
		tc.populateCluster(b)
		measureEndpointLatencies(b, "large", coordinator, agent)
		measureRejections(b, coordinator, agent)

		_, _, err := tc.submitConcurrently(b, 100_000)
		require.ErrorContains(b, err, "limit is 100000 unfinished jobs")
		measureRejection(b, "jobs", "limit is 100000", func() error {
			_, _, err := tc.submitConcurrently(b, concurrentClientCount)
			return err
		})
		b.Logf("queue full: GET /v1/jobs %s", measureMedianLatency(func() { require.NoError(b, coordinator.sendRequest(b, "GET /v1/jobs", "", nil)) }))
	}
	for name, d := range map[string]daemonClient{"coordinator": coordinator, "agent": agent} {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", d.pid))
		require.NoError(b, err)
		b.Logf("%s: %s", name, regexp.MustCompile(`(VmHWM|RssAnon):.*`).FindAll(status, -1))
	}
}

// populateCluster adds 2,000 files to /listed, 100,000 lines to the audit log and 10,000 jobs to the queue.
func (tc testCluster) populateCluster(b *testing.B) {
	files := openHDFS(b, tc.Testbed)
	var writers errgroup.Group
	writers.SetLimit(16)
	for i := range 2000 {
		writers.Go(func() error {
			return hdfs.WriteFile(b.Context(), files.Client, fmt.Sprint("/listed/", i), 1, 1<<20, func(to io.Writer) error {
				_, err := fmt.Fprintln(to, i)
				return err
			})
		})
	}
	require.NoError(b, writers.Wait())
	line, err := json.Marshal(agentapi.AuditEntry{Time: time.Now(), VM: "h1v1", Before: 2, After: 3, Reason: "h1v1 is using all of its vCPUs"})
	require.NoError(b, err)
	rotated := filepath.Join(tc.loadDeployment(b).StateDir, agentapi.GetAuditFileName("h1-2027-01-01T00-00-00.000"))
	require.NoError(b, os.WriteFile(rotated, bytes.Repeat(append(line, '\n'), 100_000), 0o600))
	_, _, err = tc.submitConcurrently(b, 10_000)
	require.NoError(b, err)
}

func measureMedianLatency(operation func()) time.Duration {
	var times []time.Duration
	for range 5 {
		startTime := time.Now()
		operation()
		times = append(times, time.Since(startTime))
	}
	return slices.Sorted(slices.Values(times))[2].Round(100 * time.Microsecond)
}

func measureEndpointLatencies(b *testing.B, size string, coordinator, agent daemonClient) {
	for _, group := range []struct {
		name string
		daemonClient
		calls []string
	}{
		{"coordinator", coordinator, []string{
			"GET /healthz", "GET /metrics", "GET /v1/status", "GET /v1/profiles", "GET /v1/blocks?path=/listed", "GET /v1/jobs", "GET /v1/jobs/1", "GET /v1/jobs/1/stdout",
		}},
		{"agent", agent, []string{
			"GET /healthz", "GET /metrics", "GET /v1/report", "POST /v1/lease", "GET /v1/blocks?path=/listed", "GET /v1/audit?after=2000-01-01T00:00:00Z",
		}},
	} {
		for _, line := range group.calls {
			b.Logf("%s: %s %s %s", size, group.name, line, measureMedianLatency(func() { require.NoError(b, group.sendRequest(b, line, "", nil)) }))
		}
	}
	for _, line := range []string{
		"--version", "status", "status --blocks /listed", "status --profiles", "doctor", "jobs", "jobs --all --json", "jobs 1",
		"submit benchmark grep --input /in --output /" + size + "/$i >>$HOME/" + size, "kill $(sed -n ${i}p $HOME/" + size + ")",
	} {
		// Measure inside the shell, to exclude the overhead of entering the control node's namespaces.
		script := `times=$(for i in 1 2 3 4 5; do s=$(date +%s%N); { heddle ` + line + `; } >/dev/null; echo $((($(date +%s%N)-s)/1000000)); done); echo "$times" | sort -n | sed -n 3p`
		b.Logf("%s: heddle %s: %s ms", size, line, strings.TrimSpace(requireSuccess(b, newTestbedCommand(b, "sh", "-ec", script))))
	}
}

// repeatingReader is an io.Reader that repeats text and never returns io.EOF.
type repeatingReader struct {
	text   string
	offset int
}

func (r *repeatingReader) Read(buffer []byte) (n int, _ error) {
	n = copy(buffer, r.text[r.offset:])
	r.offset = (r.offset + n) % len(r.text)
	return n, nil
}

func measureRejection(b *testing.B, name, expected string, sendRequest func() error) {
	startTime := time.Now()
	require.ErrorContains(b, sendRequest(), expected, name)
	b.Logf("rejected: %s in %s", name, time.Since(startTime).Round(time.Millisecond))
}

func measureRejections(b *testing.B, coordinator, agent daemonClient) {
	const form, part = "multipart/form-data; boundary=b", "--b\r\nContent-Disposition: form-data; "
	newUnboundedBody := func(prefix, text string) io.Reader {
		return io.MultiReader(strings.NewReader(prefix), &repeatingReader{text: strings.Repeat(text, 1<<16/len(text))})
	}
	var manyFiles strings.Builder
	for i := range 200 {
		fmt.Fprintf(&manyFiles, part+"name=file; filename=f%d\r\n\r\nx\r\n", i)
	}
	for _, c := range []struct {
		name string
		daemonClient
		line, contentType string
		body              io.Reader
		expected          string
	}{
		{"spec size", coordinator, "POST /v1/jobs", "", newUnboundedBody(`{"name":"`, "x"), "2.0 MiB"},
		{"spec nesting depth", coordinator, "POST /v1/jobs", "", newUnboundedBody(`{"inputs":`, "["), "depth"},
		{"duplicate spec parts", coordinator, "POST /v1/jobs", form, newUnboundedBody("", part+"name=spec\r\n\r\n{}\r\n"), "two parts named spec"},
		{"file count", coordinator, "POST /v1/jobs", form, strings.NewReader(manyFiles.String()), "100 files"},
		{"file size without Content-Length", coordinator, "POST /v1/jobs", form, newUnboundedBody(part+"name=file; filename=f\r\n\r\n", "x"), "2.0 GiB"},
		{"header size", coordinator, "GET /v1/status", strings.Repeat("x", 2<<20), nil, "431"},
		{"lease request size", agent, "POST /v1/lease", "", newUnboundedBody(`{"shares":{"`, "x"), "too large"},
		{"vCPU request size", agent, "PUT /v1/vms/h1v1/vcpus", "", newUnboundedBody(`{"reason":"`, "x"), "too large"},
		{"node request size", agent, "PUT /v1/vms/h1v1/node", "", newUnboundedBody(`{"cluster":"`, "x"), "too large"},
	} {
		measureRejection(b, c.name, c.expected, func() error { return c.sendRequest(b, c.line, c.contentType, c.body) })
	}
}
