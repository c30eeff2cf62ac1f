package yarn

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"

	"heddle/internal/config"
	"heddle/internal/model"
)

func newClientWithHandler(t *testing.T, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return NewClient(config.Cluster{ResourceManager: server.URL, User: "a&b"}, nil)
}

func newClientWithReply(t *testing.T, reply string) *Client {
	return newClientWithHandler(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, reply) })
}

func TestListAppsDecodesAllListEncodings(t *testing.T) {
	for reply, expected := range map[string]int{
		`{"apps":null}`: 0, `{"apps":{}}`: 0, `{"apps":""}`: 0, `{}`: 0,
		`{"apps":{"app":{"id":"x"}}}`: 1, `{"apps":{"app":[{"id":"x"},{"id":"y"}]}}`: 2,
	} {
		apps, err := newClientWithReply(t, reply).ListApps(t.Context(), 6)
		require.NoError(t, err, reply)
		require.Len(t, apps, expected, reply)
	}
	_, err := newClientWithReply(t, "This is standby RM.").ListApps(t.Context(), 6)
	require.ErrorContains(t, err, "/ws/v1/cluster/apps: reading the response body")
}

func TestListAppsSortsByPriorityThenID(t *testing.T) {
	apps, err := newClientWithReply(t, `{"apps":{"app":[{"id":"a_10000"},{"id":"a_9999"},{"id":"a_10001","priority":1}]}}`).ListApps(t.Context(), 6)
	require.NoError(t, err)
	require.Equal(t, []string{"a_10001", "a_9999", "a_10000"}, []string{apps[0].ID, apps[1].ID, apps[2].ID})
}

func TestBoostPriorityPreservesSortOrder(t *testing.T) {
	priority := 0
	client := newClientWithHandler(t, func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Priority int }
		// As in the Capacity Scheduler, a change back to the submitted priority is ignored.
		if json.NewDecoder(r.Body).Decode(&body) == nil && body.Priority != 0 {
			priority = body.Priority
		}
		fmt.Fprintf(w, `{"apps":{"app":[{"id":"a_1"},{"id":"a_2","priority":%d}]}}`, priority)
	})
	for range 2 {
		apps, err := client.ListApps(t.Context(), 6)
		require.NoError(t, err)
		require.Equal(t, "a_2", apps[1].ID)
		require.NoError(t, client.BoostPriority(t.Context(), apps[1], SchedulerSettings{MaxPriority: 10}))
		require.Equal(t, 10, priority)
		require.NoError(t, client.UnboostPriority(t.Context(), apps[1]))
		require.Equal(t, 1, priority)
	}
	require.NoError(t, client.BoostPriority(t.Context(), model.App{ID: "a_2"}, SchedulerSettings{MaxPriority: 10}))
	_, err := client.ListApps(t.Context(), 6)
	require.NoError(t, err)
	require.Equal(t, 1, priority, "ListApps must revert a boost that is still active")
}

func TestListAppsLogsFailedPriorityRestoreOnce(t *testing.T) {
	client := newClientWithHandler(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprint(w, `{"apps":{"app":[{"id":"a_1","priority":10}]}}`)
	})
	log, hook := logtest.NewNullLogger()
	client.Log = log
	require.Error(t, client.BoostPriority(t.Context(), model.App{ID: "a_1"}, SchedulerSettings{MaxPriority: 10}))
	for range 3 {
		apps, err := client.ListApps(t.Context(), 6)
		require.NoError(t, err)
		require.Zero(t, apps[0].Priority)
	}
	require.Len(t, hook.AllEntries(), 1)
}

func TestRestoreNodeSizesReturnsEveryError(t *testing.T) {
	err := newClientWithReply(t, `{"nodes":""}`).RestoreNodeSizes(t.Context(), map[string]model.Resources{"vm1": {VCores: 1}, "vm2": {VCores: 1}})
	require.ErrorContains(t, err, "NodeManager on vm1")
	require.ErrorContains(t, err, "NodeManager on vm2")
}

func newResourceRequest(priority int, resourceName string, count int) resourceRequest {
	return resourceRequest{Priority: priority, ResourceName: resourceName, NumContainers: count, Capability: listedResource{resource: resource{512, 1}}}
}

func TestSelectNextRequestPicksLowestPendingPriority(t *testing.T) {
	maps := []resourceRequest{newResourceRequest(20, "vm1", 2), newResourceRequest(20, "vm2", 0), newResourceRequest(20, "/rack", 2), newResourceRequest(20, "*", 1)}
	require.Equal(t, model.ResourceRequest{Priority: 20, Size: maps[0].Capability.toResources(), Count: 1, NodeLocal: map[string]int{"vm1": 1}, AcceptsOffSwitch: true}, selectNextRequest(maps, 6))
	require.False(t, selectNextRequest(maps, 3).AcceptsOffSwitch)
	require.Equal(t, 10, selectNextRequest(append(maps, newResourceRequest(10, "*", 1)), 6).Priority, "the reduce request (priority 10) must be selected first")
	require.Equal(t, 20, selectNextRequest(append(maps, newResourceRequest(10, "*", 0)), 6).Priority)
	require.Zero(t, selectNextRequest(maps[:3], 6).Count, `without "*", no request is pending`)
}

