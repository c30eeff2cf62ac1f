//go:build scale

package scale

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	psprocess "github.com/shirou/gopsutil/v3/process"
	"github.com/stretchr/testify/require"

	"heddle/internal/linux/process"
	"heddle/internal/wait"
)

const startTimeout, stopTimeout = 5 * time.Minute, 30 * time.Second

// daemon is a child process that is killed when its test ends.
type daemon struct {
	name, logPath string
	command       *exec.Cmd
	stats         *psprocess.Process
	exited        chan struct{}
}

// startDaemon runs argv in directory, with its output in NAME.log there.
func startDaemon(t *testing.T, directory, name string, argv ...string) *daemon {
	d := &daemon{name: name, logPath: filepath.Join(directory, name+".log"), command: exec.Command(argv[0], argv[1:]...), exited: make(chan struct{})}
	log, err := os.Create(d.logPath)
	require.NoError(t, err)
	defer log.Close()
	d.command.Dir, d.command.Stdout, d.command.Stderr = directory, log, log
	// As in the testbed, each daemon has its own session, so a terminal's interrupt reaches only the test.
	d.command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	require.NoError(t, d.command.Start())
	d.stats = &psprocess.Process{Pid: int32(d.command.Process.Pid)}
	go func() {
		_ = d.command.Wait() // ProcessState has the result.
		close(d.exited)
	}()
	t.Cleanup(d.killProcess)
	return d
}

func (d *daemon) killProcess() {
	_ = d.command.Process.Kill() // It may have exited.
	<-d.exited
}

func (d *daemon) describeExit() error {
	log, _ := os.ReadFile(d.logPath)
	return fmt.Errorf("%s ended with %s:\n%s", d.name, d.command.ProcessState, process.FormatOutputTail(log))
}

// waitUntil polls check until it returns nil, and fails the test at the timeout or if the daemon exits.
func (d *daemon) waitUntil(ctx context.Context, t *testing.T, timeout, interval time.Duration, check func(context.Context) error) {
	t.Helper()
	require.NoError(t, wait.Until(ctx, timeout, interval, func(ctx context.Context) error {
		select {
		case <-d.exited:
			return wait.MarkPermanent(d.describeExit())
		default:
			return check(ctx)
		}
	}), "waiting for %s", d.name)
}

// requireCleanExit sends SIGTERM and expects exit status 0.
func (d *daemon) requireCleanExit(t *testing.T) {
	require.NoError(t, d.command.Process.Signal(syscall.SIGTERM))
	select {
	case <-d.exited:
		require.True(t, d.command.ProcessState.Success(), d.describeExit())
	case <-time.After(stopTimeout):
		t.Fatalf("%s is still running %s after SIGTERM", d.name, stopTimeout)
	}
}

// sumCPUSeconds returns the CPU time that the daemons have used so far.
func sumCPUSeconds(t *testing.T, daemons ...*daemon) (seconds float64) {
	for _, d := range daemons {
		times, err := d.stats.Times()
		require.NoError(t, err, "reading the CPU time of %s", d.name)
		seconds += times.User + times.System
	}
	return seconds
}
