package bench

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sirupsen/logrus"

	"heddle/bench/experiment"
	"heddle/bench/record"
	"heddle/bench/storage"
	"heddle/internal/config"
	"heddle/internal/mirror"
	"heddle/internal/swift"
)

// LoadGenerator sends a StorageLoad's requests to Swift.
type LoadGenerator struct {
	experiment.StorageLoad
	client  *swift.Client
	traffic *storage.Traffic
	seed    uint64
	// capacity is in requests per second, keyed by read percentage.
	capacity map[int]float64
}

// NewLoadGenerator writes the objects to request, and measures Swift's capacity at each read percentage.
func NewLoadGenerator(ctx context.Context, backend Backend, e experiment.Experiment, log logrus.FieldLogger) (g *LoadGenerator, err error) {
	log.Info("measuring Swift's capacity")
	g = &LoadGenerator{StorageLoad: *e.Storage, seed: e.Seed, capacity: map[int]float64{}}
	if g.client, err = backend.GetEnvironment().ConnectSwift(ctx); err != nil {
		return nil, err
	}
	g.traffic, err = storage.PrepareTraffic(ctx, g.client, log)
	for _, readPercent := range g.ReadPercents {
		if err == nil && g.capacity[readPercent] == 0 {
			g.capacity[readPercent], err = g.traffic.MeasureCapacity(ctx, readPercent)
		}
	}
	return g, err
}

func (g *LoadGenerator) formatCapacity() string {
	var parts []string
	for _, readPercent := range g.ReadPercents {
		parts = append(parts, fmt.Sprintf("%.0f at %d%% reads", g.capacity[readPercent], readPercent))
	}
	return "Swift's capacity in requests a second was " + strings.Join(parts, ", ") + "."
}

// startLoad sends requests to Swift until stop is called. result.Seconds is set when stop returns.
func (g *LoadGenerator) startLoad(ctx context.Context) (result *record.Storage, stop func() error) {
	result = &record.Storage{SLAMillis: g.SLA.Seconds() * 1000, PeriodSeconds: g.ComputePeriod()}
	stopSignal, errCh := make(chan struct{}), make(chan error)
	go func() {
		var err error
		result.Seconds, err = g.traffic.GenerateLoad(ctx, stopSignal, g.seed, func(second int) (float64, int) {
			readPercent := g.ReadPercents[second%len(g.ReadPercents)]
			return g.Load[second%len(g.Load)] * g.capacity[readPercent], readPercent
		})
		errCh <- err
	}()
	return result, func() error {
		close(stopSignal)
		return <-errCh
	}
}

// MirrorToSwift copies the dataset's input to Swift, for the storage cluster.
func (d *Dataset) MirrorToSwift(ctx context.Context) error {
	d.log.Info("copying the input to Swift")
	client, err := d.env.ConnectSwift(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	files, err := d.env.NewHDFSClient(config.StorageCluster).OpenFileSystem()
	if err != nil {
		return err
	}
	_, err = mirror.Mirror{Swift: client, Container: d.env.MirrorContainer}.SyncDirectory(ctx, files, d.inputDir())
	return errors.Join(err, files.Close())
}
