//go:build integration && faults

package test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/internal/config"
)

// faultInjector injects faults into a testbed with HA standbys and Swift. random selects the faults, targets and durations.
type faultInjector struct {
	testCluster
	t      *testing.T
	random *rand.Rand
	// activeIndex maps each HA role to the index of its active node.
	activeIndex map[string]int
}

// faultFunc injects a fault. clearFault reverts it and, for a killed daemon, blocks until its port accepts connections.
type faultFunc func(v *faultInjector) (clearFault func())

var faults = map[string]faultFunc{
	"kill the coordinator":   func(v *faultInjector) func() { return v.killDaemon("coordinator", "control", 7470) },
	"kill an agent":          func(v *faultInjector) func() { return v.killDaemon("agent", v.pickHost(), 7471) },
	"kill a NodeManager":     func(v *faultInjector) func() { return v.killDaemon("nodemanager", v.pickVM(), 8042) },
	"kill a DataNode":        func(v *faultInjector) func() { return v.killDaemon("datanode", v.pickVM(), 9864) },
	"kill the Swift proxy":   func(v *faultInjector) func() { return v.killDaemon("swift-proxy", v.pickRandom("proxy", "s1"), 8080) },
	"kill a ResourceManager": func(v *faultInjector) func() { return v.killActiveDaemon("resourcemanager", 0, 8033) },
	"fail over YARN":         func(v *faultInjector) func() { return v.killActiveDaemon("resourcemanager", 1, 8033) },
	"fail over HDFS":         func(v *faultInjector) func() { return v.killActiveDaemon("namenode", 1, 8020) },
	"disconnect a host": func(v *faultInjector) func() {
		return v.runReversibleCommand("ip link set "+v.pickHost()+" %s", "down", "up")
	},
	"route statsd packets to a blackhole": func(v *faultInjector) func() {
		return v.runReversibleCommand("ip -n proxy rule %s ipproto udp dport 8125 blackhole", "add", "del")
	},
	"pause a process": func(v *faultInjector) func() {
		name := v.pickRandom("coordinator@control", "agent@"+v.pickHost(), "nodemanager@"+v.pickVM(), "resourcemanager@"+v.getActiveNode("resourcemanager"), "namenode@"+v.getActiveNode("namenode"))
		return v.runReversibleCommand("kill -%s $(cat "+filepath.Join(getStateDir(v.t), "pids", name)+")", "STOP", "CONT")
	},
	"fill the state disk": func(v *faultInjector) func() {
		clearFault := v.runReversibleCommand("cd "+v.CoordinatorDir()+" && mountpoint -q . && { %s; }", "! head -c 1G /dev/zero >filler", "rm filler")
		// The database may still have free pages, but an upload fails with ENOSPC.
		upload := newTestbedCommand(v.t, "heddle", "submit", "streaming", "--file", "/etc/hosts", "--mapper", "cat", "--input", "/in", "--output", "/out/refused")
		require.Contains(v.t, requireFailure(v.t, upload), "no space left")
		return clearFault
	},
	// Swift stores its tokens only in memcached.
	"expire Swift's tokens": func(v *faultInjector) func() {
		v.killDaemon("memcached", "proxy", 11211)()
		return func() {}
	},
	"start a second coordinator": func(v *faultInjector) func() {
		require.Contains(v.t, requireFailure(v.t, newTestbedCommand(v.t, "heddle", "coordinator")), "stop the daemon that is already there")
		secondDeployment, file := v.loadDeployment(v.t), filepath.Join(v.t.TempDir(), "moved.yaml")
		secondDeployment.Coordinator, secondDeployment.StateDir, secondDeployment.Offload = "master-a:7470", v.t.TempDir(), nil
		require.NoError(v.t, config.WriteYAML(file, secondDeployment))
		require.Contains(v.t, requireFailure(v.t, newTestbedCommand(v.t, "--node", "master-a", "timeout", "60", "heddle", "coordinator", "--config", file)), "coordinator address is control:7470")
		return func() {}
	},
}

func (v *faultInjector) pickRandom(names ...string) string {
	return names[v.random.IntN(len(names))]
}

func (v *faultInjector) pickHost() string { return v.pickRandom(v.Layout.HostNames()...) }

func (v *faultInjector) pickVM() string {
	return v.Layout.VMs()[v.random.IntN(len(v.Layout.VMs()))].Name
}

func (v *faultInjector) getActiveNode(role string) string {
	return v.ListMasterNodes("a")[v.activeIndex[role]]
}

func (v *faultInjector) runReversibleCommand(format, injectArg, revertArg string) func() {
	runWithArg := func(arg string) {
		v.t.Logf("  "+format, arg)
		requireSuccess(v.t, newTestbedCommand(v.t, "sh", "-c", fmt.Sprintf(format, arg)))
	}
	runWithArg(injectArg)
	return func() { runWithArg(revertArg) }
}

func (v *faultInjector) killDaemon(role, node string, port int) func() {
	v.t.Logf("  kill -9 %s@%s", role, node)
	require.NoError(v.t, v.StopDaemon(v.t.Context(), role, node, syscall.SIGKILL))
	return func() {
		require.NoError(v.t, v.RestartDaemon(v.t.Context(), role, node))
		waitUntil(v.t, func(ctx context.Context) error {
			conn, err := v.Dial(ctx, "tcp", fmt.Sprint(node, ":", port))
			if err != nil {
				return err
			}
			return conn.Close()
		})
	}
}

// killActiveDaemon kills the active daemon of role. With indexOffset 0 it is restarted and reactivated; with 1 its standby becomes active.
func (v *faultInjector) killActiveDaemon(role string, indexOffset, port int) func() {
	restartDaemon := v.killDaemon(role, v.getActiveNode(role), port)
	v.activeIndex[role] = (v.activeIndex[role] + indexOffset) % 2
	transitionToActive := func() { require.NoError(v.t, v.TransitionToActive(v.t.Context(), role, v.getActiveNode(role), "a")) }
	if indexOffset == 1 {
		transitionToActive()
		return restartDaemon
	}
	return func() {
		restartDaemon()
		transitionToActive()
	}
}
