package scheduler

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"heddle/coordinator/api"
	"heddle/coordinator/policy/offload"
	"heddle/internal/config"
	"heddle/internal/model"
	"heddle/internal/model/modeltest"
)

const testTimeout = 20 * time.Second

// newDeployment returns cluster a with FCFS ordering and static offloading. Every address is that of one server that returns 404.
func newDeployment(t *testing.T, workerCount int) *config.Deployment {
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	t.Setenv("OS_AUTH_URL", "")
	t.Setenv("OS_STORAGE_URL", "")
	t.Setenv("ST_AUTH", server.URL)
	t.Setenv("ST_USER", "test")
	t.Setenv("ST_KEY", "test")
	jobs := config.Jobs{HadoopConf: t.TempDir(), MaxRunning: 100}
	site := fmt.Sprintf("<configuration><property><name>mapreduce.jobhistory.webapp.address</name><value>%s</value></property></configuration>", server.Listener.Addr())
	require.NoError(t, os.WriteFile(filepath.Join(jobs.HadoopConf, "mapred-site.xml"), []byte(site), 0o600))
	return &config.Deployment{
		StateDir: t.TempDir(), Clusters: []config.Cluster{{Name: "a", ResourceManager: server.URL, Jobs: &jobs}},
		Sharing: config.Sharing{Ordering: config.Ordering{Policy: "fcfs", Workers: workerCount}},
		Offload: &config.Offload{OffloadPolicy: config.OffloadPolicy{Policy: config.PolicyStatic}, Cluster: "a", ResourceManager: server.URL, Jobs: jobs, Statsd: "127.0.0.1:0"},
	}
}

// newScheduler also returns the recorded decision messages, which are appended with the Scheduler's mutex held.
func newScheduler(t *testing.T, d *config.Deployment, dryRun bool) (*Scheduler, *[]string) {
	log, _ := logtest.NewNullLogger()
	var messages []string
	s, err := New(d, nil, dryRun, func(message, _ string) { messages = append(messages, message) }, log)
	require.NoError(t, err)
	return s, &messages
}

func receivePlacement(t *testing.T, placements <-chan offload.ClusterRole) offload.ClusterRole {
	select {
	case role := <-placements:
		return role
	case <-time.After(testTimeout):
		t.Errorf("no placement within %s", testTimeout)
		return offload.Compute
	}
}

func TestFinishJobAdmitsNextJob(t *testing.T) {
	s, messages := newScheduler(t, newDeployment(t, 1), false)
	first, second := s.SubmitJob(model.Job{ID: 1, Cluster: "a"}), s.SubmitJob(model.Job{ID: 2, Cluster: "a"})
	require.Len(t, first, 1)
	require.Empty(t, second)
	require.Equal(t, 1, s.Status().HeldJobCount)

	s.FinishJob(1, nil)
	require.Len(t, second, 1)
	require.Equal(t, []string{"job 1 starts", "job 2 starts"}, *messages)
}

func TestPendingSubmissionDefersDispatchUntilEndOrTimeout(t *testing.T) {
	s, _ := newScheduler(t, newDeployment(t, 3), false)
	endSubmission := s.BeginSubmission()
	s.lastDispatchTime = time.Now().Add(testTimeout)
	placements := s.SubmitJob(model.Job{ID: 1, Cluster: "a"})
	require.Empty(t, placements)
	endSubmission()
	endSubmission()
	require.Len(t, placements, 1)
	require.Zero(t, s.pendingSubmissions)

	s.BeginSubmission()
	s.lastDispatchTime = time.Now().Add(-2 * submissionTimeout)
	require.Len(t, s.SubmitJob(model.Job{ID: 2, Cluster: "a"}), 1)
}

func TestResumedOffloadedJobIsEvictedOnce(t *testing.T) {
	s, messages := newScheduler(t, newDeployment(t, 1), false)
	placements := s.SubmitJob(model.Job{ID: 1, Cluster: "a", StartedAt: time.Now(), Offloadable: true, Offloaded: true})
	s.recordSample(offload.Sample{}, errors.New("no response"))
	require.Equal(t, &api.OffloadStatus{Policy: config.PolicyStatic, Error: "no response", OffloadedCount: 1}, s.Status().Offload)

	s.EvictJob(1, "it failed")
	s.EvictJob(1, "it failed")
	require.Equal(t, offload.Storage, receivePlacement(t, placements))
	require.Equal(t, offload.Compute, receivePlacement(t, placements))
	require.Equal(t, []string{"job 1 is recalled to the compute cluster"}, *messages)
	s.recordSample(offload.Sample{}, nil)
	require.Equal(t, &api.OffloadStatus{Policy: config.PolicyStatic}, s.Status().Offload)
}

