// Package swiftmonitor samples Swift and the two clusters of an offload deployment, and logs the samples as training data.
package swiftmonitor

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/sirupsen/logrus"
	"gopkg.in/natefinch/lumberjack.v2"

	"heddle/coordinator/policy/offload"
	"heddle/internal/agentapi"
	"heddle/internal/config"
	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/hadoop/yarn"
	"heddle/internal/mirror"
	"heddle/internal/rest"
	"heddle/internal/swift"
	"heddle/internal/wait"
)

// SamplesFile is the name of the sample log in the coordinator's state directory.
const SamplesFile = "offload-samples.jsonl"

const (
	sampleInterval = time.Second
	// maxSampleAge is the age at which a polled value or the proxies' last statsd metric is stale.
	maxSampleAge = 3 * time.Second
	// historyTimeout bounds the wait for a job's JobHistory record, and includes a margin for clock skew.
	historyTimeout = 2 * time.Minute
	// loginRetryInterval prevents a wrong password from causing an immediate account lockout.
	loginRetryInterval = time.Minute
	maxSamplesFileMB   = 64
	// loadAverageInterval is the interval at which Linux updates the load average.
	loadAverageInterval = 5 * time.Second
)

// Monitor polls Swift and both clusters. Each source has its own goroutine, so that a slow source does not delay the others.
type Monitor struct {
	settings    *config.Offload
	credentials swift.Credentials
	statsd      *swift.StatsdCollector
	sampleLog   *lumberjack.Logger
	log         logrus.FieldLogger
	// swiftMirror is nil until authentication has succeeded.
	swiftMirror atomic.Pointer[mirror.Mirror]
	// loginAttempted is closed once the first login has succeeded or failed.
	loginAttempted  chan struct{}
	lastTrafficTime atomic.Pointer[time.Time]

	pollFuncs []func(context.Context)
	probe     *polledSource[struct{}]
	queues    [2]*polledSource[yarn.ClusterMetrics]
	histories []*polledSource[map[string]time.Duration]
	loads     []*polledSource[float64]
	nodes     []*polledSource[agentapi.StorageReport]

	mu        sync.Mutex
	runsByApp map[string]offload.JobRun
}

// New returns a Monitor without opening any connection. d.Offload must not be nil.
func New(d *config.Deployment, tlsConfig *tls.Config, log logrus.FieldLogger) (*Monitor, error) {
	o := d.Offload
	credentials, err := LoadCredentials(o)
	if err != nil {
		return nil, err
	}
	m := &Monitor{
		settings: o, credentials: credentials, statsd: swift.NewStatsdCollector(o.StatsdPrefix, o.SLA), log: log, loginAttempted: make(chan struct{}), runsByApp: map[string]offload.JobRun{},
		sampleLog: &lumberjack.Logger{Filename: filepath.Join(d.CoordinatorDir(), SamplesFile), MaxSize: maxSamplesFileMB, MaxBackups: 1},
	}
	m.lastTrafficTime.Store(new(time.Time))
	m.probe = addSource(m, "Swift", m.newProbe())
	compute, _ := d.FindCluster(o.Cluster)
	for role, c := range []config.Cluster{offload.Compute: compute, offload.Storage: d.GetStorageCluster()} {
		m.queues[role] = addSource(m, "YARN of "+c.Name, yarn.NewClient(c, nil).GetClusterMetrics)
		site, err := mapreduce.ReadSite(c.Jobs.HadoopConf)
		if err != nil {
			return nil, fmt.Errorf("cluster %s: %w: correct jobs.hadoop_conf", c.Name, err)
		}
		history := site.NewHistoryClient(c.GetSigner())
		if history == nil {
			return nil, fmt.Errorf("cluster %s: offloading requires a JobHistory server: set mapreduce.jobhistory.webapp.address in %s", c.Name, c.Jobs.HadoopConf)
		}
		m.histories = append(m.histories, addSource(m, "history of "+c.Name, func(ctx context.Context) (map[string]time.Duration, error) {
			return history.ListRunTimes(ctx, time.Now().Add(-historyTimeout))
		}))
	}
	for _, node := range o.Nodes {
		m.loads = append(m.loads, addSource(m, "recon on "+node.Name, newLoadReader(rest.NewClient(node.Recon, nil, nil))))
		if o.Policy == config.PolicyHeddle {
			m.nodes = append(m.nodes, addSource(m, "agent on "+node.Name, agentapi.NewStorageReportFunc(node, tlsConfig, nil)))
		}
	}
	return m, nil
}

