//go:build integration

package test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	native "github.com/colinmarc/hdfs/v2"
	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/require"

	"heddle/bench/backend/testbed"
	"heddle/bench/experiment"
	"heddle/bench/report"
	"heddle/bench/workload"
	"heddle/internal/config"
	"heddle/internal/hadoop/yarn"
	"heddle/internal/job"
	"heddle/internal/rest"
)

var stockJVMSetup = experiment.Setup{Locality: config.Locality{Policy: config.PolicyHeddle}, Scheduling: experiment.Scheduling{StockJVMs: true}}

// hdfsFiles reads and writes the first cluster's HDFS.
type hdfsFiles struct{ *native.Client }

func openHDFS(t testing.TB, bed *testbed.Testbed) hdfsFiles {
	files, err := bed.NewHDFSClient("a").OpenFileSystem()
	require.NoError(t, err)
	t.Cleanup(func() { _ = files.Close() })
	return hdfsFiles{files}
}

func (f hdfsFiles) writeFile(t *testing.T, name, text string) {
	require.NoError(t, f.MkdirAll(path.Dir(name), 0o755))
	file, err := f.Create(name)
	require.NoError(t, err)
	_, err = file.Write([]byte(text))
	require.NoError(t, err)
	waitUntil(t, func(context.Context) error { return file.Close() })
}

// readDirContents maps each entry of dir to its content, or to "" for a subdirectory.
func (f hdfsFiles) readDirContents(t *testing.T, dir string) map[string]string {
	entries, err := f.ReadDir(dir)
	require.NoError(t, err)
	contents := map[string]string{}
	for _, entry := range entries {
		var text []byte
		if !entry.IsDir() {
			text, err = f.ReadFile(path.Join(dir, entry.Name()))
			require.NoError(t, err)
		}
		contents[entry.Name()] = string(text)
	}
	return contents
}

func writeTempFile(t *testing.T, name, text string) string {
	name = filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(name, []byte(text), 0o755))
	return name
}

func submitJob(t testing.TB, kind string, args ...string) string {
	return strings.TrimSpace(requireSuccess(t, newTestbedCommand(t, append([]string{"heddle", "submit", kind}, args...)...)))
}

func getJob(t testing.TB, id string, flags ...string) (j job.Job) {
	require.NoError(t, json.Unmarshal([]byte(requireSuccess(t, newTestbedCommand(t, append([]string{"heddle", "jobs", id, "--json"}, flags...)...))), &j))
	return j
}

func (tc testCluster) listJobApplications(t *testing.T, id string) []yarn.AppStatus {
	apps, err := tc.NewYARNClient("a").ListAppsByTag(t.Context(), getJob(t, id).Tag)
	require.NoError(t, err)
	return apps
}

func (tc testCluster) waitForRunningJobs(t *testing.T, ids ...string) {
	for _, id := range ids {
		waitUntil(t, func(context.Context) error {
			if apps := tc.listJobApplications(t, id); len(apps) == 0 || apps[0].State != "RUNNING" {
				return fmt.Errorf("job %s has applications %v, expected state RUNNING", id, apps)
			}
			return nil
		})
	}
}

// getJobProperties returns the configuration of finished application app from the JobHistory server.
func (tc testCluster) getJobProperties(t *testing.T, app string) map[string]string {
	var reply struct {
		Conf struct {
			// The JobHistory server encodes numeric strings as JSON numbers.
			Property []struct {
				Name  string
				Value any
			}
		}
	}
	history := rest.NewClient("http://master-a:19888", tc.Dial, nil)
	waitUntil(t, func(ctx context.Context) error {
		return history.Get(ctx, "/ws/v1/history/mapreduce/jobs/"+yarn.ToJobID(app)+"/conf", nil, &reply)
	})
	settings := map[string]string{}
	for _, p := range reply.Conf.Property {
		settings[p.Name] = fmt.Sprint(p.Value)
	}
	return settings
}

