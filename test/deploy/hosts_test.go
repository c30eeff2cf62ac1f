//go:build deploy

// Package deploy runs the playbooks over SSH against local containers. It requires root: use "make test-deploy".
package deploy

import (
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/internal/wait"
)

var ansibleDir = flag.String("ansible", "", "the directory that contains ansible-playbook")

// testHosts is a set of containers in a private network namespace.
type testHosts struct {
	// dir contains the inventory. pid is a process in the network namespace.
	dir string
	pid int
}

func requireSuccess(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%v\n%s", command.Args, output)
	return string(output)
}

func requireFailure(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	output, err := command.CombinedOutput()
	require.Error(t, err, "%v\n%s", command.Args, output)
	return string(output)
}

func ensureHostImage(t *testing.T) string {
	script, err := os.ReadFile("testdata/image.sh")
	require.NoError(t, err)
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	dir := filepath.Join(cache, "heddle", fmt.Sprintf("host-image-%.4x", sha256.Sum256(script)))
	if _, err := os.Stat(dir); err != nil {
		requireSuccess(t, exec.CommandContext(t.Context(), "sh", "testdata/image.sh", dir))
	}
	return dir
}

func bootHosts(t *testing.T) testHosts {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata")))
	requireSuccess(t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", filepath.Join(dir, "key")))
	hosts := exec.Command("unshare", "--mount", "--net", "--pid", "--mount-proc", "--fork", "--kill-child", "sh", filepath.Join(dir, "hosts.sh"), ensureHostImage(t), dir, "3")
	hosts.Stdout, hosts.Stderr, hosts.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(t, hosts.Start())
	t.Cleanup(func() {
		require.NoError(t, hosts.Process.Kill())
		require.Error(t, hosts.Wait())
		groups, err := os.ReadFile(filepath.Join(dir, "groups"))
		require.NoError(t, err)
		for group := range strings.FieldsSeq(string(groups)) {
			require.NoError(t, wait.Until(context.Background(), time.Minute, 200*time.Millisecond, func(context.Context) error {
				return exec.Command("sh", "-c", `[ ! -e "$0" ] || find "$0" -depth -type d -delete`, group).Run()
			}))
		}
	})
	require.NoError(t, wait.Until(t.Context(), time.Minute, 100*time.Millisecond, func(context.Context) error {
		_, err := os.Stat(filepath.Join(dir, "booting"))
		return err
	}))
	return testHosts{dir, hosts.Process.Pid}
}

// newControlCommand returns a command for the Ansible control node, which is on the hosts' network but not in the inventory.
func (s testHosts) newControlCommand(t *testing.T, argv ...string) *exec.Cmd {
	return exec.CommandContext(t.Context(), "nsenter", append([]string{"--net", "--target", fmt.Sprint(s.pid)}, argv...)...)
}

func setAnsibleEnvironment(command *exec.Cmd, dir string, variables ...string) *exec.Cmd {
	command.Dir = "../../ansible"
	command.Env = append(append(os.Environ(), "PATH="+dir+":"+*ansibleDir+":"+os.Getenv("PATH"), "ANSIBLE_SSH_CONTROL_PATH_DIR="+dir, "LC_ALL=C.UTF-8"), variables...)
	return command
}

func (s testHosts) newPlaybookCommand(t *testing.T, args ...string) *exec.Cmd {
	return setAnsibleEnvironment(s.newControlCommand(t, append([]string{"ansible-playbook", "-i", filepath.Join(s.dir, "inventory.yml")}, args...)...), s.dir)
}

// newSSHCommand returns a command that runs line in a root login shell on host number node.
func (s testHosts) newSSHCommand(t *testing.T, node int, line string) *exec.Cmd {
	return s.newControlCommand(t, "ssh", "-i", filepath.Join(s.dir, "key"), "-o", "UserKnownHostsFile="+filepath.Join(s.dir, "known_hosts"),
		fmt.Sprint("admin@10.78.0.1", node), "sudo bash -lec '"+line+"'")
}
