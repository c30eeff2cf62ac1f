package queue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"

	"heddle/coordinator/api"
	"heddle/internal/config"
	"heddle/internal/job"
	"heddle/internal/linux/process"
	"heddle/internal/pki"
	"heddle/internal/rest"
)

// fakeHadoop replaces bin/hadoop, and runs the jar argument as a shell script.
const fakeHadoop = "#!/bin/sh\njar=$2; shift 2; exec sh \"$jar\" \"$@\"\n"

// fixture is a Queue served over its real API, with a fake ResourceManager that has no applications.
type fixture struct {
	*api.Client
	t          *testing.T
	dir        string
	deployment *config.Deployment
	queue      *Queue
	scheduler  Scheduler
	stopQueue  func()
}

func newFixture(t *testing.T, maxRunning int) *fixture {
	r := &fixture{t: t, dir: t.TempDir()}
	yarn := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"apps":{}}`) }))
	t.Cleanup(yarn.Close)
	r.writeFile("bin/hadoop", fakeHadoop)
	r.writeFile("conf/core-site.xml", "<configuration/>")
	require.NoError(t, pki.IssueCertificates(r.dir, nil))
	r.deployment = &config.Deployment{Certificates: r.dir, StateDir: r.dir, Clusters: []config.Cluster{{
		Name: "a", ResourceManager: yarn.URL,
		Jobs: &config.Jobs{HadoopHome: r.dir, HadoopConf: filepath.Join(r.dir, "conf"), Hive: "no-such-hive", MaxRunning: maxRunning, MaxDrivers: 4},
	}}}
	r.startQueue()
	t.Cleanup(func() { r.stopQueue() })
	return r
}

func (r *fixture) writeFile(name, text string) string {
	name = filepath.Join(r.dir, name)
	require.NoError(r.t, os.MkdirAll(filepath.Dir(name), 0o755))
	require.NoError(r.t, os.WriteFile(name, []byte(text), 0o755))
	return name
}

func (r *fixture) startQueue() {
	log, _ := test.NewNullLogger()
	var err error
	r.queue, err = Open(r.deployment, nil, nil, r.scheduler, log)
	require.NoError(r.t, err)
	r.queue.scheduledClusters["a"] = r.scheduler != nil
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(r.t, err)
	r.deployment.Coordinator = listener.Addr().String()
	tlsConfig, err := pki.LoadTLSConfig(r.dir, pki.Coordinator)
	require.NoError(r.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { r.queue.Run(ctx) })
	running.Go(func() { _ = rest.ServeTLS(ctx, listener, tlsConfig, r.queue.NewHandler()) })
	r.stopQueue = func() {
		cancel()
		running.Wait()
		require.NoError(r.t, r.queue.Close())
	}
	r.Client, err = api.NewClient(r.deployment, pki.Submitter, nil)
	require.NoError(r.t, err)
}

func (r *fixture) trySubmitScript(key, script string, args ...string) (job.Job, error) {
	spec := job.Spec{IdempotencyKey: key, User: "ada", Jar: &job.Jar{File: "driver.jar", Args: args}}
	return r.SubmitJob(r.t.Context(), spec, []string{r.writeFile("driver.jar", "cd '"+r.dir+"'\n"+script)})
}

func (r *fixture) submitScript(script string, args ...string) job.Job {
	j, err := r.trySubmitScript("", script, args...)
	require.NoError(r.t, err)
	return j
}

func (r *fixture) waitForCompletion(j job.Job) job.Job {
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	j, err := r.WaitForJob(ctx, j.ID)
	require.NoError(r.t, err)
	return j
}

func (r *fixture) readFile(name string) string {
	text, _ := os.ReadFile(filepath.Join(r.dir, name))
	return string(text)
}

func (r *fixture) waitForFileContent(name, expected string) {
	require.Eventually(r.t, func() bool { return r.readFile(name) == expected }, time.Minute, 5*time.Millisecond)
}

const blockingScript = "echo $1 >>started; until [ -e unblock ]; do sleep 0.02; done"

func TestDriverReceivesArgumentsUnmodified(t *testing.T) {
	r := newFixture(t, 1)
	args := []string{"two words", "", "$(touch made)", "*", `"'`, "-x;y\nz"}
	j := r.waitForCompletion(r.submitScript(`printf '[%s]' "$@" "$HADOOP_USER_NAME"`, args...))
	require.Equal(t, job.Succeeded, j.State)
	var stdout bytes.Buffer
	require.NoError(t, r.CopyDriverOutput(t.Context(), j.ID, "stdout", &stdout))
	require.Equal(t, "["+strings.Join(args, "][")+"][ada]", stdout.String())
}