func TestAMBlockedByQueueLimitHasNoRequest(t *testing.T) {
	app := appReply{State: "ACCEPTED", ResourceRequests: []resourceRequest{newResourceRequest(0, "*", 1)}}
	app.Diagnostics = "Application is added to the scheduler and is not yet activated. Queue's AM resource limit exceeded."
	require.Zero(t, app.toApp(6).Request.Count)
	app.Diagnostics = "Application is Activated, waiting for resources to be assigned for AM."
	require.Equal(t, 1, app.toApp(6).Request.Count)
	require.True(t, app.toApp(6).Request.IsAM)

	app.Diagnostics = "Scheduler has assigned a container for AM, waiting for AM container to be launched"
	require.True(t, app.toApp(6).Request.IsAM, "the AM request is still pending, so the container was allocated to another application")
	app.Diagnostics = "Application is added to the scheduler and is not yet activated. (Resource request: <memory:512, vCores:1> exceeds maximum AM resource allowed)."
	require.False(t, app.toApp(6).Request.IsAM)
	app.Diagnostics = ""
	require.True(t, app.toApp(6).Request.IsAM, "the Fair Scheduler leaves Diagnostics empty while every node is full")
	app.ResourceRequests = nil
	require.False(t, app.toApp(6).Request.IsAM)
}

func TestResizeNodeSendsMaxOvercommitTimeout(t *testing.T) {
	var body []byte
	var user string
	client := newClientWithHandler(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ = io.ReadAll(r.Body)
		user = r.URL.Query().Get("user.name")
	})
	require.NoError(t, client.ResizeNode(t.Context(), "vm1:8041", model.Resources{MemoryMB: 256, VCores: 2}))
	require.JSONEq(t, `{"resource":{"memory":256,"vCores":2},"overCommitTimeout":2147483647}`, string(body))
	require.Equal(t, "a&b", user)
}

func TestCheckGateReportsFixForInvalidSettings(t *testing.T) {
	checkSettings := func(settings ...any) (SchedulerSettings, error) {
		const reply = `{"scheduler":{"schedulerType":%q,"applicationPriority":%d,"minimumAllocation":{"memory":256,"vCores":1},
			"schedulerInfo":{"queues":{"queue":{"queues":{"queue":[{"AMResourceLimit":{"memory":%d,"vCores":%d}}]}}}}}}`
		nodes := map[string]Node{"vm": {Size: model.Resources{MemoryMB: 8192, VCores: 8}}}
		limits, err := newClientWithReply(t, fmt.Sprintf(reply, settings...)).GetSchedulerSettings(t.Context(), nodes)
		require.NoError(t, err, "only CheckGate may reject a setting")
		return limits, limits.CheckGate(nodes)
	}
	valid, err := checkSettings("Capacity Scheduler", 10, 4096, 4)
	require.NoError(t, err)
	require.Equal(t, model.Resources{MemoryMB: 256, VCores: 1}, valid.MinAllocation)
	require.Empty(t, valid.ResizeDisabledReason())

	for fix, settings := range map[string][]any{
		"yarn.resourcemanager.scheduler.class":  {"Fair Scheduler", 10, 4096, 4},
		"yarn.cluster.max-application-priority": {"Capacity Scheduler", 1, 4096, 4},
		"DominantResourceCalculator":            {"Capacity Scheduler", 10, 4096, 1},
	} {
		_, err := checkSettings(settings...)
		var settingErr SettingError
		require.ErrorAs(t, err, &settingErr)
		require.Contains(t, settingErr.Fix, fix)
	}
	_, err = checkSettings("Capacity Scheduler", 10, 1024, 1)
	require.ErrorContains(t, err, "maximum-am-resource-percent", "the resource calculator cannot be inferred from a 1024 MB AM limit")
}

func TestClientsOfOneResourceManagerShareRateLimiter(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	start := time.Now()
	for range 2 {
		client := NewClient(config.Cluster{ResourceManager: server.URL}, nil)
		for range RequestBurst {
			require.NoError(t, client.ResizeNode(t.Context(), "vm1:8041", model.Resources{}))
		}
	}
	require.LessOrEqual(t, float64(requests.Load()), RequestBurst+MaxRequestRate*time.Since(start).Seconds()+1)
}
