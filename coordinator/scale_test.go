package coordinator

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"

	"heddle/coordinator/observer"
	"heddle/internal/agentapi"
	"heddle/internal/config"
	"heddle/internal/hadoop/yarn"
	"heddle/internal/model"
	"heddle/internal/pki"
	"heddle/internal/rest"
)

const (
	largeHostCount, largeVMsPerHost, largeVCPUs = 250, 4, 8
	largeAppCount, largePendingMapCount         = 100, 100
)

var largeContainerSize = model.Resources{MemoryMB: 1024, VCores: 1}

// fakeResourceManager simulates 1,000 fully allocated nodes. Its nodes and requests have every field that Hadoop 3.5.0
// serializes, and it allocates free capacity immediately.
type fakeResourceManager struct {
	mu             sync.Mutex
	size, used     map[string]model.Resources
	appsJSON       []byte
	requestCount   atomic.Int64
	allocatedCount int
}

type fakeNameNode struct {
	observer.NameNode
	splitsByJob map[string][]model.Split
}

func (n fakeNameNode) ReadSplits(_, jobID string) ([]model.Split, error) {
	return n.splitsByJob[jobID], nil
}

func formatResourceJSON(r model.Resources) string {
	const resourceFormat = `{"maximumAllocation":9223372036854775807,"minimumAllocation":0,"name":%q,"resourceType":"COUNTABLE","units":%q,"value":%d}`
	return fmt.Sprintf(`{"memory":%d,"vCores":%d,"resourceInformations":{"resourceInformation":[`+resourceFormat+","+resourceFormat+"]}}",
		r.MemoryMB, r.VCores, "memory-mb", "Mi", r.MemoryMB, "vcores", "", r.VCores)
}

func (y *fakeResourceManager) formatNodeJSON(name string) string {
	y.mu.Lock()
	size, used := y.size[name], y.used[name]
	y.mu.Unlock()
	return fmt.Sprintf(`{"rack":"/default-rack","state":"RUNNING","id":"%[1]s:8041","nodeHostName":%[1]q,"nodeHTTPAddress":"%[1]s:8042",
"lastHealthUpdate":1799174545602,"version":"3.5.0","healthReport":"","numContainers":8,"usedMemoryMB":8192,"availMemoryMB":4096,"usedVirtualCores":8,
"availableVirtualCores":0,"memUtilization":14.106713,"cpuUtilization":72.11221,"numRunningOpportContainers":0,"usedMemoryOpportGB":0,
"usedVirtualCoresOpport":0,"numQueuedContainers":0,"allocationTags":{},"resourceUtilization":{"nodePhysicalMemoryMB":3400,"nodeVirtualMemoryMB":3400,
"nodeCPUUsage":1.442244291305542,"aggregatedContainersPhysicalMemoryMB":0,"aggregatedContainersVirtualMemoryMB":0,"containersCPUUsage":0.0},
"usedResource":%s,"availableResource":%s,"nodeAttributesInfo":{},"totalResource":%s}`, name, formatResourceJSON(used), formatResourceJSON(size.AddContainers(used, -1)), formatResourceJSON(size))
}

// addApps returns the splits of each job ID, which have three replicas.
func (y *fakeResourceManager) addApps(vms []string, random *rand.Rand) map[string][]model.Split {
	splitsByJob := map[string][]model.Split{}
	y.appsJSON = []byte(`{"apps":{"app":[`)
	for i := range largeAppCount {
		id, pendingCounts := fmt.Sprintf("application_1_%04d", i+1), map[string]int{"*": largePendingMapCount, "/default-rack": largePendingMapCount}
		splits := make([]model.Split, largePendingMapCount)
		for j := range 3 * len(splits) {
			vm := vms[random.IntN(len(vms))]
			splits[j/3], pendingCounts[vm] = model.Split{Bytes: 128 << 20, VMs: append(splits[j/3].VMs, vm)}, pendingCounts[vm]+1
		}
		splitsByJob[yarn.ToJobID(id)] = splits
		y.appsJSON = fmt.Appendf(y.appsJSON, `{"id":%q,"user":"hadoop","state":"RUNNING","applicationType":"MAPREDUCE","amHostHttpAddress":"%s:8042",
"runningContainers":80,"resourceRequests":[`, id, vms[i])
		for name, count := range pendingCounts {
			y.appsJSON = fmt.Appendf(y.appsJSON, `{"priority":20,"allocationRequestId":-1,"resourceName":%q,"capability":%s,"numContainers":%d,"relaxLocality":true,
"nodeLabelExpression":"","executionTypeRequest":{"executionType":"GUARANTEED","enforceExecutionType":false}},`, name, formatResourceJSON(largeContainerSize), count)
		}
		y.appsJSON = append(y.appsJSON[:len(y.appsJSON)-1], "]},"...)
	}
	y.appsJSON = append(y.appsJSON[:len(y.appsJSON)-1], "]}}"...)
	return splitsByJob
}

