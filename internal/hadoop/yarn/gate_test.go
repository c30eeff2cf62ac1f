package yarn

import (
	"fmt"
	"net/http"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/require"

	"heddle/internal/model"
)

func TestCheckGateRejectsSharedClusterSettings(t *testing.T) {
	for cause, modify := range map[string]func(*SchedulerSettings, *Node){
		"resource type yarn.io/gpu": func(_ *SchedulerSettings, n *Node) { n.OtherResourceType = "yarn.io/gpu" },
		"label fast":                func(_ *SchedulerSettings, n *Node) { n.Partition = "fast" },
		"2 queues":                  func(l *SchedulerSettings, _ *Node) { l.Queues = make([]Queue, 2) },
		"opportunistic":             func(l *SchedulerSettings, _ *Node) { l.Properties[opportunisticQueueLength] = "10" },
		"placement constraint":      func(l *SchedulerSettings, _ *Node) { l.Properties[placementHandler] = "scheduler" },
	} {
		limits := SchedulerSettings{Scheduler: capacityScheduler, MaxPriority: 10, VCoreAccounting: VCoresCounted, Properties: map[string]string{placementHandler: "disabled"}}
		var node Node
		require.NoError(t, limits.CheckGate(map[string]Node{"vm": node}))
		modify(&limits, &node)
		require.ErrorContains(t, limits.CheckGate(map[string]Node{"vm": node}), cause)
	}
}

const mixedNodes = `{"nodes":{"node":[
	{"id":"gpu:1","nodeHostName":"gpu","state":"RUNNING","nodeLabels":"fast","availableResource":{"memory":4096,"vCores":3},
	 "totalResource":{"memory":4096,"vCores":3,"resourceInformations":{"resourceInformation":[{"name":"vcores","value":3},{"name":"yarn.io/gpu","value":2}]}}},
	{"id":"unhealthy:1","nodeHostName":"unhealthy","state":"UNHEALTHY","nodeLabels":["slow"],
	 "totalResource":{"memory":5000,"vCores":%d,"resourceInformations":{"resourceInformation":{"name":"yarn.io/gpu","value":"0"}}}}]}}`

func TestNodesReportLabelsAndOtherResourceTypes(t *testing.T) {
	nodes, err := newClientWithReply(t, fmt.Sprintf(mixedNodes, 3)).ListRunningNodes(t.Context())
	require.NoError(t, err)
	size := model.Resources{MemoryMB: 4096, VCores: 3}
	require.Equal(t, Node{ID: "gpu:1", Host: "gpu", Size: size, Total: size, Partition: "fast", OtherResourceType: "yarn.io/gpu"}, nodes["gpu"])
	size.MemoryMB = 5000
	require.Equal(t, Node{ID: "unhealthy:1", Host: "unhealthy", Size: size, Total: size, Partition: "slow"}, nodes["unhealthy"])
}

func TestRestoreKeepsMemoryAndSkipsNodesWithOtherResourceTypes(t *testing.T) {
	resizes := map[string]resource{}
	client := newClientWithHandler(t, func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Resource resource }
		switch {
		case json.NewDecoder(r.Body).Decode(&body) == nil:
			resizes[r.URL.Path] = body.Resource
		case r.URL.Path == "/ws/v1/cluster/nodes":
			fmt.Fprintf(w, mixedNodes, 3)
		default:
			fmt.Fprint(w, `{"node":{"state":"UNHEALTHY","totalResource":{"memory":5000,"vCores":2}}}`)
		}
	})
	require.NoError(t, client.RestoreNodeSizes(t.Context(), map[string]model.Resources{"gpu": {VCores: 2}, "unhealthy": {VCores: 2}}))
	require.Equal(t, map[string]resource{"/ws/v1/cluster/nodes/unhealthy:1/resource": {5000, 2}}, resizes)
}

func TestRequestWithPlacementConstraintIsPending(t *testing.T) {
	constrained := newResourceRequest(1, "", 3)
	constrained.Partition = "fast"
	next := selectNextRequest([]resourceRequest{constrained}, 6)
	require.Equal(t, 3, next.Count)
	require.Equal(t, "fast", next.Partition)
	require.Empty(t, next.NodeLocal)
}
