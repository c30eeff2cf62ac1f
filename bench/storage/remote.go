package storage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
	json "github.com/go-json-experiment/json/v1"
)

// driverReportTimeout limits a driver's startup time and the interval between its reports.
const driverReportTimeout = 2 * time.Minute

// driver is a remote heddle process that runs one shard of a work.
type driver struct {
	via      string
	requests *json.Encoder
	reports  *json.Decoder
	// watchdog kills the process on timeout unless it is reset. close kills it unconditionally.
	watchdog *time.Timer
	close    func()
}

// startDrivers starts the work's drivers and waits until each has authenticated, so that all start sending simultaneously.
func (w *work) startDrivers(ctx context.Context) error {
	if !w.IsNormal() {
		return nil
	}
	shardCount := min(len(w.options.Via), w.Workers)
	for shardIndex, via := range w.options.Via[:shardCount] {
		d, err := startDriver(ctx, via)
		if err == nil {
			w.drivers = append(w.drivers, d)
			// If Encode fails, readReport also fails and returns a more specific error.
			_ = d.requests.Encode(w.buildDriverRequest(shardIndex, shardCount))
			_, err = d.readReport()
		}
		if err != nil {
			return fmt.Errorf("--via %q: %w", via, err)
		}
	}
	return nil
}

func startDriver(ctx context.Context, via string) (*driver, error) {
	ctx, cancel := context.WithCancel(ctx)
	argv := append(strings.Fields(via), "bench", "storage", "--"+DriverFlag)
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Stderr, command.WaitDelay = os.Stderr, time.Second
	in, inErr := command.StdinPipe()
	out, outErr := command.StdoutPipe()
	if err := errors.Join(inErr, outErr, command.Start()); err != nil {
		cancel()
		return nil, err
	}
	// Killing ssh does not stop the remote process. EOF on its stdin does.
	context.AfterFunc(ctx, func() {
		in.Close()
		out.Close()
	})
	return &driver{via, json.NewEncoder(in), json.NewDecoder(out), time.AfterFunc(driverReportTimeout, cancel), func() {
		cancel()
		_ = command.Wait() // Errors are delivered in driverReport.Error.
	}}, nil
}

func (d *driver) readReport() (r driverReport, err error) {
	d.watchdog.Reset(driverReportTimeout)
	defer d.watchdog.Stop()
	if err := d.reports.Decode(&r); err != nil {
		return r, fmt.Errorf("no report from remote heddle: check that the command runs heddle and writes nothing else to stdout (%w)", err)
	}
	if r.Error != "" {
		return r, errors.New(r.Error)
	}
	return r, nil
}

func (w *work) runOnDrivers() {
	var drivers sync.WaitGroup
	for _, d := range w.drivers {
		drivers.Go(func() {
			err := d.requests.Encode("begin")
			for r := (driverReport{}); err == nil && !r.Done; {
				r, err = d.readReport()
				for i, batch := range r.Batches[:min(len(r.Batches), len(w.meters))] {
					err = errors.Join(err, w.meters[i].mergeBatch(batch, w.started))
				}
			}
			if err != nil {
				w.abort(fmt.Errorf("--via %q: %w", d.via, err))
			}
		})
	}
	drivers.Wait()
}

func (w *work) stopDrivers() {
	for _, d := range w.drivers {
		d.close()
	}
}

func (m *meter) mergeBatch(b metricsBatch, started time.Time) error {
	if b.All == nil {
		return nil
	}
	succeeded, err := hdr.Decode(b.Succeeded)
	all, allErr := hdr.Decode(b.All)
	if err = errors.Join(err, allErr); err != nil {
		return err
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.extendWindow(started.Add(b.From), started.Add(b.To))
	for _, t := range []*accumulator{m.cumulative, m.recent} {
		t.succeeded.Merge(succeeded)
		t.all.Merge(all)
		t.bytes, t.uncheckedCount, t.totalMillis, t.transferMillis = t.bytes+b.Bytes, t.uncheckedCount+b.Unchecked, t.totalMillis+b.Total, t.transferMillis+b.Transfer
		for cause, count := range b.Failures {
			t.failures[cause] += count
		}
	}
	return nil
}