func (y *fakeResourceManager) newHandler(vms []string) http.Handler {
	mux := http.NewServeMux()
	parseNodeName := func(r *http.Request) string { return strings.TrimSuffix(r.PathValue("id"), ":8041") }
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"scheduler":{"schedulerType":"Capacity Scheduler","applicationPriority":10,"minimumAllocation":{"memory":256,"vCores":1},
			"schedulerInfo":{"AMResourceLimit":{"memory":409600,"vCores":400}}}}`)
	})
	mux.HandleFunc("/ws/v1/cluster/apps", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(y.appsJSON) })
	mux.HandleFunc("/ws/v1/cluster/nodes", func(w http.ResponseWriter, _ *http.Request) {
		var nodes []string
		for _, name := range vms {
			nodes = append(nodes, y.formatNodeJSON(name))
		}
		fmt.Fprintf(w, `{"nodes":{"node":[%s]}}`, strings.Join(nodes, ","))
	})
	mux.HandleFunc("/ws/v1/cluster/nodes/{id}", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"node":%s}`, y.formatNodeJSON(parseNodeName(r)))
	})
	mux.Handle("/ws/v1/cluster/nodes/{id}/resource", rest.NewJSONHandler(func(r *http.Request) (any, error) {
		var body struct{ Resource struct{ Memory, VCores int } }
		err, name := json.NewDecoder(r.Body).Decode(&body), parseNodeName(r)
		y.mu.Lock()
		defer y.mu.Unlock()
		for y.size[name] = (model.Resources{MemoryMB: body.Resource.Memory, VCores: body.Resource.VCores}); y.size[name].CanFit(y.used[name].AddContainers(largeContainerSize, 1)); y.allocatedCount++ {
			y.used[name] = y.used[name].AddContainers(largeContainerSize, 1)
		}
		return body, err
	}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		y.requestCount.Add(1)
		mux.ServeHTTP(w, r)
	})
}

