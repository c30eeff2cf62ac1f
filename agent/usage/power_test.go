package usage

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"

	"heddle/internal/agentapi"
	"heddle/internal/config"
)

var testCurve = config.Curve{100, 110, 120, 130, 140, 150, 160, 170, 180, 190, 300}

func writeFile(t *testing.T, root, name, text string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o755))
}

func newNullLogger() *logrus.Logger {
	log, _ := logtest.NewNullLogger()
	return log
}

func newTestMeter(t *testing.T, root string, load *float64) *Meter {
	m := NewMeter(root, config.Host{PowerCurve: testCurve}, func() *float64 { return load })
	require.NoError(t, m.selectSource(t.Context(), newNullLogger()))
	return m
}

func TestPowerModelSkipsUnknownUtilization(t *testing.T) {
	m := newTestMeter(t, t.TempDir(), nil)
	require.NoError(t, m.recordSample(t.Context(), 1))
	require.Nil(t, m.Energy())

	m.getUtilization = func() *float64 { return new(0.95) }
	require.NoError(t, m.recordSample(t.Context(), 2))
	require.Equal(t, config.PowerModel, m.Energy().Source)
	require.InDelta(t, 490, m.Energy().Joules, 1e-9)
}

func TestRunFailsIfConfiguredSourceIsMissing(t *testing.T) {
	m := NewMeter(t.TempDir(), config.Host{Power: config.PowerDCMI, PowerCurve: testCurve}, nil)
	require.ErrorContains(t, m.Run(t.Context(), newNullLogger()), "load the ipmi_devintf module")
	require.Nil(t, m.Energy())
}

func TestRAPLHandlesWraparoundAndDuplicateZones(t *testing.T) {
	root := t.TempDir()
	writeCounters := func(microjoules string) {
		for dir, name := range map[string]string{"intel-rapl:0": "package-0", "intel-rapl:0:0": "core", "intel-rapl:0:1": "dram", "intel-rapl:1": "psys", "intel-rapl-mmio:0": "package-0"} {
			for file, text := range map[string]string{"name": name, "max_energy_range_uj": "10000000", "energy_uj": microjoules} {
				writeFile(t, root, "sys/class/powercap/"+dir+"/"+file, text+"\n")
			}
		}
	}
	writeCounters("9000000")
	m := newTestMeter(t, root, nil)
	writeCounters("2000000")
	require.NoError(t, m.recordSample(t.Context(), 1))
	require.Equal(t, &agentapi.Energy{Joules: 6, Seconds: 1, Source: config.PowerRAPL}, m.Energy())
}

func TestDCMIIgnoresInactiveReadings(t *testing.T) {
	root := t.TempDir()
	writeFile(t, root, "dev/ipmi0", "")
	t.Setenv("PATH", root)
	writeFakeIPMITool := func(watts, state string) {
		writeFile(t, root, "ipmitool", "#!/bin/sh\necho '    Instantaneous power reading:    "+watts+" Watts\n    Power reading state is:    "+state+"'\n")
	}
	writeFakeIPMITool("212", "activated")
	m := newTestMeter(t, root, nil)
	require.NoError(t, m.recordSample(t.Context(), 5))
	for _, unknown := range [][2]string{{"0", "activated"}, {"212", "deactivated"}} {
		writeFakeIPMITool(unknown[0], unknown[1])
		require.ErrorContains(t, m.recordSample(t.Context(), 5), "returned no reading")
	}
	require.Equal(t, &agentapi.Energy{Joules: 1060, Seconds: 5, Source: config.PowerDCMI}, m.Energy())
}

func TestAutoDetectionLogsEachUnavailableSource(t *testing.T) {
	log, hook := logtest.NewNullLogger()
	m := NewMeter(t.TempDir(), config.Host{}, nil)
	require.NoError(t, m.Run(t.Context(), log))
	require.Equal(t, config.PowerNone, m.source)
	require.Len(t, hook.AllEntries(), 2)
	require.ErrorContains(t, hook.AllEntries()[0].Data[logrus.ErrorKey].(error), "ipmi_devintf")
}