func TestDriverReadsPropertiesAndRetainsOutputFiles(t *testing.T) {
	r := newFixture(t, 1)
	spec := job.Spec{User: "ada", Properties: map[string]string{"my.param": "<7>"}, Jar: &job.Jar{File: "own.jar"}}
	j, err := r.SubmitJob(t.Context(), spec, []string{r.writeFile("own.jar", `cp "$HADOOP_CONF_DIR/core-site.xml" report`)})
	require.NoError(t, err)
	require.Equal(t, job.Succeeded, r.waitForCompletion(j).State)
	require.Regexp(t, `(?s)<include .*conf/core-site.xml.*my.param</name>\s*<value>&lt;7&gt;`, r.readFile(filepath.Join("coordinator/queue/jobs", j.Tag, "files/report")))
	require.NoFileExists(t, filepath.Join(r.queue.getJobDir(j.Tag), "files/own.jar"))
}

func TestFailedJobReportsCause(t *testing.T) {
	r := newFixture(t, 1)
	j := r.waitForCompletion(r.submitScript("echo no such table >&2; exit 3"))
	require.Equal(t, job.Failed, j.State)
	require.Equal(t, "driver exited with status 3:\n    no such table", j.Error)

	j, err := r.SubmitJob(t.Context(), job.Spec{User: "ada", Hive: &job.Hive{Script: "SELECT 1;"}}, nil)
	require.NoError(t, err)
	require.Contains(t, r.waitForCompletion(j).Error, "cannot execute no-such-hive")
}

func TestJobsRunInFIFOOrderAcrossRestart(t *testing.T) {
	r := newFixture(t, 1)
	jobs := []job.Job{r.submitScript(blockingScript, "a"), r.submitScript(blockingScript, "b"), r.submitScript(blockingScript, "c")}
	r.waitForFileContent("started", "a\n")
	r.stopQueue()
	r.startQueue()
	r.writeFile("unblock", "")
	for _, j := range jobs {
		require.Equal(t, job.Succeeded, r.waitForCompletion(j).State)
	}
	require.Equal(t, "a\nb\nc\n", r.readFile("started"))
}

func TestKilledDriverIsNotRestarted(t *testing.T) {
	r := newFixture(t, 1)
	j := r.submitScript(blockingScript, "a")
	r.waitForFileContent("started", "a\n")
	r.stopQueue()
	pid, err := process.ReadPID(filepath.Join(r.queue.getJobDir(j.Tag), "step-0", "pid"))
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(-pid, syscall.SIGKILL))
	r.startQueue()
	require.Contains(t, r.waitForCompletion(j).Error, "driver terminated without an exit status")
	require.Equal(t, "a\n", r.readFile("started"))
}

func TestKillBypassesQueueOrder(t *testing.T) {
	r := newFixture(t, 1)
	running, next, last := r.submitScript(blockingScript, "a"), r.submitScript(blockingScript, "b"), r.submitScript(blockingScript, "c")
	r.waitForFileContent("started", "a\n")
	for _, j := range []job.Job{last, last, running} {
		require.NoError(t, r.KillJob(t.Context(), j.ID))
		require.Equal(t, job.Killed, r.waitForCompletion(j).State)
	}
	r.writeFile("unblock", "")
	require.Equal(t, job.Succeeded, r.waitForCompletion(next).State)
	require.Equal(t, "a\nb\n", r.readFile("started"))
	require.ErrorContains(t, r.KillJob(t.Context(), next.ID), "job 2 has already succeeded")
	require.ErrorContains(t, r.KillJob(t.Context(), 9), `job "9" not found`)
}

func TestSubmissionIsIdempotentByKey(t *testing.T) {
	r := newFixture(t, 4)
	file := r.writeFile("once.jar", "echo a >>'"+r.dir+"/started'")
	var clients sync.WaitGroup
	var jobs [20]job.Job
	var failures [20]error
	for i := range jobs {
		clients.Go(func() {
			jobs[i], failures[i] = r.SubmitJob(t.Context(), job.Spec{IdempotencyKey: "nightly", User: "ada", Jar: &job.Jar{File: "once.jar"}}, []string{file})
		})
	}
	clients.Wait()
	for i, j := range jobs {
		require.NoError(t, failures[i])
		require.EqualValues(t, 1, r.waitForCompletion(j).ID)
	}
	require.Equal(t, "a\n", r.readFile("started"))
	_, err := r.trySubmitScript("nightly", "true")
	require.ErrorContains(t, err, `key "nightly" is already used by job 1 with a different spec`)
	dirs, err := os.ReadDir(r.queue.getJobDir(""))
	require.NoError(t, err)
	require.Len(t, dirs, 1)
}

