package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func simulateOn600Nodes(b *testing.B, workload string) {
	e := loadSimulatedExperiment(b, `name: large
testbed: {hosts: 600, vms_per_host: 1, vcpus: 8, vcpu_share: 1, link: 1Gbit, disk: 200MiB}
arms: [{name: heddle, locality: {policy: heddle}}]
workload: {block: 128MiB, replicas: 3, `+workload+"}")
	for b.Loop() {
		containerCount := 0
		for _, job := range simulateArms(b, e)["heddle"].Jobs {
			containerCount += job.ContainerCount
		}
		b.ReportMetric(float64(containerCount), "containers")
	}
}

// writeDayTrace writes a synthetic SWIM trace of one day, and returns its path. Input sizes are log-normal: most jobs are small, and a few read most of the bytes.
func writeDayTrace(b *testing.B) string {
	const jobCount, meanGapSeconds, medianInputBytes, maxInputBytes = 6000, 14.4, 4 << 20, 1 << 40
	random := rand.New(rand.NewPCG(1, 1))
	var text []byte
	submitSeconds := 0
	for i := range jobCount {
		gapSeconds := int(math.Round(random.ExpFloat64() * meanGapSeconds))
		submitSeconds += gapSeconds
		inputBytes := 1 + int64(min(medianInputBytes*math.Exp(4*random.NormFloat64()), maxInputBytes))
		text = fmt.Appendf(text, "job%d\t%d\t%d\t%d\t%d\t%d\n", i, submitSeconds, gapSeconds, inputBytes, inputBytes/2, inputBytes/4)
	}
	path := filepath.Join(b.TempDir(), "day.tsv")
	require.NoError(b, os.WriteFile(path, text, 0o600))
	return path
}

func BenchmarkDayTrace(b *testing.B) {
	trace := writeDayTrace(b)
	for _, scale := range []float64{0.1, 1} {
		b.Run(fmt.Sprint(scale), func(b *testing.B) {
			simulateOn600Nodes(b, fmt.Sprintf("trace: {file: %q, size_scale: %g}", trace, scale))
		})
	}
}

func BenchmarkTenTimesTheTasks(b *testing.B) {
	for _, size := range [][2]int{{100, 100}, {1000, 100}, {100, 1000}} {
		b.Run(fmt.Sprintf("%dx%d", size[0], size[1]), func(b *testing.B) {
			simulateOn600Nodes(b, fmt.Sprintf("mean_gap: 14s, jobs: [{kind: grep, count: %d, maps: %d}]", size[0], size[1]))
		})
	}
}
