package testbed

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"heddle/bench/experiment"
	"heddle/internal/model"
	"heddle/internal/wait"
)

// agentRestoreDelay is the time within which a newly started agent resets its NodeManagers to base size.
const agentRestoreDelay = 2 * time.Second

// Unthrottle stops Heddle and removes the CPU and link limits until the next ApplySetup, for loading input and reading output.
func (t *Testbed) Unthrottle(ctx context.Context) error {
	err := t.StopCoordinator(ctx, syscall.SIGTERM)
	for _, host := range append(t.Layout.HostNames(), t.Layout.StorageNodes()...) {
		err = errors.Join(err, t.StopDaemon(ctx, "agent", host, syscall.SIGTERM))
	}
	for _, vm := range t.Layout.VMs() {
		err = errors.Join(err, t.GetCgroup(vm.Name).RemoveCPULimit())
	}
	return errors.Join(err, t.unshapeLinks(ctx))
}

// applyLimits limits each VM to its base vCPUs, uplinks to Layout.LinkRate and disks to Layout.DiskReadRate.
func (t *Testbed) applyLimits(ctx context.Context) error {
	err := t.shapeLinks(ctx)
	for _, vm := range t.Layout.VMs() {
		if t.Layout.DiskReadRate > 0 {
			err = errors.Join(err, t.GetCgroup(vm.Name).SetReadLimit(t.dir, int64(t.Layout.DiskReadRate)))
		}
		err = errors.Join(err, t.GetCgroup(vm.Name).SetCPULimit(float64(t.Layout.VCPUs)*t.Layout.VCPUShare))
	}
	return err
}

// overcommitVCores makes every NodeManager advertise vcores. It retries if a starting agent resets one.
func (t *Testbed) overcommitVCores(ctx context.Context, vcores int) error {
	t.overcommittedVCores = vcores
	return t.waitUntil(ctx, "the NodeManagers' vcores", func(ctx context.Context) error {
		return errors.Join(t.setVCores(ctx, vcores), wait.Sleep(ctx, agentRestoreDelay), t.checkVCores(ctx))
	})
}

// resetVCores reverts overcommitVCores, because a NodeManager's size persists across a ResourceManager restart.
func (t *Testbed) resetVCores(ctx context.Context) error {
	if t.overcommittedVCores == 0 {
		return nil
	}
	t.overcommittedVCores = 0
	return t.setVCores(ctx, t.Layout.VCPUs)
}

func (t *Testbed) setVCores(ctx context.Context, vcores int) (err error) {
	for _, name := range t.Layout.ClusterNames() {
		sizes := map[string]model.Resources{}
		for _, vm := range t.Layout.ListClusterVMs(name) {
			sizes[vm.Name] = model.Resources{MemoryMB: experiment.NodeMemoryMB, VCores: vcores}
		}
		err = errors.Join(err, t.NewYARNClient(name).RestoreNodeSizes(ctx, sizes))
	}
	return err
}

// checkVCores returns an error if a NodeManager does not advertise t.overcommittedVCores.
func (t *Testbed) checkVCores(ctx context.Context) error {
	if t.overcommittedVCores == 0 {
		return nil
	}
	for _, name := range t.Layout.ClusterNames() {
		nodes, err := t.NewYARNClient(name).ListRunningNodes(ctx)
		if err != nil {
			return err
		}
		for host, node := range nodes {
			if node.Size.VCores != t.overcommittedVCores {
				return fmt.Errorf("node %s advertises %d vcores, expected %d", host, node.Size.VCores, t.overcommittedVCores)
			}
		}
	}
	return nil
}

// evictCachedBlocks drops HDFS blocks from the page cache if Layout.DiskReadRate is set, because cached reads bypass that limit.
func (t *Testbed) evictCachedBlocks() error {
	if t.Layout.DiskReadRate == 0 {
		return nil
	}
	return filepath.WalkDir(t.joinPath("nodes"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(entry.Name(), "blk_") && filepath.Ext(path) != ".meta" {
			err = evictFromPageCache(path)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // A daemon deleted the file concurrently.
		}
		return err
	})
}

func evictFromPageCache(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED))
}
