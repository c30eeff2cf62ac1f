package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/require"

	"heddle/coordinator/policy/offload"
	"heddle/internal/model"
)

const experimentTemplate = `
name: timed
testbed: {hosts: %d, link: 100Mbit}
workload: {mean_gap: 200ms, jobs: [{kind: grep, count: %[2]d, maps: 2}, {kind: aggregation, count: %[2]d, maps: 7}]}
arms: [{name: stock}, {name: heddle, locality: {policy: heddle}}]
`

// BenchmarkCommands times the bin/heddle commands that require no cluster, on small and large inputs. Run it with -benchtime 1x -v.
func BenchmarkCommands(b *testing.B) {
	program, err := filepath.Abs("../../bin/heddle")
	require.NoError(b, err)
	for b.Loop() {
		for _, size := range []struct{ hosts, jobs, nights, samples int }{{3, 10, 2, 600}, {100, 1000, 90, 5 * 24 * 3600}} {
			dir := b.TempDir()
			writeFile := func(name, text string) {
				require.NoError(b, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
			}
			timeCommand := func(line string) {
				command, start := exec.Command("sh", "-c", `exec "$0" `+line, program), time.Now()
				command.Dir = dir
				output, err := command.CombinedOutput()
				require.NoError(b, err, "%s: %.1000s", line, output)
				b.Logf("%+v: %s: %s, %d MiB", size, line, time.Since(start).Round(time.Millisecond), command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss>>10)
			}
			writeFile("timed.yaml", fmt.Sprintf(experimentTemplate, size.hosts, size.jobs/2))
			writeFile("heddle.yaml", buildDeploymentYAML(size.hosts))
			writeSamples(b, filepath.Join(dir, "samples.jsonl"), size.samples)
			for _, line := range []string{
				"bench list", "completion bash", "certs --config heddle.yaml", "offload train --out model.json samples.jsonl",
				"bench run --engine sim --out run timed.yaml", "bench report run", "bench compare run run",
			} {
				timeCommand(line)
			}
			for night := range size.nights {
				require.NoError(b, os.CopyFS(filepath.Join(dir, "nights", fmt.Sprintf("%03d", night), "timed"), os.DirFS(filepath.Join(dir, "run"))))
			}
			timeCommand("bench history nights")
		}
	}
}

func buildDeploymentYAML(hosts int) string {
	var extraHosts strings.Builder
	for i := 1; i < hosts; i++ {
		fmt.Fprintf(&extraHosts, `  - {name: h%d, agent: "h%[1]d:7471", cores: 2, vms: [{name: v%[1]d, cluster: a, cgroup: v, vcpus: 2, memory_mb: 4096}]}`+"\n", i)
	}
	return fmt.Sprintf(deploymentTemplate, "http://127.0.0.1:1", "") + extraHosts.String()
}

// writeSamples writes count independent random samples, one per second, to path.
func writeSamples(b *testing.B, path string, count int) {
	file, err := os.Create(path)
	require.NoError(b, err)
	random, lines := rand.New(rand.NewPCG(1, 1)), json.NewEncoder(file)
	for i := range count {
		gets, containers := 100*random.Float64(), random.IntN(8)
		load := gets/25 + float64(containers)/2 + random.Float64()
		require.NoError(b, lines.Encode(offload.Sample{
			Time: time.Unix(int64(i), 0), Load: &load, Traffic: &model.Traffic{GetCount: gets, SlowGetCount: gets * max(load-4, 0) / 10},
			Queues: [2]*offload.QueueStats{{Running: random.IntN(4), Waiting: random.IntN(3)}, {Running: containers / 2, Containers: containers}},
		}))
	}
	require.NoError(b, file.Close())
}
