package swiftmonitor

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"

	"heddle/coordinator/policy/offload"
	"heddle/internal/config"
)

const (
	loginPath   = "/auth/v1.0"
	metricsPath = "/storage/ws/v1/cluster/metrics"
	reconPath   = "/s2/recon/load"
	historyPath = "/ws/v1/history/mapreduce/jobs"
	getMetric   = "proxy-server.object.GET.200.timing:10|ms"
)

// fixture is a Monitor whose sources are paths on one loopback server.
type fixture struct {
	*Monitor
	logHook     *logtest.Hook
	samplesPath string
	// responses maps a URL path to a body (string) or a status code (int).
	responses  sync.Map
	loginCount atomic.Int32
}

func newFixture(t *testing.T) *fixture {
	f := new(fixture)
	for path, body := range map[string]string{
		"/compute/ws/v1/cluster/metrics": `{"clusterMetrics": {"activeNodes": 1, "appsPending": 5}}`,
		metricsPath:                      `{"clusterMetrics": {"activeNodes": 2, "appsRunning": 1}}`,
		"/s1/recon/load":                 `{"1m": 1}`, reconPath: `{"1m": 3}`,
		historyPath: `{"jobs": {"job": [{"id": "job_1_1", "startTime": 1000, "finishTime": 8000}]}}`,
		loginPath:   "", "/v1/account": "",
	} {
		f.responses.Store(path, body)
	}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	for name, value := range map[string]string{"OS_AUTH_URL": "", "OS_STORAGE_URL": "", "ST_AUTH": server.URL + loginPath, "ST_USER": "test", "ST_KEY": "test"} {
		t.Setenv(name, value)
	}
	jobs := config.Jobs{HadoopConf: t.TempDir()}
	site := fmt.Sprintf("<configuration><property><name>mapreduce.jobhistory.webapp.address</name><value>%s</value></property></configuration>", server.Listener.Addr())
	require.NoError(t, os.WriteFile(filepath.Join(jobs.HadoopConf, "mapred-site.xml"), []byte(site), 0o600))
	d := &config.Deployment{
		StateDir: t.TempDir(), Clusters: []config.Cluster{{Name: "a", ResourceManager: server.URL + "/compute", Jobs: &jobs}},
		Offload: &config.Offload{
			OffloadPolicy: config.OffloadPolicy{Policy: config.PolicyStatic, SLA: config.DefaultSLA},
			Cluster:       "a", ResourceManager: server.URL + "/storage", Jobs: jobs, Container: "copies", Statsd: "127.0.0.1:0",
			Nodes: []config.StorageNode{{Name: "s1", Recon: server.URL + "/s1"}, {Name: "s2", Recon: server.URL + "/s2"}},
		},
	}
	log, logHook := logtest.NewNullLogger()
	m, err := New(d, nil, log)
	require.NoError(t, err)
	f.Monitor, f.logHook, f.samplesPath = m, logHook, filepath.Join(d.CoordinatorDir(), SamplesFile)
	return f
}

func (f *fixture) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == loginPath {
		f.loginCount.Add(1)
		w.Header().Set("X-Storage-Url", "http://"+r.Host+"/v1/account")
		w.Header().Set("X-Auth-Token", "token")
	}
	response, _ := f.responses.Load(r.URL.Path)
	switch response := response.(type) {
	case string:
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, response)
	case int:
		w.WriteHeader(response)
	default:
		http.NotFound(w, r)
	}
}

// pollSources polls each source once and delivers one GET metric.
func (f *fixture) pollSources(t *testing.T) {
	for _, poll := range f.pollFuncs {
		poll(t.Context())
	}
	f.statsd.ParseDatagram(getMetric)
}

func TestSampleCombinesAllSources(t *testing.T) {
	f := newFixture(t)
	f.pollSources(t)
	s, err := f.takeSample()
	require.NoError(t, err)
	require.Equal(t, 1.0, s.Traffic.GetCount)
	require.Equal(t, new(2.0), s.Load)
	require.Equal(t, [2]*offload.QueueStats{offload.Compute: {Waiting: 5}, offload.Storage: {Running: 1}}, s.Queues)
}

func TestFailedSourceIsNilUntilItRecovers(t *testing.T) {
	f := newFixture(t)
	f.responses.Store(reconPath, http.StatusInternalServerError)
	f.responses.Store(metricsPath, `{"clusterMetrics": {"activeNodes": 0}}`)
	f.pollSources(t)
	s, err := f.takeSample()
	require.ErrorContains(t, err, "recon on s2: ")
	require.ErrorContains(t, err, "YARN of storage: no NodeManager is running")
	require.Nil(t, s.Load)
	require.Nil(t, s.Queues[offload.Storage])
	require.NotNil(t, s.Queues[offload.Compute])

	f.responses.Store(reconPath, `{"1m": 5}`)
	f.pollSources(t)
	s, _ = f.takeSample()
	require.Equal(t, new(3.0), s.Load)
}

func TestStaleSourceIsNil(t *testing.T) {
	f := newFixture(t)
	f.pollSources(t)
	f.queues[offload.Storage].readTime = time.Now().Add(-2 * maxSampleAge)
	s, err := f.takeSample()
	require.EqualError(t, err, "YARN of storage: no response within 3s")
	require.Nil(t, s.Queues[offload.Storage])

	f.lastTrafficTime.Store(new(time.Now().Add(-2 * maxSampleAge)))
	s, err = f.takeSample()
	require.ErrorContains(t, err, "no GET metrics received from any Swift proxy")
	require.Nil(t, s.Traffic)
}

func TestRejectedLoginIsNotRetriedImmediately(t *testing.T) {
	f := newFixture(t)
	f.responses.Store(loginPath, http.StatusUnauthorized)
	f.pollSources(t)
	loginCount := f.loginCount.Load()
	f.pollSources(t)
	require.Equal(t, loginCount, f.loginCount.Load())
	_, err := f.takeSample()
	require.ErrorContains(t, err, "Swift: ")
	_, err = f.LocateCopies(t.Context(), nil)
	require.ErrorContains(t, err, "not authenticated to Swift")
}

func TestTrackedRunIsReportedOnceOrExpires(t *testing.T) {
	f := newFixture(t)
	f.TrackRun("application_1_1", offload.JobRun{})
	f.TrackRun("application_1_2", offload.JobRun{})
	f.runsByApp["application_1_3"] = offload.JobRun{Job: offload.Job{StartedAt: time.Now().Add(-2 * historyTimeout)}}
	f.pollSources(t)
	s, err := f.takeSample()
	require.NoError(t, err)
	require.Len(t, s.Runs, 1)
	require.Equal(t, 7.0, s.Runs[0].Seconds)
	require.Len(t, f.runsByApp, 1)
	require.Contains(t, f.runsByApp, "application_1_2")
}

func TestRunWritesEachSampleAndLogsRepeatedErrorOnce(t *testing.T) {
	f := newFixture(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	sampleCount := 0
	require.NoError(t, f.Run(ctx, func(_ offload.Sample, err error) {
		require.Error(t, err, "no proxy sends metrics")
		sampleCount++
		if sampleCount == 2 {
			cancel()
		}
	}))
	text, err := os.ReadFile(f.samplesPath)
	require.NoError(t, err)
	require.Regexp(t, `^(\{"time":.*"traffic":null.*\}\n){2}$`, string(text))
	require.Len(t, f.logHook.AllEntries(), 1)
}
