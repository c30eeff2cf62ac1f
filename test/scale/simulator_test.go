//go:build scale

package scale

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"

	"heddle/bench/backend/testbed"
	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/rest"
)

const (
	// hadoopVersion is not the testbed's default, because the simulator of 3.4.2 cannot parse job.tasks.
	hadoopVersion          = "3.3.5"
	resourceManagerAddress = "127.0.0.1:8088"
	maxStartAttempts       = 3
	// AbstractYarnScheduler logs each resize. The INFO level elsewhere would log several lines per container.
	log4jProperties = `log4j.rootLogger=WARN,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d %p %c{1}: %m%n
log4j.logger.org.apache.hadoop.yarn.server.resourcemanager.scheduler.AbstractYarnScheduler=INFO
`
)

// simulator is YARN's Scheduler Load Simulator: a real ResourceManager with emulated NodeManagers and AMs.
type simulator struct {
	*daemon
	api *rest.Client
}

type clusterMetrics struct {
	AppsSubmitted, AppsPending, AppsRunning                              int
	ContainersPending, AllocatedVirtualCores, TotalVirtualCores, TotalMB int
}

type application struct {
	ID, Queue, State, FinalStatus, Diagnostics string
	StartedTime, FinishedTime                  int64
}

// isSuccessful allows for a race in the simulator: after its last task, an AM may exit with code 0 before it has unregistered.
func (a application) isSuccessful() bool {
	return a.FinalStatus == "SUCCEEDED" || a.State == "FAILED" && strings.Contains(a.Diagnostics, "exitCode: 0")
}

func fetchSimulator(ctx context.Context, t *testing.T) (javaCommand []string, classpath string) {
	testbed.HadoopVersion = hadoopVersion
	javaCommand, classpath, err := testbed.FetchSLS(ctx, logrus.New())
	require.NoError(t, err)
	return javaCommand, classpath
}

// startSimulator returns once every node is registered, which is when the trace's clock starts.
func startSimulator(ctx context.Context, t *testing.T, directory string, nodes []node, trace []traceJob) *simulator {
	var racks []any
	for _, n := range nodes {
		racks = append(racks, map[string]any{"rack": n.rack, "nodes": []any{map[string]string{"node": n.name}}})
	}
	yarnSite := buildYARNSite().EncodeXML()
	for name, content := range map[string][]byte{
		"nodes.json": encodeJSONLines(t, racks), "trace.json": encodeJSONLines(t, trace),
		// The simulator itself reads only sls-runner.xml.
		"yarn-site.xml": yarnSite, "sls-runner.xml": yarnSite, "capacity-scheduler.xml": buildSchedulerSite().EncodeXML(),
		// The nodes' names do not resolve, and with a hosts file the JVM sends no DNS query for them.
		"core-site.xml": mapreduce.Properties{"hadoop.security.token.service.use_ip": "false"}.EncodeXML(), "hosts": []byte("127.0.0.1 localhost\n"),
		"log4j.properties": []byte(log4jProperties),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(directory, name), content, 0o644))
	}
	// The simulator occasionally starts its trace with a node missing, and logs no error.
	for range maxStartAttempts {
		s, activeCount := launchSimulator(ctx, t, directory, len(nodes))
		if activeCount == len(nodes) {
			return s
		}
		t.Logf("the simulator started its trace with %d active nodes, expected %d", activeCount, len(nodes))
		s.killProcess()
	}
	t.Fatalf("the simulator did not register every node in %d attempts", maxStartAttempts)
	return nil
}

// launchSimulator returns once the scheduler has nodeCount nodes, or the first job has been submitted.
func launchSimulator(ctx context.Context, t *testing.T, directory string, nodeCount int) (s *simulator, activeCount int) {
	javaCommand, classpath := fetchSimulator(ctx, t)
	s = &simulator{api: rest.NewClient("http://"+resourceManagerAddress, nil, nil)}
	s.daemon = startDaemon(t, directory, "resourcemanager", append(javaCommand,
		// The optimising compiler would use a full core for most of this short run.
		"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms1g", "-Xmx2g", "-XX:-UsePerfData",
		"-Djava.io.tmpdir="+t.TempDir(), "-Djdk.net.hosts.file=hosts", "-cp", directory+":"+classpath,
		"org.apache.hadoop.yarn.sls.SLSRunner", "-tracetype", "SLS", "-tracelocation", "trace.json", "-nodes", "nodes.json", "-output", directory)...)
	s.waitUntil(ctx, t, startTimeout, 200*time.Millisecond, func(ctx context.Context) error {
		metrics, err := s.readMetrics(ctx)
		activeCount = metrics.TotalMB / nodeMemoryMB // The metric activeNodes runs ahead of the scheduler.
		if err == nil && activeCount != nodeCount && metrics.AppsSubmitted == 0 {
			return fmt.Errorf("%d active nodes, expected %d", activeCount, nodeCount)
		}
		return err
	})
	return s, activeCount
}

