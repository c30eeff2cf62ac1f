package yarn

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/internal/config"
	"heddle/internal/model"
)

func newClientWithRoutes(t *testing.T, replies map[string]string) *Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, replies[r.URL.Path]) }))
	t.Cleanup(server.Close)
	return NewClient(config.Cluster{ResourceManager: server.URL}, nil)
}

func getSettingsForRelease(t *testing.T, release, path, text string) (SchedulerSettings, error) {
	return newClientWithRoutes(t, map[string]string{
		"/ws/v1/cluster/info": `{"clusterInfo":{"hadoopVersion":"` + release + `"}}`, path: text,
		"/ws/v1/cluster/scheduler": `{"scheduler":{"schedulerInfo":{"AMResourceLimit":{"vCores":2}}}}`,
	}).GetSchedulerSettings(t.Context(), nil)
}

func buildConfReply(scheduler, memory string) string {
	return `{"properties":[{"key":"yarn.resourcemanager.scheduler.class","value":"org.apache.` + scheduler + `"},
		{"key":"yarn.scheduler.minimum-allocation-mb","value":"1024"},{"key":"yarn.resource-types.memory-mb.minimum-allocation","value":"` + memory + `"},
		{"key":"yarn.scheduler.minimum-allocation-vcores","value":"1"},{"key":"yarn.cluster.max-application-priority","value":" 10 "}]}`
}

func TestGetSchedulerSettingsParsesEachRelease(t *testing.T) {
	const overview = "/ws/v1/cluster/scheduler-overview"
	for release, reply := range map[string][2]string{
		"3.3.6":           {"/conf", buildConfReply("SLSCapacityScheduler", "256")},
		"3.4.2":           {overview, `{"schedulerType":"Capacity Scheduler","minimumAllocation":{"memory":"256","vCores":"1"},"applicationPriority":"10"}`},
		"3.10.0-SNAPSHOT": {overview, `{"scheduler":{"schedulerType":"Capacity Scheduler","minimumAllocation":{"memory":256,"vCores":1},"applicationPriority":10}}`},
	} {
		limits, err := getSettingsForRelease(t, release, reply[0], reply[1])
		require.NoError(t, err, release)
		require.Equal(t, model.Resources{MemoryMB: 256, VCores: 1}, limits.MinAllocation, release)
		require.Equal(t, 10, limits.MaxPriority, release)
		require.NoError(t, limits.CheckGate(nil), release)
	}
}

func TestGetSchedulerSettingsReportsUnsupportedFeatures(t *testing.T) {
	for _, release := range []string{"3.2.4", "2.10.2", "3.1.1.7.1.9.0-387"} {
		limits, err := getSettingsForRelease(t, release, "", "")
		require.NoError(t, err)
		require.Contains(t, limits.ResizeUnsupportedReason, "Hadoop "+release+" has no call that resizes a node")
	}
	limits, err := getSettingsForRelease(t, "3.3.6", "/conf", buildConfReply("FairScheduler", "256"))
	require.NoError(t, err)
	require.True(t, limits.IsFair())
	require.ErrorContains(t, limits.CheckGate(nil), "YARN runs the Fair Scheduler")
	_, err = getSettingsForRelease(t, "3.3.6", "/conf", buildConfReply("CapacityScheduler", "${least}"))
	require.ErrorContains(t, err, `memory-mb.minimum-allocation is "${least}"`)
}

func TestListNodesIgnoresStaleEntryAfterRestart(t *testing.T) {
	nodes, err := newClientWithRoutes(t, map[string]string{"/ws/v1/cluster/nodes": `{"nodes":{"node":[
		{"id":"vm:2","nodeHostName":"vm","lastHealthUpdate":9},{"id":"vm:1","nodeHostName":"vm","lastHealthUpdate":5}]}}`}).ListRunningNodes(t.Context())
	require.NoError(t, err)
	require.Equal(t, "vm:2", nodes["vm"].ID)
}