// newLoadReader caches the load for loadAverageInterval, because Swift serves recon requests at the same priority as user requests.
func newLoadReader(server *rest.Client) func(context.Context) (float64, error) {
	var load float64
	var readTime time.Time
	return func(ctx context.Context) (_ float64, err error) {
		if time.Since(readTime) >= loadAverageInterval {
			if load, err = swift.GetLoadAverage(ctx, server); err == nil {
				readTime = time.Now()
			}
		}
		return load, err
	}
}

// LoadCredentials returns the credentials of the Swift account that stores the mirrored files.
func LoadCredentials(o *config.Offload) (swift.Credentials, error) {
	c, err := swift.LoadCredentials(o.Cloud, "")
	if err == nil && c.AuthURL == "" && c.StorageURL == "" {
		err = errors.New("offloading requires Swift credentials: set offload.cloud, the OS_ variables, or ST_AUTH, ST_USER and ST_KEY")
	}
	return c, err
}

// newProbe returns a poll function that authenticates, then sends a GET whenever Swift is idle, so that missing statsd metrics always indicate a fault.
func (m *Monitor) newProbe() func(context.Context) (struct{}, error) {
	var loginErr error
	var loginErrTime time.Time
	markAttempted := sync.OnceFunc(func() { close(m.loginAttempted) })
	return func(ctx context.Context) (zero struct{}, err error) {
		defer markAttempted()
		if m.swiftMirror.Load() == nil {
			if time.Since(loginErrTime) < loginRetryInterval {
				return zero, loginErr
			}
			client, err := swift.Connect(ctx, m.credentials, mirror.Timeout)
			if errors.Is(err, swift.InvalidCredentials) {
				loginErr, loginErrTime = err, time.Now()
			}
			if err != nil {
				return zero, err
			}
			m.swiftMirror.Store(&mirror.Mirror{Swift: client, Container: m.settings.Container})
		}
		if time.Since(*m.lastTrafficTime.Load()) > sampleInterval {
			_, err = m.swiftMirror.Load().Swift.Do(ctx, swift.Request{Method: http.MethodGet, Container: m.settings.Container, Object: "heddle-probe"})
		}
		if errors.Is(err, swift.NotFound) {
			err = nil
		}
		return zero, err
	}
}

// LocateCopies maps files to their Swift copies, after the first login attempt. It fails if any file has no copy.
func (m *Monitor) LocateCopies(ctx context.Context, files []mapreduce.File) ([]mapreduce.File, error) {
	select {
	case <-m.loginAttempted:
	case <-ctx.Done():
	}
	if swiftMirror := m.swiftMirror.Load(); swiftMirror != nil {
		return swiftMirror.LocateCopies(ctx, files)
	}
	return nil, errors.New("cannot locate input copies: not authenticated to Swift")
}

// Run calls onSample every sampleInterval, with the errors of the sources that could not be read, until ctx is canceled.
func (m *Monitor) Run(ctx context.Context, onSample func(offload.Sample, error)) error {
	conn, err := new(net.ListenConfig).ListenPacket(ctx, "udp", m.settings.Statsd)
	if err != nil {
		return fmt.Errorf("%w: correct offload.statsd", err)
	}
	var background sync.WaitGroup
	background.Go(func() { m.statsd.ReadDatagrams(conn, m.log) })
	for _, poll := range m.pollFuncs {
		background.Go(func() { wait.RunPeriodically(ctx, sampleInterval, func() { poll(ctx) }) })
	}
	// Offset sampling from polling by half an interval, so that the polled values are recent.
	_ = wait.Sleep(ctx, sampleInterval/2) // The loop below also handles cancellation.
	var failures wait.FailureLogger
	wait.RunPeriodically(ctx, sampleInterval, func() {
		s, err := m.takeSample()
		err = errors.Join(err, json.NewEncoder(m.sampleLog).Encode(s))
		failures.LogFirstError(m.log, err, "offload monitor failed to collect or write a complete sample")
		onSample(s, err)
	})
	err = conn.Close()
	background.Wait()
	return errors.Join(err, m.sampleLog.Close())
}

