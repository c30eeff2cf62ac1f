// Package testbed runs real Hadoop clusters and Swift on one machine. A VM or a storage node is a network
// namespace and a cgroup, and a host is a bridge with a rate-limited uplink. All processes run in private namespaces.
package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"heddle/bench/backend"
	"heddle/bench/experiment"
	"heddle/internal/config"
	"heddle/internal/linux/cgroup"
	"heddle/internal/linux/process"
	"heddle/internal/wait"
)

const layoutFile = "layout.yaml"

// Hadoop interpolates paths into shell scripts and classpaths without quoting them.
var (
	safePathPattern    = regexp.MustCompile(`^[A-Za-z0-9/._-]+$`)
	testbedNamePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,39}(\.[2-9])?$`)
)

var errNotRunning = errors.New(`the testbed is not up (no running init process): start it with "heddle testbed up"`)

// Testbed is a handle on a running testbed.
type Testbed struct {
	backend.Environment
	Layout experiment.Layout

	name, cacheDir, dir string
	java                javaRuntime
	python              pythonRuntime
	// allowedCPUs is set only with Layout.StorageYARN. Its last StorageCores entries are reserved for the storage nodes.
	allowedCPUs []int
	sandbox     *sandbox
	// scheduling is the configuration with which this handle last started the ResourceManagers.
	scheduling *experiment.Scheduling
	// overcommittedVCores is the Setup.VCores that this handle last applied, or 0.
	overcommittedVCores int
	// restartFuncs maps a process name to the function that restarts it.
	restartFuncs sync.Map
	log          logrus.FieldLogger
}

func newTestbed(name string, log logrus.FieldLogger) (*Testbed, error) {
	if !testbedNamePattern.MatchString(name) {
		return nil, fmt.Errorf("testbed name %q must contain only lower-case letters, digits and dashes", name)
	}
	if os.Geteuid() != 0 {
		return nil, fmt.Errorf("the testbed requires root to create namespaces and cgroups, but the effective UID is %d: run this with sudo", os.Geteuid())
	}
	cache, err := getCacheDir()
	if err != nil {
		return nil, err
	}
	if !safePathPattern.MatchString(cache) {
		return nil, fmt.Errorf("cache directory %q contains characters that Hadoop does not support: set XDG_CACHE_HOME to a path matching [A-Za-z0-9/._-]+", cache)
	}
	return &Testbed{name: name, cacheDir: cache, dir: filepath.Join(cache, "testbeds", name), log: log}, nil
}

func (t *Testbed) joinPath(parts ...string) string {
	return filepath.Join(append([]string{t.dir}, parts...)...)
}

func (t *Testbed) getCgroupPath(vm string) string { return filepath.Join("heddle-"+t.name, vm) }

// GetCgroup returns the cgroup of a VM or a Swift node.
func (t *Testbed) GetCgroup(vm string) cgroup.Group {
	group := cgroup.NewGroup(cgroup.Mount, t.getCgroupPath(vm))
	if t.Layout.DiskReadRate > 0 {
		return group.WithIOController()
	}
	return group
}

// Start starts a testbed without resource limits, for loading data; ApplySetup sets the limits. The testbed terminates with
// this process unless Detach is called. binary is the path of the heddle executable to install on the nodes.
func Start(ctx context.Context, name string, layout experiment.Layout, binary string, log logrus.FieldLogger) (*Testbed, error) {
	t, err := newTestbed(name, log)
	if err != nil {
		return nil, err
	}
	t.Layout = layout
	if err := t.fetchDependencies(ctx); err != nil {
		return nil, err
	}
	t.initEnvironment()
	lock, err := lockStateDir(t.dir)
	if errors.Is(err, process.ErrLocked) {
		return nil, fmt.Errorf(`testbed %q is already up: stop it with "heddle testbed down", or set HEDDLE_TESTBED to another name`, name)
	}
	if err != nil {
		return nil, err
	}
	if t.sandbox, err = startSandbox(t.dir, lock); err == nil {
		err = t.provisionNodes(ctx, binary)
	}
	if err != nil {
		return nil, errors.Join(err, t.Destroy())
	}
	return t, nil
}

// fetchDependencies locates the runtimes that t.Layout requires, and downloads the packages that are not cached.
func (t *Testbed) fetchDependencies(ctx context.Context) (err error) {
	if t.Layout.HasHadoop() {
		if t.java, err = findJava(ctx, t.cacheDir); err == nil {
			err = t.java.fetchHadoopJars(ctx, t.log)
		}
	}
	if err == nil && t.Layout.StorageNodeCount > 0 {
		err = t.fetchSwift(ctx)
	}
	if err == nil && t.Layout.StorageYARN {
		err = errors.Join(t.loadAllowedCPUs(), fetchJars(ctx, "s3a", s3aPom, t.java.withS3A().extraJarDir, t.log))
	}
	return err
}

func (t *Testbed) provisionNodes(ctx context.Context, binary string) error {
	steps := []func(context.Context) error{
		t.removeCgroups, t.createCgroups,
		func(context.Context) error { return t.installFiles(binary) },
		t.buildNetwork,
	}
	if t.Layout.HasHadoop() {
		t.log.Infof("building %d hosts of %d VMs", t.Layout.HostCount, t.Layout.VMsPerHost)
		steps = append(steps, t.startHadoop, func(ctx context.Context) error { return t.ensureClassArchive(ctx, t.Layout.ClusterNames()[0], "") })
	}
	if t.Layout.Spark {
		steps = append(steps, t.installSpark)
	}
	if t.Layout.StorageNodeCount > 0 {
		steps = append(steps, t.startSwift)
	}
	if t.Layout.StorageYARN {
		steps = append(steps, t.startStorageYARN)
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (t *Testbed) createCgroups(context.Context) error {
	for _, name := range append([]string{""}, t.listCgroups()...) {
		if err := t.GetCgroup(name).CreateDirectories(); err != nil {
			return fmt.Errorf("creating cgroups: %w: %s must be writable and have the cpu controller enabled", err, cgroup.Mount)
		}
	}
	return nil
}

// removeCgroups retries, because a cgroup is busy until its last process has been reaped.
func (t *Testbed) removeCgroups(ctx context.Context) error {
	return wait.Until(ctx, 30*time.Second, 100*time.Millisecond, func(context.Context) error { return t.GetCgroup("").WithIOController().RemoveDirectories() })
}

// Open returns a handle on the running testbed called name.
func Open(ctx context.Context, name string, log logrus.FieldLogger) (*Testbed, error) {
	t, err := newTestbed(name, log)
	if err != nil {
		return nil, err
	}
	if t.sandbox, err = findSandbox(t.dir); err != nil {
		return nil, err
	}
	if err = config.ReadYAML(t.joinPath(layoutFile), &t.Layout); err == nil && t.Layout.HasHadoop() {
		t.java, err = findJava(ctx, t.cacheDir)
	}
	if err == nil && t.Layout.StorageYARN {
		err = t.loadAllowedCPUs()
	}
	if err == nil {
		t.initEnvironment()
	}
	return t, err
}

// Detach keeps the testbed running after this process exits, by passing keepAlivePipe to a process inside the sandbox.
func (t *Testbed) Detach(ctx context.Context) error {
	keepAliveProcess := t.sandbox.buildCommand(ctx, controlNode, "setsid", "--fork", "env", "--chdir=/", "sleep", "infinity")
	keepAliveProcess.ExtraFiles = []*os.File{t.sandbox.keepAlivePipe}
	return keepAliveProcess.Run()
}

// Destroy stops the named testbed and its derived testbeds (name.2 and so on), and removes their resources, even after a crash.
func Destroy(name string, log logrus.FieldLogger) error {
	names := []string{name}
	if filepath.Ext(name) == "" {
		names = deriveNames(name, MaxConcurrency)
	}
	var testbeds []*Testbed
	for _, name := range names {
		t, err := newTestbed(name, log)
		if err != nil {
			return err
		}
		testbeds = append(testbeds, t)
	}
	return DestroyConcurrently(testbeds)
}

// Destroy stops the testbed and removes its cgroups and files. It takes no context, because it must complete after SIGINT.
func (t *Testbed) Destroy() error {
	ctx := context.Background()
	if t.sandbox != nil && t.sandbox.keepAlivePipe != nil {
		_ = t.sandbox.keepAlivePipe.Close() // The pipe has no buffered data to lose.
	}
	if err := killSandbox(ctx, t.dir); err != nil {
		return err
	}
	if err := t.removeCgroups(ctx); err != nil {
		return err
	}
	// Retry: a terminating process can create a file during RemoveAll.
	return wait.Until(ctx, time.Minute, 200*time.Millisecond, func(context.Context) error { return os.RemoveAll(t.dir) })
}
