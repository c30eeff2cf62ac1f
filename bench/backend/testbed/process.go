package testbed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"heddle/internal/config"
	"heddle/internal/linux/process"
	"heddle/internal/wait"
)

const stopTimeout = 30 * time.Second

// BuildCommand returns a command that runs argv on node, or on the control node if node is empty. On a VM it joins that VM's cgroup.
// Its PATH includes the Hadoop commands, configured for cluster.
func (t *Testbed) BuildCommand(ctx context.Context, node, cluster string, argv ...string) (*exec.Cmd, error) {
	node = cmp.Or(node, controlNode)
	if _, ok := t.assignAddresses()[node]; !ok {
		return nil, fmt.Errorf(`the testbed has no node %q: "heddle testbed status" lists them`, node)
	}
	if !slices.Contains(t.Layout.YARNClusters(), cluster) {
		return nil, fmt.Errorf("the testbed has no cluster %q: valid clusters are %s", cluster, strings.Join(t.Layout.YARNClusters(), ", "))
	}
	dir, err := os.Getwd()
	return t.buildNodeCommand(ctx, node, cluster, append([]string{"env", "--chdir=" + dir, "--"}, argv...)...), err
}

// buildCgroupJoinScript returns the commands that move a shell into node's cgroup.
func (t *Testbed) buildCgroupJoinScript(node, cluster string) *shellScript {
	join, group := new(shellScript), node
	if cluster == config.StorageCluster {
		group = t.getBatchCgroup(node)
	}
	if slices.Contains(t.listCgroups(), group) {
		for _, file := range t.GetCgroup(group).ListProcsFiles() {
			join.addLine("echo 0 >%s", file)
		}
	}
	return join
}

func (t *Testbed) buildNodeCommand(ctx context.Context, node, cluster string, argv ...string) *exec.Cmd {
	join := t.buildCgroupJoinScript(node, cluster)
	if len(t.allowedCPUs) > 0 {
		argv = append([]string{"taskset", "--cpu-list", t.formatCPUList(node)}, argv...)
	}
	join.addLine(`exec "$@"`)
	command := t.sandbox.buildCommand(ctx, node, append([]string{"sh", "-e", "-c", join.String(), "testbed"}, argv...)...)
	command.Env = []string{
		"PATH=" + t.joinPath("bin") + ":" + os.Getenv("PATH"), "HOME=" + t.joinPath("tmp"), "LANG=C.UTF-8", "TERM=" + os.Getenv("TERM"),
		"JAVA_HOME=" + t.java.home, "HADOOP_HOME=" + t.dir, "HADOOP_CONF_DIR=" + t.joinPath("conf", cluster),
		"HEDDLE_CLUSTER=" + cluster, "HEDDLE_CONFIG=" + t.DeploymentFile(), "HEDDLE_JARS=" + t.java.jarDir,
		"HEDDLE_JAVA_OPTS=" + t.buildJVMOptions(node, cluster, "client-%p"),
	}
	if t.Layout.StorageNodeCount > 0 {
		credentials := t.getSwiftCredentials()
		command.Env = append(command.Env, "ST_AUTH="+string(credentials.AuthURL), "ST_USER="+credentials.User, "ST_KEY="+string(credentials.Key))
	}
	if t.Layout.StorageYARN {
		command.Env = append(command.Env, "HADOOP_CLASSPATH="+t.java.withS3A().extraJarDir+"/*")
	}
	return command
}

func (t *Testbed) buildJVMOptions(node, cluster, process string) string {
	return fmt.Sprintf("%s%s -Xmx512m -Dnode=%s -Djava.io.tmpdir=%s -Dlog4j.configuration=file:%s",
		preferIPv4Option, t.java.buildClassListOption(t.joinPath("tmp", process)), node, t.joinPath("tmp"), t.joinPath("conf", cluster, "log4j.properties"))
}

// formatProcessName returns role@node, which is also the base name of the log and pid files.
func formatProcessName(role, node string) string { return role + "@" + node }