func TestConcurrentCallsAdmitEachJobOnce(t *testing.T) {
	const jobCount, workerCount = 60, 3
	s, messages := newScheduler(t, newDeployment(t, workerCount), false)
	ctx, cancel := context.WithCancel(t.Context())
	var loops, jobs sync.WaitGroup
	loops.Go(func() { assert.NoError(t, s.Run(ctx)) })
	for _, call := range []func(){
		func() { s.RunCycle(time.Now(), modeltest.NewSnapshot(2, "a")) },
		func() { s.recordSample(offload.Sample{Queues: [2]*offload.QueueStats{{}, {}}}, nil) },
		func() { s.RecordCPUSamples("h1v1", map[string]float64{"application_1_1": 1}) },
		func() { s.Status(); s.LastSnapshot(); s.CloneProfiles(); s.ComputeCycleInterval(2) },
	} {
		loops.Go(func() {
			for ctx.Err() == nil {
				call()
				time.Sleep(time.Millisecond)
			}
		})
	}
	var runningCount, evictedCount atomic.Int32
	for id := uint64(1); id <= jobCount; id++ {
		jobs.Go(func() {
			endSubmission := s.BeginSubmission()
			placements := s.SubmitJob(model.Job{ID: id, Cluster: "a", Offloadable: true})
			endSubmission()
			if receivePlacement(t, placements) == offload.Storage {
				s.EvictJob(id, "it failed")
				assert.Equal(t, offload.Compute, receivePlacement(t, placements))
				evictedCount.Add(1)
			} else {
				assert.LessOrEqual(t, int(runningCount.Add(1)), workerCount)
				time.Sleep(time.Millisecond)
				runningCount.Add(-1)
			}
			s.FinishJob(id, []string{fmt.Sprint("application_1_", id)})
			s.EvictJob(id, "it has already finished")
			assert.Empty(t, placements)
		})
	}
	jobs.Wait()
	cancel()
	loops.Wait()
	require.EqualValues(t, jobCount/3, evictedCount.Load(), "the static policy offloads every third job")
	require.Len(t, *messages, jobCount+jobCount/3)
	require.Empty(t, s.submissions)
	require.Empty(t, s.engine.ListJobs())
}

func TestRunProfilesOnlyJobsThatWereNotResumed(t *testing.T) {
	d := newDeployment(t, 2)
	d.Offload = nil
	require.NoError(t, os.WriteFile(filepath.Join(d.Clusters[0].Jobs.HadoopConf, "mapred-site.xml"), []byte("<configuration/>"), 0o600))
	require.NoError(t, os.MkdirAll(d.CoordinatorDir(), 0o700))
	s, _ := newScheduler(t, d, false)
	s.SubmitJob(model.Job{ID: 1, Cluster: "a", Program: "resumed", StartedAt: time.Now()})
	s.SubmitJob(model.Job{ID: 2, Cluster: "a", Program: "count"})
	s.FinishJob(1, []string{"application_1_1"})
	s.FinishJob(2, []string{"application_1_2"})

	ctx, cancel := context.WithCancel(t.Context())
	var background sync.WaitGroup
	background.Go(func() { assert.NoError(t, s.Run(ctx)) })
	assert.Eventually(t, func() bool { return s.CloneProfiles().Programs["count"].RunCount == 1 }, testTimeout, 50*time.Millisecond)
	cancel()
	background.Wait()
	restarted, _ := newScheduler(t, d, false)
	require.Len(t, restarted.CloneProfiles().Programs, 1)
}

func TestDryRunHasNoMonitorAndRunsUntilCanceled(t *testing.T) {
	s, _ := newScheduler(t, newDeployment(t, 1), true)
	s.RecordCPUSamples("h1v1", map[string]float64{"application_1_1": 1})
	require.Zero(t, s.Status())
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	require.NoError(t, s.Run(ctx))
	require.Error(t, ctx.Err())
}

func TestRunReturnsMonitorError(t *testing.T) {
	d := newDeployment(t, 1)
	d.Offload.Statsd = "127.0.0.1:99999"
	s, _ := newScheduler(t, d, false)
	require.ErrorContains(t, s.Run(t.Context()), "correct offload.statsd")
}
