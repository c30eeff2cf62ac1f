//go:build kerberos

// Package kerberos tests Heddle against secure Hadoop and a real KDC. It must run as PID 1 of new namespaces: use "make test-kerberos".
package kerberos

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/coordinator/policy"
	"heddle/internal/config"
	"heddle/internal/hadoop/hdfs"
	"heddle/internal/hadoop/yarn"
	"heddle/internal/linux/cgroup"
	"heddle/internal/linux/process"
	"heddle/internal/wait"
)

func runCommand(ctx context.Context, argv ...string) (string, error) {
	output, err := exec.CommandContext(ctx, argv[0], argv[1:]...).CombinedOutput()
	if err != nil {
		err = errors.Join(err, errors.New(string(output)))
	}
	return string(output), err
}

func requireSuccess(t *testing.T, argv ...string) string {
	t.Helper()
	output, err := runCommand(t.Context(), argv...)
	require.NoError(t, err, argv)
	return output
}

func waitUntil(t *testing.T, check func(context.Context) error) {
	t.Helper()
	require.NoError(t, wait.Until(t.Context(), 3*time.Minute, time.Second, check))
}

// startSecureCluster starts Hadoop and changes to the cluster's directory. Remaining processes are killed with the PID namespace.
func startSecureCluster(t *testing.T) config.Cluster {
	require.Equal(t, 1, os.Getpid(), "the test must run as PID 1 of new namespaces: use make test-kerberos")
	dir := t.TempDir()
	bin, err := filepath.Abs("../../bin")
	require.NoError(t, errors.Join(err, os.CopyFS(dir, os.DirFS("testdata"))))
	t.Chdir(dir)
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	t.Setenv("KRB5_CONFIG", dir+"/krb5.conf")
	t.Setenv("HEDDLE_CONFIG", dir+"/heddle.yaml")
	group := cgroup.NewGroup(cgroup.Mount, "heddle-kerberos")
	for _, path := range []string{"", "localhost", "second"} {
		require.NoError(t, cgroup.NewGroup(cgroup.Mount, "heddle-kerberos/"+path).CreateDirectories())
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-1, syscall.SIGKILL) // PID -1 is limited to this PID namespace.
		logs, _ := filepath.Glob("*.log")
		for i := 0; t.Failed() && i < len(logs); i++ {
			text, _ := os.ReadFile(logs[i])
			t.Logf("%s:\n%s", logs[i], process.FormatOutputTail(text))
		}
		require.NoError(t, group.RemoveDirectories())
	})
	requireSuccess(t, "sh", "-ec", `sed -i "s|\$PWD|$PWD|" heddle.yaml; heddle certs; heddle testbed export hadoop; sh cluster.sh >cluster.log 2>&1`)
	d, err := config.LoadDeployment("heddle.yaml", policy.ListNames())
	require.NoError(t, err)
	return d.Clusters[0]
}

func TestJobsRunOnSecureCluster(t *testing.T) {
	c := startSecureCluster(t)
	client := yarn.NewClient(c, nil)
	checkBaseline := func(ctx context.Context) error {
		nodes, err := client.ListRunningNodes(ctx)
		for _, name := range []string{"localhost", "second"} {
			if size := nodes[name].Size; size.VCores != 4 || size.MemoryMB != 8192 {
				err = errors.Join(err, errors.New("node "+name+" differs from its base size of 4 vcores and 8192 MB"))
			}
		}
		return err
	}
	waitUntil(t, checkBaseline)
	requireSuccess(t, "sh", "-c", "heddle agent --host host >agent.log 2>&1 & heddle coordinator >coordinator.log 2>&1 & echo $! >coordinator.pid")
	waitUntil(t, func(ctx context.Context) error {
		_, err := runCommand(ctx, "sh", "-ec", "heddle status; heddle doctor; grep -q 'JobHistoryServer.*[Ss]tarted\\|Web app jobhistory started' historyserver.log")
		return err
	})

	t.Run("doctor reports invalid Kerberos credentials", func(t *testing.T) {
		for edit, expected := range map[string]string{
			"/kerberos:/d":         "needs a kerberos section",
			"s/heddle.keytab/nil/": "nil: no such file",
			"s/heddle@/stranger@/": "logging in as stranger@HEDDLE.TEST",
			"s/heddle@/stranger@/; s/heddle.keytab/stranger.keytab/": "yarn.admin.acl",
		} {
			_, err := runCommand(t.Context(), "sh", "-c", `sed "$0" heddle.yaml >wrong.yaml; heddle doctor --config wrong.yaml`, edit)
			require.ErrorContains(t, err, expected)
		}
	})

	requireSuccess(t, "heddle", "bench", "generate", "grep", "/in", "--size", "2MiB", "--block", "1MiB", "--user", "heddle")
	// Jobs are map-only, since a secure shuffle requires Hadoop's native library.
	buildSubmitArgs := func(user, output string, extraArgs ...string) []string {
		return append([]string{"heddle", "submit", "streaming", "--user", user, "--input", "/in", "--output", output, "--reducer", "NONE"}, extraArgs...)
	}

	t.Run("a queued job is placed by its input splits and writes its output", func(t *testing.T) {
		require.Regexp(t, `(localhost|second) +[12] `, requireSuccess(t, "heddle", "status", "--blocks", "/in"))
		requireSuccess(t, buildSubmitArgs("heddle", "/out", "--mapper", "sed -n '1s/.*/seen/p'", "--wait")...)
		files, err := hdfs.NewClient(c, nil).OpenFileSystem()
		require.NoError(t, err)
		defer files.Close()
		text, err := files.ReadFile("/out/part-00001")
		require.NoError(t, err)
		require.Equal(t, "seen", strings.TrimSpace(string(text)))
		log := requireSuccess(t, "cat", "coordinator.log")
		require.Contains(t, log, "map on its data")
		require.NotContains(t, log, "placement uses only its resource requests")
		waitUntil(t, checkBaseline)
	})

	t.Run("the queue rejects jobs of other users", func(t *testing.T) {
		_, err := runCommand(t.Context(), buildSubmitArgs("stranger", "/other", "--mapper", "cat")...)
		require.ErrorContains(t, err, "jobs run only as heddle")
	})

	t.Run("the agent uncordons the nodes when the coordinator is killed", func(t *testing.T) {
		requireSuccess(t, buildSubmitArgs("heddle", "/held", "--mapper", "sleep 600")...)
		waitUntil(t, func(ctx context.Context) error {
			if nodes, err := client.ListRunningNodes(ctx); err != nil || checkBaseline(ctx) == nil || nodes["localhost"].Used.VCores+nodes["second"].Used.VCores < 3 {
				return errors.Join(err, errors.New("expected cordoned nodes with at least 3 allocated vcores"))
			}
			return nil
		})
		requireSuccess(t, "sh", "-c", "kill -9 $(cat coordinator.pid)")
		waitUntil(t, checkBaseline)
	})
}