func (m *Monitor) takeSample() (s offload.Sample, joinedErr error) {
	checkError := func(err error) bool {
		joinedErr = errors.Join(joinedErr, err)
		return err == nil
	}
	s.Time = time.Now()
	traffic := m.statsd.FlushTraffic()
	if traffic.GetCount+traffic.ErrorCount > 0 {
		m.lastTrafficTime.Store(&s.Time)
	}
	if _, err := m.probe.getLatest(); time.Since(*m.lastTrafficTime.Load()) < maxSampleAge {
		s.Traffic = &traffic
		checkError(err)
	} else if checkError(err) {
		checkError(fmt.Errorf("no GET metrics received from any Swift proxy on %s: check the proxies' log_statsd settings, and offload.statsd_prefix", m.settings.Statsd))
	}
	for role, source := range m.queues {
		load, err := source.getLatest()
		if err == nil && load.ActiveNodes == 0 {
			err = fmt.Errorf("%s: no NodeManager is running", source.name)
		}
		if checkError(err) {
			s.Queues[role] = &offload.QueueStats{Running: load.AppsRunning, Waiting: load.AppsPending, Containers: load.ContainersAllocated, WaitingContainers: load.ContainersPending}
		}
	}
	if loads, err := getLatestValues(m.loads); checkError(err) {
		s.Load = new(0.0)
		for _, load := range loads {
			*s.Load += load / float64(len(loads))
		}
	}
	if reports, err := getLatestValues(m.nodes); checkError(err) && len(reports) > 0 {
		s.StorageCPU = new(offload.CPUUsage)
		for _, report := range reports {
			s.StorageCPU.Idle += report.Idle / float64(len(reports))
			s.StorageCPU.Batch += report.Batch / float64(len(reports))
		}
	}
	histories, err := getLatestValues(m.histories)
	checkError(err)
	s.Runs = m.collectFinishedRuns(histories)
	return s, joinedErr
}

// TrackRun adds run to the first sample taken after a JobHistory server reports the duration of app.
func (m *Monitor) TrackRun(app string, run offload.JobRun) {
	m.mu.Lock()
	defer m.mu.Unlock()
	run.StartedAt = time.Now()
	m.runsByApp[app] = run
}

func (m *Monitor) collectFinishedRuns(histories []map[string]time.Duration) (runs []offload.JobRun) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, app := range slices.Sorted(maps.Keys(m.runsByApp)) {
		run := m.runsByApp[app]
		for _, history := range histories {
			run.Seconds = max(run.Seconds, history[app].Seconds())
		}
		if run.Seconds > 0 {
			runs = append(runs, run)
		}
		if run.Seconds > 0 || time.Since(run.StartedAt) > historyTimeout {
			delete(m.runsByApp, app)
		}
	}
	return runs
}

// polledSource holds the last result of one poll function.
type polledSource[T any] struct {
	name string

	mu       sync.Mutex
	value    T
	err      error
	readTime time.Time
}

func addSource[T any](m *Monitor, name string, read func(context.Context) (T, error)) *polledSource[T] {
	s := &polledSource[T]{name: name}
	m.pollFuncs = append(m.pollFuncs, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, maxSampleAge)
		defer cancel()
		value, err := read(ctx)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.value, s.err, s.readTime = value, err, time.Now()
	})
	return s
}

func (s *polledSource[T]) getLatest() (zero T, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.err != nil:
		return zero, fmt.Errorf("%s: %w", s.name, s.err)
	case time.Since(s.readTime) > maxSampleAge:
		return zero, fmt.Errorf("%s: no response within %s", s.name, maxSampleAge)
	}
	return s.value, nil
}

func getLatestValues[T any](sources []*polledSource[T]) (values []T, joinedErr error) {
	for _, s := range sources {
		value, err := s.getLatest()
		values, joinedErr = append(values, value), errors.Join(joinedErr, err)
	}
	return values, joinedErr
}