func encodeJSONLines[T any](t *testing.T, values []T) []byte {
	var lines bytes.Buffer
	for _, value := range values {
		require.NoError(t, json.NewEncoder(&lines).Encode(value))
	}
	return lines.Bytes()
}

func buildYARNSite() mapreduce.Properties {
	return mapreduce.Properties{
		"yarn.resourcemanager.scheduler.class": "org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler",
		"yarn.resourcemanager.hostname":        "127.0.0.1",
		"yarn.resourcemanager.webapp.address":  resourceManagerAddress,
		// The simulator forces the preemption monitor on.
		"yarn.resourcemanager.monitor.capacity.preemption.observe_only": "true",

		"yarn.sls.am.type.mapreduce":        "org.apache.hadoop.yarn.sls.appmaster.MRAMSimulator",
		"yarn.sls.am.heartbeat.interval.ms": "250",
		"yarn.sls.nm.heartbeat.interval.ms": "1000",
		"yarn.sls.nm.vcores":                strconv.Itoa(nodeVCores),
		"yarn.sls.nm.memory.mb":             strconv.Itoa(nodeMemoryMB),
		// Without this property, /ws/v1/cluster/nodes returns HTTP 500.
		"yarn.sls.nm.resource.utilization.ratio": "0.5",
		// With metrics, the simulator would exit after the last job, before its results are read.
		"yarn.sls.metrics.switch":      "false",
		"yarn.sls.dns.caching.enabled": "true",
	}
}

// buildSchedulerSite gives the queues equal capacities, and lets each use the whole cluster.
func buildSchedulerSite() mapreduce.Properties {
	const prefix = "yarn.scheduler.capacity."
	site := mapreduce.Properties{
		prefix + "resource-calculator":         "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator",
		prefix + "maximum-am-resource-percent": "0.5",
		prefix + "root.queues":                 strings.Join(queues, ","),
	}
	for _, queue := range queues {
		site[prefix+"root."+queue+".capacity"] = strconv.Itoa(100 / len(queues))
		site[prefix+"root."+queue+".user-limit-factor"] = strconv.Itoa(len(queues))
	}
	return site
}

func (s *simulator) readMetrics(ctx context.Context) (clusterMetrics, error) {
	var reply struct{ ClusterMetrics clusterMetrics }
	err := s.api.Get(ctx, "/ws/v1/cluster/metrics", nil, &reply)
	return reply.ClusterMetrics, err
}

// requireBaseCapacity polls, because the totals are not read atomically while containers are being released.
func (s *simulator) requireBaseCapacity(ctx context.Context, t *testing.T, nodeCount int) {
	s.waitUntil(ctx, t, stopTimeout, sampleInterval, func(ctx context.Context) error {
		metrics, err := s.readMetrics(ctx)
		expectedVCores, expectedMB := nodeCount*nodeVCores, nodeCount*nodeMemoryMB
		if err == nil && (metrics.TotalVirtualCores != expectedVCores || metrics.TotalMB != expectedMB) {
			return fmt.Errorf("the nodes have %d vcores and %d MB, expected %d and %d", metrics.TotalVirtualCores, metrics.TotalMB, expectedVCores, expectedMB)
		}
		return err
	})
}

func (s *simulator) listApplications(ctx context.Context, t *testing.T) []application {
	var reply struct{ Apps struct{ App []application } }
	require.NoError(t, s.api.Get(ctx, "/ws/v1/cluster/apps", url.Values{"deSelects": {"resourceRequests"}}, &reply))
	return reply.Apps.App
}

func (s *simulator) countResizes(t *testing.T) int {
	log, err := os.ReadFile(s.logPath)
	require.NoError(t, err)
	return bytes.Count(log, []byte("Update resource on node"))
}
