package observer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"

	"heddle/internal/agentapi"
	"heddle/internal/config"
	"heddle/internal/job"
	"heddle/internal/model"
	"heddle/internal/pki"
	"heddle/internal/rest"
)

// fakePool holds the quota of each cluster.
type fakePool map[string]model.PoolQuota

func (p fakePool) GetQuota(cluster string) model.PoolQuota { return p[cluster] }

func (fakePool) ResolveMembership(string, *agentapi.Node) agentapi.Node {
	return agentapi.Node{Cluster: "a", Decommissioning: true}
}

type fakeNameNode struct {
	NameNode
	stateErr error
}

func (fakeNameNode) ReadSplits(string, string) ([]model.Split, error) {
	return []model.Split{{Bytes: 7}}, nil
}

func (n fakeNameNode) GetState(context.Context) (*model.HDFS, error) {
	return &model.HDFS{Replication: 3}, n.stateErr
}

// fakeServers is a ResourceManager with one node and one application, and the agent of that node's host.
type fakeServers struct {
	failsYARN, failsAgent atomic.Bool
	renewalCount          atomic.Int32
	lastLease             atomic.Pointer[agentapi.Lease]
}

func (f *fakeServers) startResourceManager(t *testing.T, vm string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if f.failsYARN.Load() {
			http.Error(w, "injected failure", http.StatusInternalServerError)
			return
		}
		// Each endpoint's decoder ignores the other endpoints' keys.
		fmt.Fprintf(w, `{"clusterInfo":{"hadoopVersion":"3.5.0"},"scheduler":{"schedulerType":"Fair Scheduler","minimumAllocation":{"memory":256,"vCores":1}},
"apps":{"app":[{"id":"application_1_0001","state":"RUNNING","applicationType":"MAPREDUCE","amHostHttpAddress":"%[1]s:8042"}]},
"nodes":{"node":[{"id":"%[1]s:8041","nodeHostName":%[1]q,"usedResource":{"memory":1024,"vCores":1},"totalResource":{"memory":4096,"vCores":3}}]}}`, vm)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (f *fakeServers) startAgent(t *testing.T, certificates, host, vm string) string {
	tlsConfig, err := pki.LoadTLSConfig(certificates, pki.NewAgentIdentity(host))
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	handler := rest.NewJSONHandler(func(r *http.Request) (any, error) {
		if f.failsAgent.Load() {
			return nil, errors.New("injected failure")
		}
		if r.Method == http.MethodPut {
			return nil, rest.RequestError{Code: http.StatusConflict, Reason: "host capacity exceeded"}
		}
		var lease agentapi.Lease
		if r.Method == http.MethodPost && json.NewDecoder(r.Body).Decode(&lease) == nil {
			f.renewalCount.Add(1)
			f.lastLease.Store(&lease)
		}
		return agentapi.Report{
			Coordinator: "coordinator:1", VMs: map[string]agentapi.VMReport{vm: {VCPUs: 3}}, Applications: map[string]map[string]float64{vm: {"app": 1.5}},
		}, nil
	})
	go func() { _ = rest.ServeTLS(t.Context(), listener, tlsConfig, handler) }()
	return listener.Addr().String()
}

// fixture has clusters a and b. Cluster a runs on vm-a of host-a, and b on vm-b of host-b.
type fixture struct {
	*Observer
	servers    [2]fakeServers
	quotas     fakePool
	cpuSamples map[string]map[string]float64
	logHook    *test.Hook
}

func newFixture(t *testing.T) *fixture {
	log, logHook := test.NewNullLogger()
	f := &fixture{quotas: fakePool{}, cpuSamples: map[string]map[string]float64{}, logHook: logHook}
	d := &config.Deployment{Certificates: t.TempDir(), Coordinator: "coordinator:1"}
	d.Locality.MaxWait = time.Hour
	require.NoError(t, pki.IssueCertificates(d.Certificates, []string{"host-a", "host-b"}))
	for i, name := range []string{"a", "b"} {
		host, vm := "host-"+name, config.VM{Name: "vm-" + name, Cluster: name, VCPUs: 2, MinVCPUs: 1, MaxVCPUs: 4}
		address := f.servers[i].startResourceManager(t, vm.Name)
		d.Clusters = append(d.Clusters, config.Cluster{Name: name, ResourceManager: address, WebHDFS: address})
		d.Hosts = append(d.Hosts, config.Host{Name: host, Agent: f.servers[i].startAgent(t, d.Certificates, host, vm.Name), VMs: []config.VM{vm}})
	}
	tlsConfig, err := pki.LoadTLSConfig(d.Certificates, pki.Coordinator)
	require.NoError(t, err)
	f.Observer = New(d, tlsConfig, f.quotas, func(vm string, secondsByApp map[string]float64) { f.cpuSamples[vm] = secondsByApp }, false, log)
	for _, c := range f.Clusters {
		c.HDFS = fakeNameNode{}
	}
	require.NoError(t, f.CheckDeployment(t.Context()))
	return f
}

func TestSnapshotCombinesYARNAndAgentReports(t *testing.T) {
	f := newFixture(t)
	s := f.TakeSnapshot(t.Context())
	require.Empty(t, s.ObservationError)
	require.Equal(t, model.Cluster{Name: "b", MinAllocation: model.Resources{MemoryMB: 256, VCores: 1}, FairScheduler: true}, s.Clusters[1])
	require.Equal(t, model.VM{
		Name: "vm-b", Host: "host-b", Cluster: "b", Up: true, VCPUs: 3, MinVCPUs: 1, MaxVCPUs: 4,
		Base: model.Resources{MemoryMB: 4096, VCores: 2}, Size: model.Resources{MemoryMB: 4096, VCores: 3}, Used: model.Resources{MemoryMB: 1024, VCores: 1},
	}, s.VMs[1])
	require.Equal(t, "b", s.Apps[1].Cluster)
	require.Equal(t, "vm-b:8041", f.FindCluster("vm-b").GetNodeID("vm-b"))
	require.Equal(t, map[string]float64{"app": 1.5}, f.cpuSamples["vm-b"])
	require.Eventually(t, func() bool { return len(f.TakeSnapshot(t.Context()).Apps[1].Splits) == 1 }, 5*time.Second, time.Millisecond)
}

func TestResourceManagerFailureSuspendsOnlyItsHostsLeases(t *testing.T) {
	f := newFixture(t)
	f.servers[0].failsYARN.Store(true)
	s := f.TakeSnapshot(t.Context())
	require.Contains(t, s.ObservationError, "cluster a: ")
	require.Equal(t, []string{s.ObservationError, ""}, []string{s.Hosts[0].UnavailableReason, s.Hosts[1].UnavailableReason})
	require.Len(t, s.Clusters, 1)
	require.Len(t, s.Apps, 1)
	f.UpdateLeases(t.Context(), true, nil)
	require.Equal(t, []int32{0, 1}, []int32{f.servers[0].renewalCount.Load(), f.servers[1].renewalCount.Load()})

	f.servers[0].failsYARN.Store(false)
	require.Empty(t, f.TakeSnapshot(t.Context()).ObservationError)
	require.False(t, f.Hosts[0].leaseSuspended.Load())
}

func TestSuspendedClusterFailureIsNoErrorAndStartsBackoff(t *testing.T) {
	f := newFixture(t)
	f.quotas["a"] = model.PoolQuota{Suspended: true}
	for _, fails := range []bool{true, false} {
		f.servers[0].failsYARN.Store(fails)
		s := f.TakeSnapshot(t.Context())
		require.Empty(t, s.ObservationError)
		require.True(t, s.Clusters[0].Suspended)
		require.False(t, s.VMs[0].Up)
	}
}

func TestAgentFailureAffectsOnlyItsHost(t *testing.T) {
	f := newFixture(t)
	f.servers[0].failsAgent.Store(true)
	f.pollAgents(t.Context(), false)
	s := f.TakeSnapshot(t.Context())
	require.Contains(t, s.ObservationError, "agent on host-a")
	require.Equal(t, []string{s.ObservationError, ""}, []string{s.Hosts[0].UnavailableReason, s.Hosts[1].UnavailableReason})
	require.Equal(t, []int{2, 3}, []int{s.VMs[0].VCPUs, s.VMs[1].VCPUs}, "VCPUs must default to the base count")
}

func TestFailedVCPUChangeFixesRangeOfVM(t *testing.T) {
	f := newFixture(t)
	require.ErrorContains(t, f.SetVCPUs(t.Context(), "vm-a", agentapi.Target{VCPUs: 4}), "host capacity exceeded")
	s := f.TakeSnapshot(t.Context())
	require.Empty(t, s.ObservationError)
	require.Equal(t, []int{3, 3, 1, 4}, []int{s.VMs[0].MinVCPUs, s.VMs[0].MaxVCPUs, s.VMs[1].MinVCPUs, s.VMs[1].MaxVCPUs})
}

func TestLeasesAreSentOnActivationOrChangedLimits(t *testing.T) {
	f, limits := newFixture(t), map[string]model.CPUShare{"app": {}}
	for i, step := range []struct {
		active        bool
		limits        map[string]model.CPUShare
		expectedCount int32
	}{{false, nil, 0}, {true, nil, 1}, {true, nil, 1}, {true, limits, 2}, {true, limits, 2}, {false, nil, 3}, {false, nil, 3}} {
		f.UpdateLeases(t.Context(), step.active, step.limits)
		require.Equal(t, step.expectedCount, f.servers[0].renewalCount.Load(), "step %d", i)
		if step.expectedCount > 0 {
			require.Equal(t, &agentapi.Lease{Shares: step.limits, KeepsMemory: true}, f.servers[0].lastLease.Load(), "step %d", i)
		}
	}
}

func TestCheckDeploymentRejectsOnlyPermanentErrors(t *testing.T) {
	f := newFixture(t)
	f.servers[0].failsYARN.Store(true)
	f.servers[0].failsAgent.Store(true)
	require.NoError(t, f.CheckDeployment(t.Context()))
	f.deployment.Coordinator = "coordinator:2"
	require.ErrorContains(t, f.CheckDeployment(t.Context()), "agent on host-b: coordinator address is coordinator:1")
}

func TestPoolVMTakesMembershipFromPool(t *testing.T) {
	f := newFixture(t)
	f.Hosts[0].VMs[0].Pool, f.Hosts[0].VMs[0].Cluster = true, ""
	vm := f.TakeSnapshot(t.Context()).VMs[0]
	require.Equal(t, "a", vm.Cluster)
	require.False(t, vm.Up, "a decommissioning node must not be Up")
}

func TestAnnouncedAppAppearsBeforeYARNListsIt(t *testing.T) {
	f := newFixture(t)
	cordoned := f.Announced.AnnounceApp("b", "tag", job.Application{ID: "application_1_0002"})
	require.Len(t, f.Announced.Wake, 1)
	signalCordoned := f.Announced.BeginCycle()
	apps := f.TakeSnapshot(t.Context()).Apps
	require.Len(t, apps, 3)
	require.True(t, apps[2].SubmittedByQueue)
	signalCordoned()
	<-cordoned
	f.Announced.WithdrawApp("b", "application_1_0002")
	require.Len(t, f.TakeSnapshot(t.Context()).Apps, 2)
}

func TestDetailsErrorIsLoggedOncePerOutage(t *testing.T) {
	f, failure := newFixture(t), errors.New("injected failure")
	f.deployment.Fairshare.Signal, f.deployment.Ordering.SpareCores = config.SignalDisk, "any"
	c := f.Clusters[0]
	// The fixture's split read must end before c.HDFS is replaced.
	for range cap(c.splitReadSemaphore) {
		c.splitReadSemaphore <- struct{}{}
	}
	for i, step := range []struct {
		err              error
		expectedLogCount int
	}{{failure, 1}, {failure, 1}, {nil, 1}, {failure, 2}} {
		c.HDFS = fakeNameNode{stateErr: step.err}
		c.refreshDetails(t.Context(), f.deployment, model.Snapshot{})
		require.Len(t, f.logHook.Entries, step.expectedLogCount, "step %d", i)
		require.Equal(t, step.err == nil, c.getLatestDetails().hdfs != nil, "step %d", i)
	}
	f.servers[0].failsYARN.Store(true)
	c.refreshDetails(t.Context(), f.deployment, model.Snapshot{Apps: []model.App{{ID: "application_1_0001", Cluster: "a", MapReduce: true, AMNode: "vm-a"}}})
	require.Equal(t, "cluster a: failed to read the task attempts of application_1_0001", f.logHook.LastEntry().Message)
}
