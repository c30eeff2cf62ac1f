//go:build integration

// Package test runs the heddle binary against real Hadoop. It requires root: use "make test-integration".
package test

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"

	"heddle/bench/backend/testbed"
	"heddle/internal/linux/cgroup"
	"heddle/internal/wait"
)

const (
	heddleBinary = "../bin/heddle"
	// testTimeout far exceeds the expected duration of any step, so that tests pass on a slow machine.
	testTimeout = 4 * time.Minute
)

var testbedName = cmp.Or(os.Getenv("HEDDLE_TESTBED"), "integration")

func newHeddleCommand(t testing.TB, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), heddleBinary, args...)
	command.Env = append(os.Environ(), "HEDDLE_TESTBED="+testbedName)
	return command
}

func requireSuccess(t testing.TB, command *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	command.Stderr = &stderr
	output, err := command.Output()
	require.NoError(t, err, "%v\n%s%s", command.Args, output, &stderr)
	return string(output)
}

func requireFailure(t testing.TB, command *exec.Cmd) string {
	t.Helper()
	output, err := command.CombinedOutput()
	var exit *exec.ExitError
	require.ErrorAs(t, err, &exit, "%s", output)
	return string(output)
}

func newTestbedCommand(t testing.TB, args ...string) *exec.Cmd {
	return newHeddleCommand(t, append([]string{"testbed", "exec"}, args...)...)
}

func waitUntil(t testing.TB, check func(context.Context) error) {
	t.Helper()
	require.NoError(t, wait.Until(t.Context(), testTimeout, 100*time.Millisecond, check))
}

// registerTestbedCleanup destroys the testbed now and at test cleanup, and then asserts that readMachineState is unchanged.
func registerTestbedCleanup(t testing.TB) {
	require.NoError(t, testbed.Destroy(testbedName, logrus.New()))
	before := readMachineState(t)
	t.Cleanup(func() {
		require.NoError(t, testbed.Destroy(testbedName, logrus.New()))
		require.Empty(t, listLeakedResources(t))
		require.Equal(t, before, readMachineState(t))
	})
}

func readMachineState(t testing.TB) string {
	state, err := exec.Command("sh", "-e", "-c", "ls /sys/class/net; cat /proc/net/route /etc/hosts /proc/sys/kernel/hostname; ip netns list; find /tmp -maxdepth 3 -path '/tmp/hadoop*' -printf '%p %T@\\n' || true").Output()
	require.NoError(t, err)
	return string(state)
}

func getStateDir(t testing.TB) string {
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	return filepath.Join(cache, "heddle", "testbeds", testbedName)
}

// listTestbedProcesses returns the /proc directory of each process whose HADOOP_HOME is the testbed's state directory.
func listTestbedProcesses(t testing.TB) (found []string) {
	files, err := filepath.Glob("/proc/[0-9]*/environ")
	require.NoError(t, err)
	for _, file := range files {
		if environment, _ := os.ReadFile(file); strings.Contains(string(environment), "HADOOP_HOME="+getStateDir(t)+"\x00") {
			found = append(found, filepath.Dir(file))
		}
	}
	return found
}

func listLeakedResources(t testing.TB) []string {
	found := listTestbedProcesses(t)
	for _, pattern := range []string{getStateDir(t), cgroup.Mount + "/heddle-" + testbedName, cgroup.Mount + "/*/heddle-" + testbedName} {
		matches, err := filepath.Glob(pattern)
		require.NoError(t, err)
		found = append(found, matches...)
	}
	return found
}

func getResourceManagerLogPath(t testing.TB) string {
	return filepath.Join(getStateDir(t), "logs", "resourcemanager@master-a.log")
}
