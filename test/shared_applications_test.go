//go:build integration && shared

package test

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/require"

	"heddle/bench/backend/testbed"
	"heddle/bench/experiment"
)

// amClient calls testdata/UnmanagedApplications.java, which runs on the control node.
type amClient struct {
	calls   io.Writer
	output  *os.File
	replies *json.Decoder
}

func startAMClient(t *testing.T, bed *testbed.Testbed) *amClient {
	command, err := bed.BuildCommand(t.Context(), "", sharedClusterName, "sh", "-c",
		`exec java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC $HEDDLE_JAVA_OPTS -cp "$HEDDLE_JARS/*:$HADOOP_CONF_DIR" testdata/UnmanagedApplications.java 2>"$HADOOP_HOME/logs/applications.log"`)
	require.NoError(t, err)
	calls, err := command.StdinPipe()
	require.NoError(t, err)
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	t.Cleanup(func() {
		_ = command.Wait() // t.Context() has killed it.
	})
	return &amClient{calls, output.(*os.File), json.NewDecoder(output)}
}

// call returns the application ID in the reply, or the exception that YARN threw.
func (a *amClient) call(t *testing.T, arguments map[string]any) (string, error) {
	t.Helper()
	var reply struct{ ID, Error string }
	require.NoError(t, a.output.SetReadDeadline(time.Now().Add(sharedTimeout)))
	require.NoError(t, json.NewEncoder(a.calls).Encode(arguments))
	require.NoError(t, a.replies.Decode(&reply), "no reply to %v: see applications.log", arguments)
	if reply.Error != "" {
		return "", errors.New(reply.Error)
	}
	return reply.ID, nil
}

// containerRequest defaults to one container of 1 vcore and the minimum memory, on any node.
type containerRequest struct {
	Count, VCores, MemoryMB int
	// Resources holds resource types other than memory and vcores.
	Resources map[string]int
	// Node is strict: locality is not relaxed.
	Node, Label string
	// AntiAffinity is a placement constraint of at most one container on each node.
	AntiAffinity bool
	// Command defaults to a loop that never exits, and uses CPU only after setBusy.
	Command string
}

// backlogRequest keeps requests pending for longer than any test, while containers exit at staggered times.
var backlogRequest = containerRequest{Count: 5000, Command: "sleep $((5 + RANDOM % 5))"}

// unmanagedApplication uses no container for its AM.
type unmanagedApplication struct {
	*scenario
	id string
}

func (s *scenario) submitApplication(queue string) unmanagedApplication {
	s.t.Helper()
	id, err := s.client.call(s.t, map[string]any{"Queue": queue})
	require.NoError(s.t, err)
	return unmanagedApplication{s, id}
}

// runContainers submits an application with one request to the default queue.
func (s *scenario) runContainers(request containerRequest) unmanagedApplication {
	s.t.Helper()
	app := s.submitApplication("default")
	require.NoError(s.t, app.requestContainers(request))
	return app
}

// setBusy makes the containers on a VM spin or sleep.
func (s *scenario) setBusy(vm string, busy bool) {
	if marker := filepath.Join(s.markerDir, vm); busy {
		require.NoError(s.t, os.WriteFile(marker, nil, 0o644))
	} else {
		require.NoError(s.t, os.Remove(marker))
	}
}

func (a unmanagedApplication) requestContainers(request containerRequest) error {
	a.t.Helper()
	request.Count, request.VCores = cmp.Or(request.Count, 1), cmp.Or(request.VCores, 1)
	request.MemoryMB = cmp.Or(request.MemoryMB, experiment.MinAllocationMB)
	loop := fmt.Sprintf("while :; do [ -e %s/$HOSTNAME ] || sleep 1; done", a.markerDir)
	request.Command = fmt.Sprintf(": >%s/%s.$CONTAINER_ID.$HOSTNAME; %s", a.markerDir, a.id, cmp.Or(request.Command, loop))
	_, err := a.client.call(a.t, map[string]any{"ID": a.id, "Request": request})
	return err
}

// listLaunchNodes returns the node of each container whose process has started. YARN reports a container
// as running from its allocation, even while a NodeManager queues it.
func (a unmanagedApplication) listLaunchNodes() (nodes []string) {
	markers, err := filepath.Glob(filepath.Join(a.markerDir, a.id+".*"))
	require.NoError(a.t, err)
	for _, marker := range markers {
		nodes = append(nodes, strings.TrimPrefix(filepath.Ext(marker), "."))
	}
	return nodes
}

// waitForLaunches waits until at least count containers have started.
func (a unmanagedApplication) waitForLaunches(count int) {
	a.t.Helper()
	a.waitUntil(fmt.Sprintf("%s has launched %d containers", a.id, count), func(clusterState) bool { return len(a.listLaunchNodes()) >= count })
}

func (a unmanagedApplication) countRunningContainers() int {
	return a.readState().Applications[a.id].RunningContainers
}

func (s *scenario) killApplication(id string) {
	require.NoError(s.t, s.api.Do(s.ctx, http.MethodPut, "/ws/v1/cluster/apps/"+id+"/state", adminQuery, map[string]string{"state": "KILLED"}, nil))
}
