package usage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs/sysfs"
	"github.com/sirupsen/logrus"

	"heddle/internal/agentapi"
	"heddle/internal/config"
	"heddle/internal/wait"
)

// dcmiInterval is the approximate update period of a BMC's power reading.
const dcmiInterval = 5 * time.Second

var dcmiWattsPattern = regexp.MustCompile(`(?s)Instantaneous power reading:\s+([1-9]\d*) Watts.*state is:\s+activated`)

// Meter accumulates a host's energy consumption.
type Meter struct {
	// root is the parent directory of dev and sys.
	root   string
	source string
	curve  config.Curve
	// getUtilization returns the fraction of host cores in use, or nil if it is unknown.
	getUtilization func() *float64
	// zoneMicrojoules holds the last counter value of each RAPL zone, keyed by path.
	zoneMicrojoules map[string]uint64

	mu     sync.Mutex
	energy agentapi.Energy
}

// NewMeter returns a meter for the source host.Power or, if that is empty, the first available source.
func NewMeter(root string, host config.Host, getUtilization func() *float64) *Meter {
	return &Meter{root: root, source: host.Power, curve: host.PowerCurve, getUtilization: getUtilization, zoneMicrojoules: map[string]uint64{}}
}

// Run samples until ctx is canceled. It returns immediately if no source is available, with an error if one was configured.
func (m *Meter) Run(ctx context.Context, log logrus.FieldLogger) error {
	if err := m.selectSource(ctx, log); err != nil || m.source == config.PowerNone {
		return err
	}
	interval, last := time.Second, time.Now()
	if m.source == config.PowerDCMI {
		interval = dcmiInterval
	}
	var failures wait.FailureLogger
	wait.RunPeriodically(ctx, interval, func() {
		now := time.Now()
		err := m.recordSample(ctx, now.Sub(last).Seconds())
		if ctx.Err() == nil {
			failures.LogFirstError(log, err, "cannot read power source "+m.source)
		}
		last = now
	})
	return nil
}

func (m *Meter) selectSource(ctx context.Context, log logrus.FieldLogger) error {
	for _, source := range []string{config.PowerDCMI, config.PowerRAPL} {
		if m.source != "" && m.source != source {
			continue
		}
		_, err := m.readJoules(ctx, source, 0)
		if err == nil || m.source == source {
			m.source = source
			return err
		}
		log.WithError(err).Infof("power source %s is unavailable", source)
	}
	if m.curve != nil {
		m.source = cmp.Or(m.source, config.PowerModel)
	}
	m.source = cmp.Or(m.source, config.PowerNone)
	return nil
}

// recordSample excludes an interval with a failed read or 0 joules from both Joules and Seconds.
func (m *Meter) recordSample(ctx context.Context, seconds float64) error {
	joules, err := m.readJoules(ctx, m.source, seconds)
	if err == nil && joules > 0 {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.energy = agentapi.Energy{Joules: m.energy.Joules + joules, Seconds: m.energy.Seconds + seconds, Source: m.source}
	}
	return err
}

// Energy returns the accumulated energy, or nil before the first successful sample.
func (m *Meter) Energy() *agentapi.Energy {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.energy.Seconds == 0 {
		return nil
	}
	return new(m.energy)
}

func (m *Meter) readJoules(ctx context.Context, source string, seconds float64) (float64, error) {
	switch source {
	case config.PowerDCMI:
		watts, err := m.readDCMIWatts(ctx)
		return watts * seconds, err
	case config.PowerRAPL:
		return m.readRAPLJoules()
	}
	load := m.getUtilization()
	if load == nil {
		return 0, nil // Not a failure: a VM's usage is unknown until its second sample.
	}
	return m.curve.InterpolateWatts(*load) * seconds, nil
}

func (m *Meter) readDCMIWatts(ctx context.Context) (watts float64, err error) {
	if _, err := os.Stat(filepath.Join(m.root, "dev/ipmi0")); err != nil {
		return 0, fmt.Errorf("%w: load the ipmi_devintf module", err)
	}
	ctx, cancel := context.WithTimeout(ctx, dcmiInterval)
	defer cancel()
	output, err := exec.CommandContext(ctx, "ipmitool", "dcmi", "power", "reading").Output()
	match := dcmiWattsPattern.FindSubmatch(output)
	if err != nil || match == nil {
		return 0, errors.Join(errors.New(`"ipmitool dcmi power reading" returned no reading in state "activated"`), err)
	}
	return strconv.ParseFloat(string(match[1]), 64)
}

// readRAPLJoules returns the energy of the package and dram zones since the last call. Other zones are subsets or duplicates of those.
func (m *Meter) readRAPLJoules() (joules float64, err error) {
	sys, err := sysfs.NewFS(filepath.Join(m.root, "sys"))
	if err != nil {
		return 0, err
	}
	zones, err := sysfs.GetRaplZones(sys)
	zones = slices.DeleteFunc(zones, func(z sysfs.RaplZone) bool {
		return !strings.HasPrefix(z.Name, "package") && z.Name != "dram" || strings.Contains(filepath.Base(z.Path), "mmio")
	})
	if len(zones) == 0 {
		return 0, errors.Join(errors.New("no RAPL package or dram zones found in /sys/class/powercap"), err)
	}
	before := m.zoneMicrojoules
	m.zoneMicrojoules = map[string]uint64{}
	for _, zone := range zones {
		count, err := zone.GetEnergyMicrojoules()
		if err != nil {
			clear(m.zoneMicrojoules)
			return 0, err
		}
		m.zoneMicrojoules[zone.Path] = count
		if last, known := before[zone.Path]; known {
			if count < last {
				count += zone.MaxMicrojoules
			}
			joules += float64(count-last) / 1e6
		}
	}
	return joules, nil
}
