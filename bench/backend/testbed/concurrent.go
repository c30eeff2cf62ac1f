package testbed

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"

	"heddle/bench/experiment"
	"heddle/internal/config"
)

// MaxConcurrency is the largest number of testbeds that one run uses.
const MaxConcurrency = 3

// Typical resident memory of the testbed's JVMs.
const (
	masterMemory    config.Bytes = 250 << 20
	workerMemory    config.Bytes = 170 << 20
	containerMemory config.Bytes = 200 << 20
)

// EstimateMemory returns the memory usage of layout l at full load: per vCPU, one container plus a client or an extra container.
func EstimateMemory(l experiment.Layout) config.Bytes {
	perVM := 2*workerMemory + config.Bytes(l.VCPUs)*containerMemory*3/2
	return config.Bytes(l.HostCount*l.VMsPerHost)*perVM + config.Bytes(3*l.ClusterCount)*masterMemory
}

// deriveNames returns name, name.2 and so on.
func deriveNames(name string, count int) []string {
	names := []string{name}
	for number := 2; number <= count; number++ {
		names = append(names, fmt.Sprintf("%s.%d", name, number))
	}
	return names
}

// StartConcurrently starts count identical testbeds. If one fails, it destroys the others.
func StartConcurrently(ctx context.Context, name string, count int, layout experiment.Layout, binary string, log logrus.FieldLogger) ([]*Testbed, error) {
	if count > 1 {
		if err := warmCache(ctx, name, layout, binary, log); err != nil {
			return nil, err
		}
	}
	testbeds := make([]*Testbed, count)
	group, ctx := errgroup.WithContext(ctx)
	for i, name := range deriveNames(name, count) {
		group.Go(func() (err error) {
			testbeds[i], err = Start(ctx, name, layout, binary, log)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, errors.Join(err, DestroyConcurrently(slices.DeleteFunc(testbeds, func(t *Testbed) bool { return t == nil })))
	}
	return testbeds, nil
}

// warmCache downloads the jars and builds the class archives, to avoid a race between concurrent testbeds.
// The testbed that builds the archives is destroyed, because its daemons were started without them.
func warmCache(ctx context.Context, name string, layout experiment.Layout, binary string, log logrus.FieldLogger) error {
	t, err := newTestbed(name, log)
	if err != nil {
		return err
	}
	t.Layout = layout
	if err := t.fetchDependencies(ctx); err != nil {
		return err
	}
	archiveMissing := t.java.needsArchive()
	if layout.Spark {
		home, _, err := t.fetchSpark(ctx)
		if err != nil {
			return err
		}
		archiveMissing = archiveMissing || !t.getSparkRuntime(home).hasArchive()
	}
	if !archiveMissing {
		return nil
	}
	if t, err = Start(ctx, name, layout, binary, log); err != nil {
		return err
	}
	return t.Destroy()
}

// DestroyConcurrently destroys testbeds in parallel.
func DestroyConcurrently(testbeds []*Testbed) error {
	var group errgroup.Group
	for _, t := range testbeds {
		group.Go(t.Destroy)
	}
	return group.Wait()
}
