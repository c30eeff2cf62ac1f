package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/job"
	"heddle/internal/linux/process"
	"heddle/internal/wait"
)

const (
	// supervisorScript outlives the coordinator, holds the lock on file descriptor 3, and writes the driver's exit status.
	// The pid file is synced before the driver starts. The command is passed only as arguments, so the shell never parses it.
	supervisorScript = `echo $$ >"$0/pid" && sync "$0/pid" "$0" "$0/.." "$0/../.." || exit; "$@" 3>&-; echo $? >"$0/status"`

	driverPollInterval = 100 * time.Millisecond
	tailBytes          = 64 << 10
)

func (r driverRunner) getStepPath(name string) string {
	return filepath.Join(r.Dir, fmt.Sprint("step-", r.CompletedStepCount), name)
}

// startOnce starts the driver of step unless it was started before, because a driver may not be idempotent.
func (r driverRunner) startOnce(step job.Step) error {
	if err := errors.Join(r.SaveProgress(func(*job.Job) {}), os.MkdirAll(r.getStepPath(""), 0o700), os.MkdirAll(r.getFilesDir(), 0o700)); err != nil {
		return err
	}
	lock, err := process.TryLock(r.getStepPath("lock"), os.O_CREATE)
	if errors.Is(err, process.ErrLocked) {
		return nil
	}
	if err != nil {
		return err
	}
	defer lock.Close()
	if _, err := os.Stat(r.getStepPath("pid")); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	argv, env, err := r.prepareCommand(step)
	if err != nil {
		return err
	}
	if _, err := exec.LookPath(argv[0]); err != nil {
		return mapreduce.PermanentErrorf("cannot execute %s on the coordinator: %w: correct the cluster's jobs settings", argv[0], errors.Unwrap(err))
	}
	command := exec.Command("/bin/sh", append([]string{"-c", supervisorScript, r.getStepPath("")}, argv...)...)
	command.Dir, command.Env, command.ExtraFiles = r.getFilesDir(), append(os.Environ(), env...), []*os.File{lock}
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	for name, stream := range map[string]*io.Writer{StdoutFile: &command.Stdout, StderrFile: &command.Stderr} {
		file, err := os.OpenFile(filepath.Join(r.Dir, name), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
		if err != nil {
			return err
		}
		defer file.Close()
		*stream = file
	}
	if err := command.Start(); err != nil {
		return mapreduce.PermanentErrorf("starting %s: %w", argv[0], err)
	}
	go command.Wait() //nolint:errcheck // Only reaps the child process.
	return nil
}

func (r driverRunner) isRunning() (bool, error) {
	lock, err := process.TryLock(r.getStepPath("lock"), 0)
	switch {
	case err == nil:
		return false, lock.Close()
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case errors.Is(err, process.ErrLocked):
		return true, nil
	}
	return false, err
}

// waitForExit blocks until the driver exits. On failure, the error includes the tail of its stderr.
func (r driverRunner) waitForExit(ctx context.Context) (err error) {
	for running := true; running; {
		if running, err = r.isRunning(); running {
			err = wait.Sleep(ctx, driverPollInterval)
		}
		if err != nil {
			return err
		}
	}
	text, err := os.ReadFile(r.getStepPath("status"))
	switch status := strings.TrimSpace(string(text)); {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case status == "0":
		return nil
	case status == "":
		return mapreduce.PermanentErrorf("driver terminated without an exit status (e.g. after a host reboot) and is not restarted: check its output and resubmit the job\n%s", r.readStderrTail())
	default:
		return mapreduce.PermanentErrorf("driver exited with status %s:\n%s", status, r.readStderrTail())
	}
}

func (r driverRunner) readStderrTail() string {
	file, err := os.Open(filepath.Join(r.Dir, StderrFile))
	if err != nil {
		return err.Error()
	}
	defer file.Close()
	_, _ = file.Seek(-tailBytes, io.SeekEnd) // A shorter file is read from its start.
	text, err := io.ReadAll(file)
	if err != nil {
		return err.Error()
	}
	return process.FormatOutputTail(text)
}

func (r driverRunner) killProcessGroup(ctx context.Context) error {
	return wait.Until(ctx, killTimeout, driverPollInterval, func(context.Context) error {
		// Without the lock, the stored process ID may have been reused.
		if running, err := r.isRunning(); !running {
			return err
		}
		pid, err := process.ReadPID(r.getStepPath("pid"))
		if err == nil {
			err = syscall.Kill(-pid, syscall.SIGKILL)
		}
		return errors.Join(fmt.Errorf("the driver in %s is still running", r.getStepPath("")), err)
	})
}