func TestQueue(t *testing.T) {
	tc := startTestCluster(t, 1, workload.Mix{Jobs: []workload.Group{{Kind: "grep", Count: 2, Maps: 1}, {Kind: "aggregation", Count: 1, Maps: 6}}})
	require.NoError(t, tc.ApplySetup(t.Context(), stockJVMSetup))
	files := openHDFS(t, tc.Testbed)
	files.writeFile(t, "/in/one 100%é.txt", "warp weft warp\n")
	files.writeFile(t, "/in/two.txt", strings.Repeat("weft heddle\n", 3))
	files.writeFile(t, "/in/_skipped", "shuttle\n")
	examples, err := filepath.Glob(filepath.Join(getStateDir(t), "share/hadoop/mapreduce/*.jar"))
	require.NoError(t, err)
	// The mapper blocks until unblockMapper is called.
	writeBlockingMapper := func(t *testing.T) (script string, unblockMapper func()) {
		releaseFile := filepath.Join(t.TempDir(), "gate")
		return writeTempFile(t, "gated.sh", "#!/bin/sh\nuntil [ -e '"+releaseFile+"' ]; do sleep 0.2; done\nexec cat\n"),
			func() { require.NoError(t, os.WriteFile(releaseFile, nil, 0o644)) }
	}

	t.Run("small jobs run in few containers", func(t *testing.T) {
		trial, err := tc.dataset.RunTrial(t.Context(), t.Name(), true, testTimeout)
		require.NoError(t, err)
		metrics := report.ComputeMetrics(trial)
		require.EqualValues(t, 3, metrics["jobs_completed"], "%+v", trial.Jobs)
		// Two uber jobs, plus one job with an AM, a map on each host and a reduce.
		require.LessOrEqual(t, metrics["containers"], 6.0)
		settings := tc.getJobProperties(t, trial.Jobs[0].Application)
		require.Contains(t, settings["yarn.app.mapreduce.am.admin-command-opts"], "TieredStopAtLevel=1")
		require.Contains(t, settings["mapreduce.admin.map.child.java.opts"], "SharedArchiveFile")
	})

	t.Run("streaming output matches hadoop jar, and arguments are not shell-expanded", func(t *testing.T) {
		marker := filepath.Join(t.TempDir(), "run by a shell")
		name := `<a> "b" 'c' $(touch '` + marker + `'), ` + "`touch '" + marker + "'`"
		cmdlineDir := t.TempDir()
		script := writeTempFile(t, "count.sh", "#!/bin/sh\ncat /proc/$PPID/cmdline >\""+cmdlineDir+"/$mapreduce_job_id\"\necho \"$1 $(wc -l)\"\n")
		commonArgs := []string{"-input", "/in/*.txt", "-mapper", "count.sh $HOME;*", "-reducer", "uniq -c"}
		restJobID := submitJob(t, "streaming", append(commonArgs, "--output", "/out/direct", "--file", script, "--name", name,
			"-D", "mapreduce.reduce.java.opts=-Xmx300m -XX:+UseParallelGC")...)
		jar, err := filepath.Glob(filepath.Join(getStateDir(t), "share/hadoop/tools/lib/*.jar"))
		require.NoError(t, err)
		driverJobID := submitJob(t, "jar", append([]string{"--file", script, "--name", name, jar[0], "-files", "count.sh", "-output", "/out/driven"}, commonArgs...)...)

		first, second := getJob(t, restJobID, "--wait"), getJob(t, driverJobID, "--wait")
		require.True(t, first.Applications[0].SubmittedViaREST)
		require.False(t, second.Applications[0].SubmittedViaREST)
		require.Contains(t, files.readDirContents(t, "/out/direct")["part-00000"], "$HOME;* 1")
		require.Equal(t, files.readDirContents(t, "/out/driven"), files.readDirContents(t, "/out/direct"))
		require.NoFileExists(t, marker)
		require.Equal(t, name, tc.listJobApplications(t, restJobID)[0].Name)
		require.NotContains(t, tc.getJobProperties(t, first.Applications[0].ID)["mapreduce.admin.reduce.child.java.opts"], "-XX:")
		options, err := os.ReadFile(filepath.Join(cmdlineDir, yarn.ToJobID(second.Applications[0].ID)))
		require.NoError(t, err)
		require.Contains(t, string(options), "-XX:SharedArchiveFile=")
		require.NotContains(t, string(options), "TieredStopAtLevel", "a driver's tasks may be long-running and need the optimising compiler")
	})

	t.Run("invalid jobs fail with their cause and overwrite no file", func(t *testing.T) {
		before := files.readDirContents(t, "/in")
		requireSubmitFailure := func(args ...string) string {
			return requireFailure(t, newTestbedCommand(t, append([]string{"heddle", "submit"}, args...)...))
		}
		require.Contains(t, requireSubmitFailure("streaming", "--mapper", "cat", "--input", "/nowhere", "--output", "/out/x"), "the input /nowhere does not exist")
		require.Contains(t, requireSubmitFailure("benchmark", "wordcount", "--input", "/in", "--output", "/in"), "output /in already exists")
		require.Contains(t, requireSubmitFailure("streaming", "--wait", "--user", "guest", "--mapper", "cat", "--input", "/in", "--output", "/out/x"), "permission denied")
		require.Contains(t, requireSubmitFailure("jar", "--wait", examples[0], "wordcount", "/in/two.txt", "/in"), "Output directory hdfs://master-a:8020/in already exists")
		require.Contains(t, requireSubmitFailure("streaming", "--wait", "--mapper", "sh -c 'exit 7'", "--input", "/in/two.txt", "--output", "/failed/x", "-D", "mapreduce.job.maps=1"),
			"subprocess failed with code 7")
		require.Empty(t, files.readDirContents(t, "/failed"))
		require.Equal(t, before, files.readDirContents(t, "/in"))
	})

	t.Run("a batch rejects its invalid jobs and accepts the valid one", func(t *testing.T) {
		const jobCount = 60
		client, err := tc.NewQueueClient()
		require.NoError(t, err)
		files.writeFile(t, "/crowd/taken", "mine")
		failures := make([]error, jobCount)
		var clients sync.WaitGroup
		for i := range jobCount {
			spec := job.Spec{User: "root", Inputs: []string{"/in/two.txt"}, Output: "/crowd/taken", Streaming: &job.Streaming{Mapper: "cat"}}
			if i%2 == 1 || i == jobCount/2 {
				spec.Output = fmt.Sprint("/crowd/", i)
			}
			if i%2 == 1 {
				spec.Inputs = []string{"/nowhere"}
			}
			clients.Go(func() {
				var j job.Job
				if j, failures[i] = client.SubmitJob(t.Context(), spec, nil); failures[i] == nil {
					failures[i] = client.KillJob(t.Context(), j.ID)
				}
			})
		}
		clients.Wait()
		require.NoError(t, failures[jobCount/2])
		for i, failure := range failures {
			if i != jobCount/2 {
				require.ErrorContains(t, failure, []string{"output /crowd/taken already exists", "the input /nowhere does not exist"}[i%2])
			}
		}
	})

	t.Run("a failed uber job is retried in non-uber mode", func(t *testing.T) {
		// Fail on every uber attempt, since YARN sometimes starts a second AM attempt.
		script := writeTempFile(t, "once.sh", "#!/bin/sh\ngrep -q MRAppMaster /proc/$PPID/cmdline && exit 1\nexec cat\n")
		j := getJob(t, submitJob(t, "streaming", "--mapper", "once.sh", "--file", script, "--input", "/in/two.txt", "--pack", "1MiB", "--output", "/retried/x"), "--wait")
		require.Len(t, j.Applications, 2)
		require.Equal(t, []bool{true, false}, []bool{j.Applications[0].Uber, j.Applications[1].Uber})
		require.Equal(t, strings.Repeat("weft heddle\t\n", 3), files.readDirContents(t, "/retried/x")["part-00000"])
	})

	t.Run("jobs survive a coordinator restart and run exactly once", func(t *testing.T) {
		script, unblockMapper := writeBlockingMapper(t)
		blockingArgs := []string{"--mapper", "gated.sh", "--file", script, "--input", "/in/two.txt", "--pack", "1MiB", "--reducer", "NONE"}
		blockedJobID := submitJob(t, "streaming", append(blockingArgs, "--output", "/once/held", "--key", "nightly")...)
		conflictingJobID := submitJob(t, "streaming", append(blockingArgs, "--output", "/displaced/x")...)
		driverJobID := submitJob(t, "jar", examples[0], "wordcount", "/in", "/once/driven")
		tc.waitForRunningJobs(t, blockedJobID, conflictingJobID)
		// SIGKILL interrupts this job at an arbitrary stage of submission.
		newJobID := submitJob(t, "benchmark", "wordcount", "--input", "/in", "--output", "/once/fresh")
		require.NoError(t, tc.StopCoordinator(t.Context(), syscall.SIGKILL))
		files.writeFile(t, "/displaced/x/precious", "mine")
		unblockMapper()
		require.NoError(t, tc.StartCoordinator(t.Context()))

		require.Equal(t, blockedJobID, submitJob(t, "streaming", append(blockingArgs, "--output", "/once/held", "--key", "nightly")...))
		for _, id := range []string{blockedJobID, driverJobID, newJobID} {
			getJob(t, id, "--wait")
			require.Len(t, tc.listJobApplications(t, id), 1)
		}
		require.Equal(t, map[string]string{"held": "", "driven": "", "fresh": ""}, files.readDirContents(t, "/once"))
		require.Equal(t, strings.Repeat("weft heddle\t\n", 3), files.readDirContents(t, "/once/held")["part-00000"])
		counts := map[string]string{"_SUCCESS": "", "part-r-00000": "heddle\t3\nwarp\t2\nweft\t4\n"}
		require.Equal(t, counts, files.readDirContents(t, "/once/driven"))
		require.Equal(t, counts, files.readDirContents(t, "/once/fresh"))
		require.Contains(t, requireFailure(t, newTestbedCommand(t, "heddle", "jobs", conflictingJobID, "--wait")), "/displaced/x already exists: it was created after submission")
		require.Equal(t, map[string]string{"precious": "mine"}, files.readDirContents(t, "/displaced/x"))
	})

	t.Run("killing a job removes its staging and output directories", func(t *testing.T) {
		script, _ := writeBlockingMapper(t)
		restJobID := submitJob(t, "streaming", "--mapper", "gated.sh", "--file", script, "--input", "/in", "--output", "/killed/direct")
		// A glob with braces forces submission through Hadoop's client.
		driverJobID := submitJob(t, "streaming", "--mapper", "gated.sh", "--file", script, "--input", "/in/{two,three}.txt", "--output", "/killed/driven")
		tc.waitForRunningJobs(t, restJobID, driverJobID)
		for _, id := range []string{restJobID, driverJobID} {
			require.Contains(t, requireSuccess(t, newTestbedCommand(t, "heddle", "kill", id)), "killed after")
			require.Equal(t, "KILLED", tc.listJobApplications(t, id)[0].State)
			_, err := files.Stat("/tmp/hadoop-yarn/staging/root/.staging/" + yarn.ToJobID(tc.listJobApplications(t, id)[0].ID))
			require.True(t, errors.Is(err, fs.ErrNotExist), "stat of the staging directory returned %v, expected fs.ErrNotExist", err)
		}
		require.Empty(t, files.readDirContents(t, "/killed"))
		waitUntil(t, tc.checkBaseline)
	})

	t.Run("a job is resubmitted after the ResourceManager loses its state", func(t *testing.T) {
		script, unblockMapper := writeBlockingMapper(t)
		id := submitJob(t, "streaming", "--mapper", "gated.sh", "--file", script, "--input", "/in/two.txt", "--pack", "1MiB", "--output", "/again/x")
		tc.waitForRunningJobs(t, id)
		require.NoError(t, tc.RestartResourceManagers(t.Context(), true))
		tc.waitForRunningJobs(t, id)
		unblockMapper()
		require.Len(t, getJob(t, id, "--wait").Applications, 2)
		require.Equal(t, map[string]string{"_SUCCESS": "", "part-00000": strings.Repeat("weft heddle\t\n", 3)}, files.readDirContents(t, "/again/x"))
		require.Len(t, files.readDirContents(t, "/again"), 1)
	})
}
