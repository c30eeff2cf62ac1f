package agent

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/internal/agentapi"
	"heddle/internal/config"
)

func TestPoolNodePersistsAndStopsOnlyAfterDecommissioning(t *testing.T) {
	calls := filepath.Join(t.TempDir(), "calls")
	f := startAgent(t, func(f *fixture) {
		f.Clusters = append(f.Clusters, config.Cluster{Name: "b"})
		f.Hosts[0].NodeCommand = []string{"/bin/sh", "-c", `echo "$@" >>"$0"`, calls}
		f.Hosts[0].VMs[1].Cluster, f.Hosts[0].VMs[1].Pool = "", true
	})
	setNode := func(vm string, node agentapi.Node) error { return f.client.SetNode(t.Context(), vm, node) }
	member := agentapi.Node{Cluster: "a", RunsDataNode: true}
	require.ErrorContains(t, setNode("vm1", member), "not a pool VM of this host")
	require.ErrorContains(t, setNode("vm2", agentapi.Node{Cluster: "; reboot"}), "not found in the deployment")
	require.NoError(t, setNode("vm2", member))
	require.ErrorContains(t, setNode("vm2", agentapi.Node{Cluster: "b"}), "must first be decommissioned from cluster a")
	require.ErrorContains(t, setNode("vm2", agentapi.Node{}), "must first be decommissioned from cluster a")

	restarted := newPoolController(f.Deployment, f.Hosts[0], nil)
	require.NoError(t, restarted.loadState())
	require.Equal(t, &member, restarted.getNode("vm2"))

	member.Decommissioning = true
	require.NoError(t, setNode("vm2", member))
	require.NoError(t, setNode("vm2", agentapi.Node{}))
	require.NoError(t, setNode("vm2", agentapi.Node{}))
	require.Equal(t, new(agentapi.Node), f.getVMReports()["vm2"].Node)
	callLog, err := os.ReadFile(calls)
	require.NoError(t, err)
	require.Equal(t, "start datanode vm2 a\nstart nodemanager vm2 a\nstart datanode vm2 a\nstop datanode vm2 a\nstop nodemanager vm2 a\n", string(callLog))
}