// startDaemon runs argv on node in the background, in a new session.
func (t *Testbed) startDaemon(ctx context.Context, role, node, cluster string, argv ...string) error {
	name := formatProcessName(role, node)
	t.restartFuncs.Store(name, func(ctx context.Context) error { return t.startDaemon(ctx, role, node, cluster, argv...) })
	log, err := os.OpenFile(t.joinPath("logs", name+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	background := []string{"setsid", "sh", "-c", `"$@" & echo $! >"$0"`, t.joinPath("pids", name)}
	command := t.buildNodeCommand(ctx, node, cluster, append(background, argv...)...)
	command.Stdout, command.Stderr = log, log
	if err := command.Run(); err != nil {
		return t.newDaemonError(name, "failed to start: "+err.Error())
	}
	return nil
}

func (t *Testbed) newDaemonError(name, description string) error {
	log, _ := os.ReadFile(t.joinPath("logs", name+".log")) // The log tail is optional.
	return fmt.Errorf("%s %s. Fix the setting or resource named in the log tail:\n%s", name, description, process.FormatOutputTail(log))
}

// isRunning reports whether pid exists in the sandbox's PID namespace.
func (t *Testbed) isRunning(pid int) bool {
	_, err := os.Stat(t.sandbox.resolvePath("/proc/" + strconv.Itoa(pid)))
	return err == nil
}

// StopDaemon sends signal to a daemon, if it is running, and waits for it to exit.
func (t *Testbed) StopDaemon(ctx context.Context, role, node string, signal syscall.Signal) error {
	name := formatProcessName(role, node)
	pid, err := process.ReadPID(t.joinPath("pids", name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// Remove the pid file first, so that the health check does not report a crash.
	if err = errors.Join(err, os.Remove(t.joinPath("pids", name))); err != nil {
		return err
	}
	var kill shellScript
	kill.addLine("kill -%d %d", signal, pid)
	if err := t.runScript(ctx, &kill, "stopping "+name); err != nil && t.isRunning(pid) {
		return err
	}
	return wait.Until(ctx, stopTimeout, 50*time.Millisecond, func(context.Context) error {
		if t.isRunning(pid) {
			return t.newDaemonError(name, "did not exit within "+stopTimeout.String())
		}
		return nil
	})
}

// RestartDaemon starts a stopped daemon with the arguments that this handle last used. It does not wait for readiness.
func (t *Testbed) RestartDaemon(ctx context.Context, role, node string) error {
	startDaemon, known := t.restartFuncs.Load(formatProcessName(role, node))
	if !known {
		return fmt.Errorf("%s was never started", formatProcessName(role, node))
	}
	return startDaemon.(func(context.Context) error)(ctx)
}

// Process is a daemon that the testbed started and has not stopped.
type Process struct {
	Role    string `json:"role"`
	Node    string `json:"node"`
	Running bool   `json:"running"`
	Log     string `json:"log"`
}

// ListProcesses returns the daemons that have a pid file.
func (t *Testbed) ListProcesses() ([]Process, error) {
	entries, err := os.ReadDir(t.joinPath("pids"))
	var processes []Process
	for _, entry := range entries {
		role, node, _ := strings.Cut(entry.Name(), "@")
		// The pid file is empty or missing while a daemon is starting or stopping.
		if info, err := entry.Info(); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
			continue
		}
		if pid, readErr := process.ReadPID(t.joinPath("pids", entry.Name())); readErr == nil {
			processes = append(processes, Process{role, node, t.isRunning(pid), t.joinPath("logs", entry.Name()+".log")})
		} else if !errors.Is(readErr, fs.ErrNotExist) {
			err = errors.Join(err, readErr)
		}
	}
	return processes, err
}

// CheckHealth returns an error, with the log tail, if a daemon has exited unexpectedly.
func (t *Testbed) CheckHealth() error {
	processes, err := t.ListProcesses()
	for _, p := range processes {
		if !p.Running {
			return t.newDaemonError(formatProcessName(p.Role, p.Node), "has stopped")
		}
	}
	return err
}

// waitUntil polls until checkReady returns nil or the timeout expires. It fails immediately if a daemon exits.
func (t *Testbed) waitUntil(ctx context.Context, description string, checkReady func(context.Context) error) error {
	const timeout, logInterval = 5 * time.Minute, 10 * time.Second
	lastLogTime := time.Now()
	err := wait.Until(ctx, timeout, 300*time.Millisecond, func(ctx context.Context) error {
		if err := t.CheckHealth(); err != nil {
			return wait.MarkPermanent(err)
		}
		if time.Since(lastLogTime) > logInterval {
			t.log.Info("still waiting for " + description)
			lastLogTime = time.Now()
		}
		return checkReady(ctx)
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", description, err)
	}
	return nil
}