// startFakeAgent serves a fake agent for host over mutual TLS.
func startFakeAgent(b *testing.B, certificates string, host *config.Host) {
	tlsConfig, err := pki.LoadTLSConfig(certificates, pki.NewAgentIdentity(host.Name))
	require.NoError(b, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	host.Agent = listener.Addr().String()
	var mu sync.Mutex
	report := agentapi.Report{VMs: map[string]agentapi.VMReport{}}
	for _, vm := range host.VMs {
		report.VMs[vm.Name] = agentapi.VMReport{VCPUs: vm.VCPUs, CPU: new(6.0)}
	}
	handler := rest.NewJSONHandler(func(r *http.Request) (any, error) {
		mu.Lock()
		defer mu.Unlock()
		var target agentapi.Target
		if report.Sequence++; r.Method == http.MethodPut && json.NewDecoder(r.Body).Decode(&target) == nil {
			report.VMs[strings.Split(r.URL.Path, "/")[3]] = agentapi.VMReport{VCPUs: target.VCPUs, CPU: new(6.0)}
		}
		text, err := json.Marshal(report)
		return json.RawMessage(text), err
	})
	go func() { _ = rest.ServeTLS(b.Context(), listener, tlsConfig, handler) }()
}

func newLargeCluster(b *testing.B, random *rand.Rand) (*Coordinator, *fakeResourceManager, []string) {
	d := &config.Deployment{Certificates: b.TempDir(), StateDir: b.TempDir()}
	y := &fakeResourceManager{size: map[string]model.Resources{}, used: map[string]model.Resources{}}
	var hosts, vms []string
	for h := range largeHostCount {
		host := config.Host{Name: fmt.Sprint("h", h), Cores: largeVMsPerHost * largeVCPUs}
		for v := range largeVMsPerHost {
			vm := config.VM{Name: fmt.Sprint(host.Name, "v", v), Cluster: "a", VCPUs: largeVCPUs, MemoryMB: 16384}
			y.size[vm.Name], y.used[vm.Name] = vm.BaseResources(), model.Resources{}.AddContainers(largeContainerSize, largeVCPUs)
			host.VMs, vms = append(host.VMs, vm), append(vms, vm.Name)
		}
		d.Hosts, hosts = append(d.Hosts, host), append(hosts, host.Name)
	}
	require.NoError(b, pki.IssueCertificates(d.Certificates, hosts))
	for i := range d.Hosts {
		startFakeAgent(b, d.Certificates, &d.Hosts[i])
	}
	splits, server := y.addApps(vms, random), httptest.NewServer(y.newHandler(vms))
	b.Cleanup(server.Close)
	d.Clusters = []config.Cluster{{Name: "a", ResourceManager: server.URL, WebHDFS: server.URL, User: "hadoop"}}
	d.Locality.Policy = config.PolicyGated
	d.SetDefaults()
	log := logrus.New()
	log.SetOutput(io.Discard)
	c, err := New(d, nil, false, log)
	require.NoError(b, err)
	c.observer.Clusters[0].HDFS = fakeNameNode{splitsByJob: splits}
	return c, y, vms
}

// BenchmarkLargeCluster measures full cycles at the daemon's cycle interval, with concurrent agent polling. 20 containers exit before each cycle.
// The results include the CPU time and memory of the fakes.
func BenchmarkLargeCluster(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 1))
	c, y, vms := newLargeCluster(b, random)
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	c.observer.StartAgentPolling(ctx, new(sync.WaitGroup))
	// A snapshot starts a limited number of split reads, so the first cycle needs several snapshots before it.
	require.Eventually(b, func() bool {
		s := c.observer.TakeSnapshot(ctx)
		return s.ObservationError == "" && !slices.ContainsFunc(s.Apps, func(app model.App) bool { return app.Splits == nil })
	}, time.Minute, time.Millisecond)
	start := time.Now()
	c.runCycle(ctx)
	firstDuration := time.Since(start)
	// Warm-up: these cycles reassign the vCPUs of idle AMs.
	for range 10 {
		c.runCycle(ctx)
	}
	var durations []time.Duration
	ticker := time.NewTicker(c.scheduler.ComputeCycleInterval(len(vms)))
	y.requestCount.Store(0)
	y.mu.Lock()
	y.allocatedCount = 0
	y.mu.Unlock()
	for b.Loop() {
		y.mu.Lock()
		for range 20 {
			vm := vms[random.IntN(len(vms))]
			y.used[vm] = y.used[vm].AddContainers(largeContainerSize, -1)
		}
		y.mu.Unlock()
		<-ticker.C
		start := time.Now()
		c.runCycle(ctx)
		durations = append(durations, time.Since(start))
		status := c.recorder.Status()
		require.Empty(b, status.FallbackReason+status.Error)
	}
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	slices.Sort(durations)
	for unit, value := range map[string]float64{
		"median-ms": durations[len(durations)/2].Seconds() * 1000, "p99-ms": durations[len(durations)*99/100].Seconds() * 1000, "first-ms": firstDuration.Seconds() * 1000,
		"peak-MiB": float64(usage.Maxrss) / 1024, "requests/s": float64(y.requestCount.Load()) / b.Elapsed().Seconds(),
		"placed/op": float64(y.allocatedCount) / float64(len(durations)), "apps-MiB": float64(len(y.appsJSON)) / (1 << 20), "ns/op": 0,
	} {
		b.ReportMetric(value, unit)
	}
}
