package nodepool

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/require"

	"heddle/internal/agentapi"
	"heddle/internal/config"
	"heddle/internal/model"
	"heddle/internal/pki"
	"heddle/internal/rest"
)

// fixture is a Pool with one VM, named vm, and fakes of its agent, the ResourceManager, the NameNode and Hadoop's commands.
type fixture struct {
	*Pool
	deployment *config.Deployment
	failsAgent atomic.Bool

	callsMu sync.Mutex
	// agentCalls has the requested Node and the content of both exclude files at each call.
	agentCalls []string
	decisions  []string
}

func readText(path string) string {
	text, _ := os.ReadFile(path) // A missing exclude file is empty.
	return string(text)
}

func newFixture(t *testing.T) *fixture {
	dir := t.TempDir()
	excludes := config.Excludes{YARN: filepath.Join(dir, "yarn.exclude"), HDFS: filepath.Join(dir, "hdfs.exclude")}
	f := &fixture{deployment: &config.Deployment{Certificates: t.TempDir(), StateDir: dir}}
	f.deployment.Fairshare.Policy = config.PolicyHeddle
	require.NoError(t, os.Mkdir(f.deployment.CoordinatorDir(), 0o700))
	require.NoError(t, os.Mkdir(filepath.Join(dir, "bin"), 0o700))
	// The fake daemons read the copy that their refresh command makes.
	for _, name := range []string{"yarn", "hdfs"} {
		script := fmt.Sprintf("#!/bin/sh\ncd \"$HADOOP_HOME\" && touch %[1]s.exclude && cp %[1]s.exclude %[1]s.loaded\n", name)
		require.NoError(t, os.WriteFile(filepath.Join(dir, "bin", name), []byte(script), 0o700))
	}
	isExcluded := func(name string) bool { return strings.Contains(readText(filepath.Join(dir, name+".loaded")), "vm\n") }
	hadoop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		nodes, adminState := `{"nodeHostName":"vm"}`, "In Service"
		if isExcluded("yarn") {
			nodes = ""
		}
		if isExcluded("hdfs") {
			adminState = "Decommissioned"
		}
		// A lastContact of -2 makes the heartbeat newer than the request.
		fmt.Fprintf(w, `{"nodes":{"node":[%s]},"beans":[{"LiveNodes":%q}]}`, nodes, `{"vm:9866":{"lastContact":-2,"adminState":"`+adminState+`"}}`)
	}))
	t.Cleanup(hadoop.Close)
	f.deployment.Clusters = []config.Cluster{{Name: "a", ResourceManager: hadoop.URL, WebHDFS: hadoop.URL, Excludes: excludes, Jobs: &config.Jobs{HadoopHome: dir}}}
	f.deployment.Hosts = []config.Host{{Name: "host", Agent: f.startAgent(t, excludes), VMs: []config.VM{{Name: "vm", Pool: true}}}}
	require.NoError(t, f.openPool(t))
	return f
}

func (f *fixture) startAgent(t *testing.T, excludes config.Excludes) string {
	require.NoError(t, pki.IssueCertificates(f.deployment.Certificates, []string{"host"}))
	tlsConfig, err := pki.LoadTLSConfig(f.deployment.Certificates, pki.NewAgentIdentity("host"))
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	handler := rest.NewJSONHandler(func(r *http.Request) (any, error) {
		var node agentapi.Node
		err := json.NewDecoder(r.Body).Decode(&node)
		f.callsMu.Lock()
		defer f.callsMu.Unlock()
		f.agentCalls = append(f.agentCalls, fmt.Sprintf("%v yarn=%q hdfs=%q", node, readText(excludes.YARN), readText(excludes.HDFS)))
		if f.failsAgent.Load() {
			return nil, errors.New("injected failure")
		}
		return node, err
	})
	go func() { _ = rest.ServeTLS(t.Context(), listener, tlsConfig, handler) }()
	return listener.Addr().String()
}

func (f *fixture) openPool(t *testing.T) error {
	tlsConfig, err := pki.LoadTLSConfig(f.deployment.Certificates, pki.Coordinator)
	require.NoError(t, err)
	f.Pool, err = New(f.deployment, tlsConfig, func(message, _ string) { f.decisions = append(f.decisions, message) })
	return err
}

