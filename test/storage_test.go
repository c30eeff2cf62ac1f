//go:build integration

package test

import (
	"bufio"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"

	"heddle/bench/backend/testbed"
	"heddle/bench/storage"
)

const mixedWorkload = "../bench/storage/examples/mixed.xml"

// statsdListenerScript prints a line once its socket is bound, and exits at the proxy's first object GET timing.
const statsdListenerScript = `
import socket
s = socket.socket(type=socket.SOCK_DGRAM)
s.bind(("control", 8125))
s.settimeout(240)
print(flush=True)
while not s.recv(999).startswith(b"proxy-server.object.GET.200.timing:"): pass
`

func startSwiftTestbed(t *testing.T, flags ...string) *testbed.Testbed {
	registerTestbedCleanup(t)
	requireSuccess(t, newHeddleCommand(t, append([]string{"testbed", "up", "--swift", "--no-hadoop"}, flags...)...))
	bed, err := testbed.Open(t.Context(), testbedName, logrus.New())
	require.NoError(t, err)
	return bed
}

// newStorageBenchCommand returns a command that runs mixedWorkload. environment holds arguments for env(1).
func newStorageBenchCommand(t *testing.T, environment string, flags ...string) *exec.Cmd {
	args := append(strings.Fields("env "+environment), "heddle", "bench", "storage", mixedWorkload,
		"--out", filepath.Join(t.TempDir(), "out"), "--runtime", "2s", "--json")
	return newTestbedCommand(t, append(args, flags...)...)
}

// runStorageBench runs command, asserts that every request succeeded, and returns the request count per operation.
func runStorageBench(t *testing.T, command *exec.Cmd) map[string]int64 {
	var summary storage.Summary
	require.NoError(t, json.Unmarshal([]byte(requireSuccess(t, command)), &summary))
	counts := map[string]int64{}
	for _, stage := range summary.Stages {
		for _, row := range stage.Rows {
			require.Empty(t, row.Failures, row.Name)
			require.Zero(t, row.Unchecked, row.Name)
			counts[row.Name] = row.Count
		}
	}
	require.Positive(t, summary.Arms["storage"]["storage_get_p95_ms"])
	return counts
}

func sendHTTPRequest(t *testing.T, bed *testbed.Testbed, method, url, body string, header map[string]string) (string, http.Header) {
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	require.NoError(t, err)
	for name, value := range header {
		request.Header.Set(name, value)
	}
	response, err := (&http.Transport{DialContext: bed.Dial, DisableKeepAlives: true}).RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Less(t, response.StatusCode, 300, "%s %s: %s", method, url, reply)
	return string(reply), response.Header
}

func sendS3Request(t *testing.T, bed *testbed.Testbed, method, path, body string) string {
	date, signature := time.Now().UTC().Format(http.TimeFormat), hmac.New(sha1.New, []byte("testing"))
	signature.Write([]byte(method + "\n\n\n" + date + "\n" + path))
	reply, _ := sendHTTPRequest(t, bed, method, "http://proxy:8080"+path, body, map[string]string{
		"Date": date, "Authorization": "AWS test:tester:" + base64.StdEncoding.EncodeToString(signature.Sum(nil)),
	})
	return reply
}

func TestStorageBenchRunsAgainstSwift(t *testing.T) {
	bed := startSwiftTestbed(t)

	t.Run("a workload emits statsd timings and deletes its containers", func(t *testing.T) {
		statsd := newTestbedCommand(t, "python3", "-c", statsdListenerScript)
		ready, err := statsd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, statsd.Start())
		_, err = bufio.NewReader(ready).ReadString('\n')
		require.NoError(t, err)
		counts := runStorageBench(t, newStorageBenchCommand(t, "", "--rate", "15"))
		require.NoError(t, statsd.Wait())
		require.Equal(t, []int64{2, 40, 30, 80, 2}, []int64{
			counts["init-container"], counts["prepare-write"], counts["read"] + counts["write"], counts["cleanup-delete"], counts["dispose-container"],
		})
		require.NotContains(t, sendS3Request(t, bed, http.MethodGet, "/", ""), "heddle-mixed")
	})

	t.Run("load is distributed over two nodes", func(t *testing.T) {
		const via = "nsenter --net=/run/netns/s1 heddle,nsenter --net=/run/netns/s2 heddle"
		counts := runStorageBench(t, newStorageBenchCommand(t, "", "--rate", "15", "--via", via))
		require.EqualValues(t, 30, counts["read"]+counts["write"])
	})

	t.Run("each storage node has recon and a cgroup", func(t *testing.T) {
		for _, node := range []string{"s1", "s2", "s3"} {
			disks, _ := sendHTTPRequest(t, bed, http.MethodGet, "http://"+node+":6200/recon/diskusage", "", nil)
			require.Contains(t, disks, `"mounted": true`)
			used, err := bed.GetCgroup(node).ReadCPUUsage()
			require.NoError(t, err)
			require.Positive(t, used)
		}
	})

	t.Run("an existing object is overwritten only with --overwrite", func(t *testing.T) {
		const object = "/heddle-mixed-1/myobjects7"
		sendS3Request(t, bed, http.MethodPut, "/heddle-mixed-1", "")
		sendS3Request(t, bed, http.MethodPut, object, "precious")
		require.Contains(t, requireFailure(t, newStorageBenchCommand(t, "")), `would overwrite or delete "heddle-mixed-1/myobjects7"`)
		require.Equal(t, "precious", sendS3Request(t, bed, http.MethodGet, object, ""))
		require.Positive(t, runStorageBench(t, newStorageBenchCommand(t, "", "--overwrite"))["read"])
	})

	t.Run("authentication and connection errors are distinguished", func(t *testing.T) {
		require.Contains(t, requireFailure(t, newStorageBenchCommand(t, "ST_KEY=wrong")), "wrong credentials")
		require.Contains(t, requireFailure(t, newStorageBenchCommand(t, "", "--auth-url", "http://s1:8080/auth/v1.0")), "no connection")
	})
}
