package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"

	"heddle/coordinator/policy/offload"
	"heddle/internal/config"
	"heddle/internal/job"
)

// newTestCluster returns a cluster with the given ResourceManager, and a NameNode that closes every connection.
func newTestCluster(t *testing.T, name string, resourceManager http.HandlerFunc) (*Cluster, *test.Hook) {
	server := httptest.NewServer(resourceManager)
	t.Cleanup(server.Close)
	nameNode, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = nameNode.Close() })
	go func() {
		for connection, err := nameNode.Accept(); err == nil; connection, err = nameNode.Accept() {
			_ = connection.Close()
		}
	}()
	conf := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(conf, "core-site.xml"), []byte("<configuration/>"), 0o600))
	log, hook := test.NewNullLogger()
	settings := config.Cluster{Name: name, ResourceManager: server.URL, NameNode: nameNode.Addr().String(), Jobs: &config.Jobs{HadoopConf: conf}}
	c, err := NewCluster(&config.Deployment{}, settings, nil, log)
	require.NoError(t, err)
	return c, hook
}

func newTestExecution(target *Cluster, apps ...job.Application) Execution {
	j := &job.Job{Spec: job.Spec{Cluster: target.Name, User: "ada", Output: "/out"}, Tag: "tag", Applications: apps}
	return Execution{Job: j, Target: target, SaveProgress: func(mutate func(*job.Job)) error {
		mutate(j)
		return nil
	}}
}

type fakeScheduler struct {
	OffloadScheduler
	evictCount int
}

func (s *fakeScheduler) EvictJob(uint64, string) { s.evictCount++ }

func TestSelectRunner(t *testing.T) {
	c, _ := newTestCluster(t, "a", http.NotFound)
	e, streaming := newTestExecution(c), job.Step{Streaming: &job.Streaming{Mapper: "cat"}}
	require.IsType(t, restRunner{}, e.SelectRunner(streaming, nil))
	require.IsType(t, offloadRunner{}, e.SelectRunner(streaming, make(chan offload.ClusterRole)))
	require.IsType(t, driverRunner{}, e.SelectRunner(job.Step{Jar: &job.Jar{}}, nil))
}

func TestEvictionIsPersistedBeforeKill(t *testing.T) {
	var persisted, killed, killedBeforePersisted atomic.Bool
	storage, _ := newTestCluster(t, config.StorageCluster, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			killed.Store(true)
			killedBeforePersisted.Store(!persisted.Load())
		}
		app := `{"id": "application_1_0001", "state": "RUNNING", "finalStatus": "UNDEFINED"}`
		if killed.Load() {
			app = `{"id": "application_1_0001", "state": "KILLED", "finalStatus": "KILLED"}`
		}
		fmt.Fprintf(w, `{"app": %s, "apps": {"app": [%[1]s]}}`, app)
	})
	compute, _ := newTestCluster(t, "a", http.NotFound)
	e := newTestExecution(compute, job.Application{ID: "application_1_0001", SubmittedViaREST: true, Offloaded: true})
	e.Storage, e.SaveProgress = storage, func(mutate func(*job.Job)) error {
		mutate(e.Job)
		persisted.Store(e.Applications[0].Evicted)
		return nil
	}
	evictions, scheduler := make(chan offload.ClusterRole, 1), &fakeScheduler{}
	e.Scheduler = scheduler
	evictions <- offload.Compute
	err := e.SelectRunner(job.Step{}, evictions).RunStep(t.Context(), job.Step{Output: "/out"})
	require.Error(t, err, "the fallback to the compute cluster needs HDFS")
	require.NotErrorIs(t, err, context.Canceled)
	require.Equal(t, 1, scheduler.evictCount)
	require.True(t, killed.Load())
	require.False(t, killedBeforePersisted.Load())
}

func TestKillApplicationsReportsEveryError(t *testing.T) {
	c, _ := newTestCluster(t, "a", func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			http.Error(w, "cannot kill "+r.URL.Path, http.StatusForbidden)
			return
		}
		fmt.Fprint(w, `{"apps": {"app": [{"id": "application_1_0001", "state": "RUNNING"}, {"id": "application_1_0002", "state": "RUNNING"}]}}`)
	})
	e, saveErr := newTestExecution(c), errors.New("disk full")
	e.SaveProgress = func(func(*job.Job)) error { return saveErr }
	err := e.requestKills(t.Context())
	require.ErrorIs(t, err, saveErr)
	require.ErrorContains(t, err, "application_1_0001")
	require.ErrorContains(t, err, "application_1_0002")
}

func TestRemoveDirsReportsTransientErrorsFirst(t *testing.T) {
	errorByDir := map[string]error{"/a": fs.ErrPermission, "/c": fs.ErrClosed, "/d": fs.ErrClosed}
	removeAll := func(dir string) error { return errorByDir[dir] }
	require.EqualError(t, removeDirs([]string{"/a", "/b", "/c", "/d"}, removeAll), "removing /c: file already closed\nremoving /d: file already closed")
	require.EqualError(t, removeDirs([]string{"/a", "/b"}, removeAll), "removing /a: permission denied")
}

func TestPrecheckLogsTransientErrorAndAcceptsJob(t *testing.T) {
	c, hook := newTestCluster(t, "a", http.NotFound)
	require.NoError(t, c.PrecheckPaths(job.Spec{User: "ada", Output: "/out"}))
	require.Len(t, hook.AllEntries(), 1)
	require.Contains(t, hook.LastEntry().Message, "deferring the path check for output /out")
}

func TestConsecutivePollErrorsAreLoggedOnce(t *testing.T) {
	var pollCount atomic.Int64
	c, hook := newTestCluster(t, "a", func(w http.ResponseWriter, _ *http.Request) {
		if pollCount.Add(1) <= 2 {
			w.WriteHeader(http.StatusInternalServerError)
		}
		fmt.Fprint(w, `{"apps": {}}`)
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	var polling sync.WaitGroup
	defer polling.Wait()
	defer cancel()
	polling.Go(func() { c.PollApplications(ctx) })
	require.NoError(t, c.watcher.waitUntilFinished(ctx, "application_1_0001"))
	require.Len(t, hook.AllEntries(), 1)
}
