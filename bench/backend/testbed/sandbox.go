package testbed

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"heddle/internal/linux/process"
	"heddle/internal/wait"
)

const (
	lockFile = "lock"
	pidFile  = "init.pid"
)

// sandbox is a set of PID, mount, network and UTS namespaces. When its init process exits, the kernel
// kills the other processes and deletes the network, so no process leaks.
type sandbox struct {
	pid int
	// keepAlivePipe is the write end of the init process's stdin. That process exits when the last writer closes it.
	keepAlivePipe *os.File
}

// lockStateDir locks dir and deletes any files left by a killed run.
func lockStateDir(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := process.TryLock(filepath.Join(dir, lockFile), os.O_CREATE)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() != lockFile {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// startSandbox passes lock to the init process: the pid file is valid while the lock is held.
func startSandbox(dir string, lock *os.File) (*sandbox, error) {
	defer lock.Close()
	reader, keepAlivePipe, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	// With SIGCHLD ignored, the kernel reaps the orphans that the init process inherits.
	initProcess := exec.Command("env", "--ignore-signal=CHLD", "cat")
	initProcess.Stdin, initProcess.ExtraFiles, initProcess.Dir = reader, []*os.File{lock}, "/"
	initProcess.SysProcAttr = &syscall.SysProcAttr{
		Setsid:     true,
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS,
		// Unshareflags, unlike Cloneflags, also disables mount propagation to the parent namespace.
		Unshareflags: syscall.CLONE_NEWNS,
	}
	if err := initProcess.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("creating namespaces: %w: the testbed needs CAP_SYS_ADMIN and CAP_NET_ADMIN: in a container, use --privileged", err), keepAlivePipe.Close())
	}
	go initProcess.Wait() //nolint:errcheck // Only reaps the child process.
	s := &sandbox{pid: initProcess.Process.Pid, keepAlivePipe: keepAlivePipe}
	return s, os.WriteFile(filepath.Join(dir, pidFile), []byte(strconv.Itoa(s.pid)), 0o600)
}

func findSandbox(dir string) (*sandbox, error) {
	lock, err := process.TryLock(filepath.Join(dir, lockFile), 0)
	switch {
	case err == nil:
		return nil, errors.Join(errNotRunning, lock.Close())
	case errors.Is(err, fs.ErrNotExist):
		return nil, errNotRunning
	case !errors.Is(err, process.ErrLocked):
		return nil, err
	}
	pid, err := process.ReadPID(filepath.Join(dir, pidFile))
	return &sandbox{pid: pid}, err
}

func killSandbox(ctx context.Context, dir string) error {
	return wait.Until(ctx, 30*time.Second, 50*time.Millisecond, func(context.Context) error {
		s, err := findSandbox(dir)
		if errors.Is(err, errNotRunning) {
			return nil
		}
		if err != nil {
			return err
		}
		return errors.Join(fmt.Errorf("testbed init process %d is still running", s.pid), syscall.Kill(s.pid, syscall.SIGKILL))
	})
}

// resolvePath maps path in the sandbox's mount namespace to a path that this process can open.
func (s *sandbox) resolvePath(path string) string { return fmt.Sprintf("/proc/%d/root%s", s.pid, path) }

func (s *sandbox) getNamespacePath(kind, node string) string {
	if node == controlNode {
		return fmt.Sprintf("/proc/%d/ns/%s", s.pid, kind)
	}
	return s.resolvePath("/run/" + kind + "ns/" + node)
}

// buildCommand returns a command that runs argv on node. It uses nsenter because "ip netns exec" would hide the cgroup mounts.
func (s *sandbox) buildCommand(ctx context.Context, node string, argv ...string) *exec.Cmd {
	nsenterArgs := []string{
		"--target", strconv.Itoa(s.pid), "--mount", "--pid",
		"--net=" + s.getNamespacePath("net", node), "--uts=" + s.getNamespacePath("uts", node), "--",
	}
	command := exec.CommandContext(ctx, "nsenter", append(nsenterArgs, argv...)...)
	command.WaitDelay = time.Second
	return command
}

// runCommand runs command. On failure, the error includes operation and the tail of the output.
func runCommand(command *exec.Cmd, operation string) error {
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", operation, err, process.FormatOutputTail(output))
	}
	return nil
}