func (f *fixture) reconcileAndWait(t *testing.T, s model.Snapshot, changes ...model.NodeChange) {
	f.ReconcileNodes(t.Context(), s, changes)
	f.WaitForNodeChanges()
}

func (f *fixture) listAgentCalls() []string {
	f.callsMu.Lock()
	defer f.callsMu.Unlock()
	return f.agentCalls
}

func (f *fixture) expireOverride() {
	m := f.membershipByVM["vm"]
	m.overrideUntil = time.Time{}
	f.membershipByVM["vm"] = m
}

func TestNodeLeavesAndJoinsInOrder(t *testing.T) {
	f := newFixture(t)
	excludes := f.deployment.Clusters[0].Excludes
	require.NoError(t, os.WriteFile(excludes.YARN, []byte("other\n"), 0o600))
	f.reconcileAndWait(t, model.Snapshot{}, model.NodeChange{VM: "vm", Cluster: "a", RunsDataNode: true, Decommission: true})
	require.Equal(t, agentapi.Node{}, f.ResolveMembership("vm", &agentapi.Node{Cluster: "a"}), "a stale report must be ignored")
	f.reconcileAndWait(t, model.Snapshot{}, model.NodeChange{VM: "vm", Cluster: "a", RunsDataNode: true})
	require.NoError(t, f.GetLastError("vm"))
	require.Equal(t, []string{
		`{a true true} yarn="other\n" hdfs=""`,
		`{ false false} yarn="vm\nother\n" hdfs="vm\n"`,
		`{a true false} yarn="other\n" hdfs="vm\n"`,
	}, f.listAgentCalls())
	require.Empty(t, readText(excludes.HDFS))
	require.Equal(t, []string{"vm is leaving cluster a", "vm has left cluster a", "vm is joining cluster a", "vm has joined cluster a"}, f.decisions)

	require.Equal(t, "a", f.ResolveMembership("vm", &agentapi.Node{}).Cluster)
	f.expireOverride()
	require.Equal(t, "a", f.ResolveMembership("vm", nil).Cluster, "membership must be retained without a report")
	require.Empty(t, f.ResolveMembership("vm", &agentapi.Node{}).Cluster)
}

func TestFailedJoinIsResumedAfterBackoff(t *testing.T) {
	f, join := newFixture(t), model.NodeChange{VM: "vm", Cluster: "a"}
	interrupted := model.Snapshot{VMs: []model.VM{{Name: "vm", Cluster: "a", InPool: true}}}
	f.failsAgent.Store(true)
	f.reconcileAndWait(t, model.Snapshot{}, join)
	require.ErrorContains(t, f.GetLastError("vm"), "injected failure")
	f.failsAgent.Store(false)
	f.reconcileAndWait(t, interrupted, join)
	require.Len(t, f.listAgentCalls(), 1, "no change may start during the backoff")

	f.expireOverride()
	f.reconcileAndWait(t, model.Snapshot{VMs: interrupted.VMs, ObservationError: "cluster a: timeout"})
	require.Len(t, f.listAgentCalls(), 1, "an incomplete snapshot must not resume a change")
	f.reconcileAndWait(t, interrupted)
	require.Len(t, f.listAgentCalls(), 2)
	require.NoError(t, f.GetLastError("vm"))
}

func TestQuotasPersistAcrossRestart(t *testing.T) {
	f, quota := newFixture(t), model.PoolQuota{Suspended: true, MaxNodes: new(2)}
	require.NoError(t, f.SetQuota("a", quota))
	require.NoError(t, f.SetQuota("b", model.PoolQuota{}))
	require.NoError(t, f.openPool(t))
	require.Equal(t, quota, f.GetQuota("a"))

	require.NoError(t, os.WriteFile(f.path, []byte("{"), 0o600))
	f.path = filepath.Join(f.path, "below-a-file")
	require.Error(t, f.SetQuota("a", model.PoolQuota{}))
	require.Equal(t, quota, f.GetQuota("a"), "a failed write must not change the quota")
	require.Error(t, f.openPool(t))
}
