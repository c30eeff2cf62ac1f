package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/internal/pki"
)

const deploymentTemplate = `
certificates: .
state_dir: .
coordinator: 127.0.0.1:1
clusters: [{name: a, user: a, resource_manager: "%s", webhdfs: "http://127.0.0.1:1", namenode: "127.0.0.1:1"%s}]
hosts:
  - {name: h, agent: "127.0.0.1:2", cores: 2, vms: [{name: v, cluster: a, cgroup: v, vcpus: 2, memory_mb: 4096}]}
`

// BenchmarkRefusals runs bin/heddle on inputs that exceed its limits, under a memory limit of 512 MiB. Run it with -benchtime 1x.
func BenchmarkRefusals(b *testing.B) {
	const program, oversizeBytes = "../../bin/heddle", 1 << 33
	dir := b.TempDir()
	writeFile := func(name, text string, size int64) string {
		path := filepath.Join(dir, name)
		require.NoError(b, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(b, os.WriteFile(path, []byte(text), 0o644))
		require.NoError(b, os.Truncate(path, max(size, int64(len(text)))))
		return path
	}
	aliases := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for _, level := range "123456789" {
		aliases += "a" + string(level) + ": &a" + string(level) + " [" + strings.Repeat("*a"+string(level-1)+", ", 9) + "]\n"
	}
	buildExperimentArgs := func(name, text string) []string {
		return []string{"bench", "run", "--engine", "sim", "--out", dir + "/out", writeFile(name, "name: x\narms: [{name: a}]\n"+text, 0)}
	}
	unboundedServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, err := fmt.Fprint(w, `{"x":"`)
		for text := bytes.Repeat([]byte("x"), 1<<16); err == nil; {
			_, err = w.Write(text)
		}
	}))
	defer unboundedServer.Close()
	buildDoctorArgs := func(name, resourceManager, jobs string) []string {
		return []string{"doctor", "--config", writeFile(name, fmt.Sprintf(deploymentTemplate, resourceManager, jobs), 0)}
	}
	require.NoError(b, pki.IssueCertificates(dir, nil))
	const task, history = `"job.start.ms":0,"job.tasks":[{"duration.ms":1`, "Avro-Json\n{}\n"
	var attempts strings.Builder
	for i := range 100_001 {
		fmt.Fprintf(&attempts, `{"type":"MAP_ATTEMPT_STARTED","event":{"a":{"attemptId":"%0128d"}}}`+"\n", i)
	}
	for name, test := range map[string]struct {
		args     []string
		expected string
	}{
		"deployment-size":    {[]string{"doctor", "--config", writeFile("big.yaml", "", oversizeBytes)}, "limit of 8.0 MiB"},
		"deployment-endless": {[]string{"doctor", "--config", "/dev/zero"}, "limit of 8.0 MiB"},
		"deployment-nesting": {[]string{"doctor", "--config", writeFile("deep.yaml", strings.Repeat("[", 4<<20), 0)}, "depth"},
		"experiment-aliases": {buildExperimentArgs("aliases.yaml", aliases), "unknown key"},
		"experiment-jobs":    {buildExperimentArgs("jobs.yaml", "workload: {jobs: [{kind: grep, count: 2000000000, maps: 2000000000}]}"), "workload.jobs"},
		"experiment-hosts":   {buildExperimentArgs("hosts.yaml", "testbed: {hosts: 2000000000, vms_per_host: 2000000000}\nworkload: {jobs: [{kind: grep, count: 1, maps: 1}]}"), "from 1 to 20000"},
		"constants":          {[]string{"bench", "run", "demo", "--engine", "sim", "--out", dir + "/out", "--constants", "/dev/zero"}, "limit of 64 MiB"},
		"run":                {[]string{"bench", "report", filepath.Dir(writeFile("run/run.json", "", oversizeBytes))}, "limit of"},
		"swim-line":          {[]string{"bench", "inspect", writeFile("swim.tsv", strings.Repeat("a", 1<<20), oversizeBytes)}, "64 KiB"},
		"trace-nesting":      {[]string{"bench", "inspect", writeFile("deep.json", `{"a":`+strings.Repeat("[", 4<<20), 0)}, "deep.json"},
		"trace-record":       {[]string{"bench", "inspect", writeFile("record.json", `{"jobID":"`+strings.Repeat("a", 9<<20), oversizeBytes)}, "8.0 MiB"},
		"trace-copies":       {[]string{"bench", "inspect", writeFile("copies.json", `{"job.count":2000000000,`+task+`}]}`, 0)}, "from 1 to 1000000"},
		"trace-tasks":        {[]string{"bench", "inspect", writeFile("tasks.json", `{`+task+`,"count":2000000000}]}`, 0)}, "from 1 to 10000000"},
		"trace-jobs":         {[]string{"bench", "inspect", writeFile("jobs.json", strings.Repeat(`{"job.count":1000000,`+task+`}]}`, 1000), 0)}, "over 100000000 jobs"},
		"history-event":      {[]string{"bench", "inspect", writeFile("event.jhist", history+`{"type":"`+strings.Repeat("a", 5<<20), oversizeBytes)}, "4.0 MiB"},
		"history-attempts":   {[]string{"bench", "inspect", writeFile("attempts.jhist", history+attempts.String(), 0)}, "100000 attempts"},
		"site-file":          {buildDoctorArgs("site.yaml", "http://127.0.0.1:1", ", jobs: {hadoop_home: "+dir+", hadoop_conf: "+filepath.Dir(writeFile("conf/core-site.xml", "", oversizeBytes))+"}"), "limit of 8.0 MiB"},
		"reply":              {buildDoctorArgs("reply.yaml", unboundedServer.URL, ""), "too large"},
		"cosbench-size":      {[]string{"bench", "inspect", writeFile("big.xml", "<workload>"+strings.Repeat(" ", 1<<20), oversizeBytes)}, "limit of 8.0 MiB"},
		"cosbench-nesting":   {[]string{"bench", "inspect", writeFile("deep.xml", strings.Repeat("<workload>", 500_000), 0)}, "deep.xml"},
		"series-size":        {[]string{"bench", "inspect", writeFile("big.csv", "Date,Requests\n"+strings.Repeat("2015-07-01 00:00:00,1\n", 1000), oversizeBytes)}, "limit of 64 MiB"},
		"hive-script":        {[]string{"submit", "hive", "--config", buildDoctorArgs("plain.yaml", "http://127.0.0.1:1", "")[2], writeFile("big.hql", "", oversizeBytes)}, "limit of 1.0 MiB"},
		"job-files":          {[]string{"submit", "jar", "--config", buildDoctorArgs("plain.yaml", "http://127.0.0.1:1", "")[2], writeFile("big.jar", "", oversizeBytes)}, "2.0 GiB"},
		"samples-line":       {[]string{"offload", "train", "--out", dir + "/model.json", "/dev/zero"}, "line 1"},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				command, start := exec.Command("prlimit", append([]string{"--data=536870912", program}, test.args...)...), time.Now()
				output, err := command.CombinedOutput()
				require.EqualError(b, err, "exit status 1", "%.500s", output)
				require.Contains(b, string(output), test.expected)
				b.ReportMetric(time.Since(start).Seconds(), "s")
				b.ReportMetric(float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, "MiB")
			}
		})
	}
}