func TestStoreRetainsOnlyLatestFinishedJobs(t *testing.T) {
	r := newFixture(t, 2)
	r.queue.store.maxFinished = 2
	unfinished := r.submitScript(blockingScript, "a")
	var finished []job.Job
	for i := range 4 {
		j, err := r.trySubmitScript(fmt.Sprint("key", i), "true")
		require.NoError(t, err)
		finished = append(finished, r.waitForCompletion(j))
	}
	for maxFinished, expected := range map[int][]uint64{0: {1}, 1: {1, 5}, 100: {1, 4, 5}} {
		summaries, err := r.ListJobs(t.Context(), maxFinished)
		require.NoError(t, err)
		var ids []uint64
		for _, j := range summaries {
			ids = append(ids, j.ID)
		}
		require.Equal(t, expected, ids)
	}
	require.NoDirExists(t, r.queue.getJobDir(finished[0].Tag))
	r.writeFile("unblock", "")
	r.waitForCompletion(unfinished)
}

func TestOperatorCertificateCanOnlyListJobs(t *testing.T) {
	r := newFixture(t, 1)
	j := r.waitForCompletion(r.submitScript("true"))
	operator, err := api.NewClient(r.deployment, pki.Operator, nil)
	require.NoError(t, err)
	summaries, err := operator.ListJobs(t.Context(), 10)
	require.NoError(t, err)
	require.Len(t, summaries, 1)
	_, submitErr := operator.SubmitJob(t.Context(), job.Spec{User: "ada", Hive: &job.Hive{Script: "SELECT 1;"}}, nil)
	_, getErr := operator.GetJob(t.Context(), j.ID)
	for _, err := range []error{submitErr, getErr, operator.KillJob(t.Context(), j.ID), operator.CopyDriverOutput(t.Context(), j.ID, "stdout", &bytes.Buffer{})} {
		require.ErrorContains(t, err, "this endpoint requires the submitter's certificate")
	}
}

func TestQueueRejectsInvalidSpecsWithReason(t *testing.T) {
	r := newFixture(t, 1)
	hive, cat := &job.Hive{Script: "SELECT 1;"}, &job.Streaming{Mapper: "cat"}
	for reason, spec := range map[string]job.Spec{
		"give exactly one of":                  {User: "ada", Hive: hive, Streaming: cat},
		`user "a b" must be`:                   {User: "a b", Hive: hive},
		"the name must be one line":            {User: "ada", Name: "\x1b[2J", Hive: hive},
		"clusters that accept jobs: a":         {User: "ada", Cluster: "b", Hive: hive},
		"name the output directory":            {User: "ada", Inputs: []string{"/in"}, Streaming: cat},
		"which Hadoop would expand":            {User: "ada", Inputs: []string{"/in"}, Output: "/${user.name}", Streaming: cat},
		"is not among the files sent":          {User: "ada", Files: []string{"../../x.jar"}, Jar: &job.Jar{File: "../../x.jar"}},
		"expected at most 2.0 MiB of JSON":     {User: "ada", Hive: &job.Hive{Script: strings.Repeat("-", maxSpecBytes)}},
		`property "a=b" must be NAME=VALUE on`: {User: "ada", Properties: map[string]string{"a=b": "c"}, Hive: hive},
	} {
		_, err := r.SubmitJob(t.Context(), spec, nil)
		require.ErrorContains(t, err, reason)
	}
	_, err := r.SubmitJob(t.Context(), job.Spec{User: "ada", Hive: hive}, []string{r.writeFile("$(x).jar", "")})
	require.ErrorContains(t, err, `file "$(x).jar"`)
	summaries, err := r.ListJobs(t.Context(), 10)
	require.NoError(t, err)
	require.Empty(t, summaries)
}

func TestStreamRouteDistinguishesMissingJobFromDatabaseError(t *testing.T) {
	r := newFixture(t, 0)
	j := r.submitScript("true")
	requireStatus := func(expected int, id uint64, stream string) {
		statusErr, ok := errors.AsType[*rest.StatusError](r.CopyDriverOutput(t.Context(), id, stream, &bytes.Buffer{}))
		require.True(t, ok)
		require.Equal(t, expected, statusErr.Code)
	}
	require.NoError(t, r.CopyDriverOutput(t.Context(), j.ID, "stdout", &bytes.Buffer{}))
	requireStatus(http.StatusNotFound, j.ID, "files")
	requireStatus(http.StatusNotFound, j.ID+1, "stdout")
	require.NoError(t, r.queue.store.db.Close())
	requireStatus(http.StatusInternalServerError, j.ID, "stdout")
}
