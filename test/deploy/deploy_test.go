//go:build deploy

package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/bench/record"
	"heddle/bench/report"
)

func TestPlaybooksDeployCluster(t *testing.T) {
	// Populate the jar cache first: the hosts' network has no route to Maven.
	requireSuccess(t, exec.Command("../../bin/heddle", "testbed", "export", filepath.Join(t.TempDir(), "hadoop")))
	s := bootHosts(t)
	requireSuccess(t, s.newPlaybookCommand(t, "deploy.yml"))
	require.NotContains(t, requireSuccess(t, s.newSSHCommand(t, 1, "heddle doctor")), "problem")

	t.Run("the firewall admits only cluster hosts", func(t *testing.T) {
		for _, port := range []string{"10.78.0.11/8088", "10.78.0.11/7470", "10.78.0.12/9866", "10.78.0.13/8080"} {
			require.Contains(t, requireFailure(t, s.newControlCommand(t, "bash", "-c", ": </dev/tcp/"+port)), "refused")
			requireSuccess(t, s.newSSHCommand(t, 2, ": </dev/tcp/"+port))
		}
	})

	t.Run("the service runs a job and persists its profile", func(t *testing.T) {
		requireSuccess(t, s.newSSHCommand(t, 1, "heddle bench generate wordcount /kept --size 1MiB; "+
			"heddle submit benchmark wordcount --input /kept --output /words --wait; "+
			"for i in $(seq 60); do grep -q wordcount /var/lib/heddle/coordinator/profiles.json && exit; sleep 1; done; exit 1"))
		require.Contains(t, requireFailure(t, s.newSSHCommand(t, 1, "heddle bench run demo --engine cluster --out /tmp/refused")), "systemctl stop heddle-coordinator")
	})

	t.Run("an experiment completes jobs on both clusters", func(t *testing.T) {
		t.Log(requireSuccess(t, s.newPlaybookCommand(t, "experiment.yml", "-e", "experiment="+filepath.Join(s.dir, "both.yaml"))))
		run, trials, err := record.ReadRun(filepath.Join(s.dir, "runs", "both"))
		require.NoError(t, err)
		summary := report.SummariseRun(run, trials)
		require.NoError(t, summary.Err())
		require.Equal(t, record.BackendCluster, summary.Engine)
		for _, arm := range []string{"stock", "heddle"} {
			require.EqualValues(t, 3, summary.Arms[arm].Metrics["jobs_completed"])
			require.Positive(t, summary.Arms[arm].Metrics["cpu_seconds"])
		}
		require.EqualValues(t, 1, summary.Arms["heddle"].Metrics["jobs_offloaded"])
		require.NotContains(t, requireSuccess(t, s.newSSHCommand(t, 1, "systemctl is-active heddle-coordinator; hadoop fs -ls /tmp")), "heddle-bench")
	})

	t.Run("deploy.yml is idempotent", func(t *testing.T) {
		output := requireSuccess(t, s.newPlaybookCommand(t, "deploy.yml"))
		require.Equal(t, slices.Repeat([]string{"changed=0"}, 3), regexp.MustCompile(`changed=\d+`).FindAllString(output, -1), output)
	})

	t.Run("Heddle is uninstalled and reinstalled while Hadoop runs", func(t *testing.T) {
		requireSuccess(t, s.newPlaybookCommand(t, "remove-heddle.yml"))
		require.Contains(t, requireSuccess(t, s.newSSHCommand(t, 1, "if pidof heddle || test -e /etc/heddle; then exit 1; fi; runuser -u hadoop -- hadoop fs -ls /words")), "part-")
		key, err := os.ReadFile(filepath.Join(s.dir, "heddle-state", "swift-key"))
		require.NoError(t, err)
		requireSuccess(t, s.newPlaybookCommand(t, "add-heddle.yml", "-e", "heddle_file="+filepath.Join(s.dir, "heddle-state", "heddle.yaml"), "-e",
			`{"heddle_groups": ["hadoop"], "heddle_environment": {"ST_AUTH": "http://node3:8080/auth/v1.0", "ST_USER": "heddle:heddle", "ST_KEY": "`+string(key[:32])+`"}}`))
		require.Contains(t, requireSuccess(t, s.newSSHCommand(t, 1, "heddle jobs")), "succeeded")
	})

	t.Run("a NameNode is not formatted over DataNodes that hold blocks", func(t *testing.T) {
		requireSuccess(t, s.newSSHCommand(t, 1, "systemctl stop hadoop-namenode; mv /var/lib/hadoop/dfs/name /var/lib/hadoop/unmounted"))
		require.Contains(t, requireFailure(t, s.newPlaybookCommand(t, "deploy.yml")), "holds HDFS data")
		requireSuccess(t, s.newSSHCommand(t, 1, "test ! -e /var/lib/hadoop/dfs/name"))
	})
}

func TestLeaseIsReleasedOnFailure(t *testing.T) {
	for _, failingCall := range []string{"reservation lease create", "server add floating ip", "nothing"} {
		t.Run(failingCall, func(t *testing.T) {
			dir, cloudStateDir := t.TempDir(), t.TempDir()
			fake, err := os.ReadFile("testdata/openstack.sh")
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(filepath.Join(dir, "openstack"), fake, 0o755))
			// This stub replaces the deployment playbook run: it prints the inventory and exits with status 1.
			require.NoError(t, os.WriteFile(filepath.Join(dir, "ansible-playbook"), []byte("#!/bin/sh\nansible-inventory \"$1\" --graph\nexit 1\n"), 0o755))
			play := exec.CommandContext(t.Context(), filepath.Join(*ansibleDir, "ansible-playbook"), "chameleon.yml", "-e", "chameleon_key=mine chameleon_dir="+dir)
			output := requireFailure(t, setAnsibleEnvironment(play, dir, "CLOUD="+cloudStateDir, "REFUSE="+failingCall))
			if failingCall == "nothing" {
				require.Regexp(t, `(?s)@hadoop_workers:.*node2.*node3.*@swift_nodes:.*node4`, output)
			} else {
				require.Contains(t, output, "the lease has been released")
			}
			remaining, err := os.ReadDir(cloudStateDir)
			require.NoError(t, err)
			require.Empty(t, remaining)
			require.NoFileExists(t, filepath.Join(dir, "lease"))
		})
	}
}
