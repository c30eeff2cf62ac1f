package trace

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const (
	swimSample = "job0\t5\t5\t1000\t200\t30\n" + "job1\t9\t4\t5000000000\t0\t-1\tinputPath1\t\t\n"

	slsSample = `{"num.nodes": 3, "num.racks": 1}
{"job.id": "a", "job.start.ms": 1500, "job.tasks": [
  {"container.start.ms": 0, "container.end.ms": 1000},
  {"count": 3, "container.duration.ms": 5000, "container.start.ms": 1, "container.end.ms": 2},
  {"container.type": "reduce", "duration.ms": "700"}]}
{"job.tasks": [{"duration.ms": 10}], "job.count": 2, "job.id": 7, "job.start.ms": 0}
`
	rumenSample = `{"mapTasks": [
  {"inputBytes": 100, "outputBytes": 9, "attempts": [
    {"result": "SUCCESS", "startTime": 1000, "finishTime": 3000, "hdfsBytesWritten": 1},
    {"result": "KILLED", "startTime": 1000, "finishTime": 9000, "hdfsBytesWritten": 50}]},
  {"inputBytes": -1, "attempts": [{"result": null, "startTime": -1, "finishTime": 5000, "hdfsBytesWritten": -1}]},
  {"inputBytes": null, "attempts": []}],
 "reduceTasks": [{"inputBytes": 40, "attempts": [{"result": "FAILED", "startTime": 4000, "finishTime": 4500, "hdfsBytesWritten": 6}]}],
 "otherTasks": [{"inputBytes": 999}], "totalMaps": -1, "jobName": null, "submitTime": 500, "jobID": "job_1"}
{"jobID": "job_2", "submitTime": -1, "launchTime": 800, "totalMaps": 4, "mapTasks": [], "reduceTasks": null}
`
	unfinishedHistory = `Avro-Json
{}
{"type":"JOB_SUBMITTED","event":{"a.JobSubmitted":{"jobid":"job_1","submitTime":2000,"workflowId":{"string":""}}}}

 {"type":"JOB_INITED","event":{"a.JobInited":{"launchTime":2500,"totalMaps":2,"totalReduces":1}}}
{"type":"MAP_ATTEMPT_STARTED","event":{"a.Started":{"attemptId":"m0","startTime":3000}}}
{"type":"MAP_ATTEMPT_STARTED","event":{"a.Started":{"attemptId":"m1","startTime":3000}}}
{"type":"MAP_ATTEMPT_FAILED","event":{"a.Failed":{"attemptId":"m1","finishTime":9000,"counters":{"a.JhCounters":{}}}}}
{"type":"MAP_ATTEMPT_FINISHED","event":{"a.Finished":{"attemptId":"m0","finishTime":3400}}}
{"type":"TASK_FINISHED","event":{"a.TaskFinished":{"counters":{"groups":[
  {"name":"mine","counts":[{"name":"HDFS_BYTES_READ","value":999}]},
  {"name":"org.apache.hadoop.mapreduce.FileSystemCounter","counts":[{"name":"HDFS_BYTES_READ","value":64}]}]}}}}
`
	historySample = unfinishedHistory + `{"type":"JOB_FINISHED","event":{"a.JobFinished":{"totalCounters":{"groups":[
  {"name":"org.apache.hadoop.mapreduce.Counters","counts":[{"name":"HDFS_BYTES_READ","value":70},{"name":"BYTES_READ","value":128},
    {"name":"REDUCE_SHUFFLE_BYTES","value":-1},{"name":"HDFS_BYTES_WRITTEN","value":8}]}]}}}}
`
	// binaryHistory was written by Hadoop 3.5.0 for its wordcount example.
	binaryHistory = "testdata/wordcount.jhist.gz"
	ms            = time.Millisecond
)

var swimJobs = []Job{
	{Name: "job0", SubmitTime: 5 * time.Second, InputBytes: 1000, ShuffleBytes: 200, OutputBytes: 30},
	{Name: "job1", SubmitTime: 9 * time.Second, InputBytes: 5_000_000_000},
}

func parseAllJobs(content string) (kind string, jobs []Job, err error) {
	kind, err = parseTrace(strings.NewReader(content), new(historyReader), func(job Job) error {
		jobs = append(jobs, job)
		return nil
	})
	return kind, jobs, err
}

func gzipString(content string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, content) // bytes.Buffer writes cannot fail
	w.Close()
	return out.String()
}

func readBinarySample(t testing.TB) string {
	file, err := os.Open(binaryHistory)
	require.NoError(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	require.NoError(t, err)
	content, err := io.ReadAll(unzipped)
	require.NoError(t, err)
	return string(content)
}

func writeFile(t testing.TB, dir, name, content string) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func TestParseAcceptsEachFormatAndEncoding(t *testing.T) {
	copied := Job{MapCount: 1, MapTime: 10 * ms}
	slsJobs := []Job{{Name: "a", SubmitTime: 1500 * ms, MapCount: 4, ReduceCount: 1, MapTime: 4000 * ms, ReduceTime: 700 * ms}, copied, copied}
	for _, c := range []struct {
		kind, content string
		expected      []Job
	}{
		{"swim", swimSample, swimJobs},
		{"sls", slsSample, slsJobs},
		{"sls", strings.NewReplacer("job.count", "Job.Count", "reduce", "REDUCE").Replace(slsSample), slsJobs},
		{"sls", "[" + strings.ReplaceAll(slsSample, "}\n{", "},{") + "]", slsJobs},
		{"rumen", rumenSample, []Job{
			{Name: "job_1", SubmitTime: 500 * ms, InputBytes: 100, ShuffleBytes: 40, OutputBytes: 7, MapCount: 3, ReduceCount: 1, MapTime: 2000 * ms, ReduceTime: 500 * ms},
			{Name: "job_2", SubmitTime: 800 * ms, MapCount: 4},
		}},
		{"jhist", historySample, []Job{{Name: "job_1", SubmitTime: 2000 * ms, InputBytes: 128, OutputBytes: 8, MapCount: 2, ReduceCount: 1, MapTime: 400 * ms}}},
		{"jhist", unfinishedHistory, []Job{{Name: "job_1", SubmitTime: 2000 * ms, InputBytes: 64, MapCount: 2, ReduceCount: 1, MapTime: 400 * ms}}},
	} {
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(c.content)
		require.NoError(t, err)
		for _, content := range []string{
			c.content, gzipString(c.content), gzipString(c.content[:20]) + gzipString(c.content[20:]), "\ufeff" + c.content, utf16,
			strings.ReplaceAll(c.content, "\n", "\r\n"), "\n" + c.content + "\n\n", strings.TrimSpace(c.content),
		} {
			kind, jobs, err := parseAllJobs(content)
			require.NoError(t, err, "%q", content)
			assert.Equal(t, c.kind, kind)
			assert.Equal(t, c.expected, jobs, "%q", content)
		}
	}
}

func TestParseAcceptsSpreadsheetSWIMExports(t *testing.T) {
	for _, content := range []string{
		strings.ReplaceAll(swimSample, "\t", ","), strings.ReplaceAll(swimSample, "\t", "; "), strings.ReplaceAll(swimSample, "\t", "   "),
		strings.ReplaceAll(swimSample, "\n", "\r"), strings.ReplaceAll(swimSample, "1000", `"1000.0"`),
		"Facebook, 2009\n\t\t\nName\tSubmit\tGap\tInput\tShuffle\tOutput\n" + swimSample + "# the end\n",
	} {
		_, jobs, err := parseAllJobs(content)
		require.NoError(t, err, "%q", content)
		assert.Equal(t, swimJobs, jobs, "%q", content)
	}
}

// The expected values are those that the Hadoop client printed for the job.
func TestParseDecodesBinaryHistory(t *testing.T) {
	kind, jobs, err := parseAllJobs(readBinarySample(t))
	require.NoError(t, err)
	assert.Equal(t, "jhist", kind)
	assert.Equal(t, []Job{{
		Name: "job_1798916733413_0001", SubmitTime: 1798916743106 * ms, InputBytes: 108986, ShuffleBytes: 228900, OutputBytes: 148894,
		MapCount: 1, ReduceCount: 1, MapTime: 1253 * ms, ReduceTime: 942 * ms,
	}}, jobs)
}

func TestSummarizeReadsHistoryDirectory(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, dir, "a_conf.xml", "<configuration/>")
	writeFile(t, dir, "._a.jhist", "\x00")
	_, err := SummarizeTrace(dir)
	require.ErrorContains(t, err, "contains no .jhist file")

	writeFile(t, dir, "2024/01/a.jhist", historySample)
	writeFile(t, dir, "2024/02/b.jhist.gz", gzipString(readBinarySample(t)))
	summary, err := SummarizeTrace(dir)
	require.NoError(t, err)
	assert.Equal(t, Summary{"jhist", 2, 109114, 228900, 148902, (1798916741106 * ms).Seconds()}, summary)

	writeFile(t, dir, "copy.jhist", readBinarySample(t))
	_, err = SummarizeTrace(dir)
	assert.ErrorContains(t, err, `copy.jhist: job "job_1798916733413_0001" is also in 2024/02/b.jhist.gz`)
}

func TestCallbackErrorStopsRead(t *testing.T) {
	errStop := errors.New("stop reading")
	for _, content := range []string{swimSample, slsSample, rumenSample, historySample} {
		calls := 0
		_, err := Read(writeFile(t, t.TempDir(), "trace", content), func(Job) error { calls++; return errStop })
		assert.ErrorIs(t, err, errStop)
		assert.Equal(t, 1, calls)
	}
}

// generateSWIMTrace returns jobCount rows in which job i is submitted at 15*i seconds and reads i GB.
func generateSWIMTrace(jobCount int) string {
	var rows strings.Builder
	for i := range jobCount {
		fmt.Fprintf(&rows, "job%d\t%d\t15\t%d\t1000\t7\n", i, 15*i, i*1e9)
	}
	return rows.String()
}

func TestSummarizeDetectsFormatAndComputesTotals(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"day.tsv": generateSWIMTrace(5000), "day.tsv.gz": gzipString(generateSWIMTrace(5000)), "rumen.json": rumenSample, "sls.json": slsSample,
		"finished.jhist": historySample, "unfinished.jhist": unfinishedHistory, "binary.jhist": readBinarySample(t),
		"README.md": "# Traces\n\nNot a trace.\n", "topology.json": `{"rack": "r1", "nodes": [{"node": "n1"}]}`, "apps.json": `{"apps": {"app": []}}`,
		"requests.csv": "Date,Requests\n2027-01-02-00,17\n", "workload.xml": "<workload/>",
	} {
		writeFile(t, dir, name, content)
	}
	swimSummary := Summary{"swim", 5000, 4999 * 5000 / 2 * 1e9, 5_000_000, 35_000, 15 * 4999}
	requireSummaries(t, dir, map[string]Summary{
		"day.tsv":          swimSummary,
		"day.tsv.gz":       swimSummary,
		"rumen.json":       {"rumen", 2, 100, 40, 7, 0.3},
		"sls.json":         {"sls", 3, 0, 0, 0, 1.5},
		"finished.jhist":   {"jhist", 1, 128, 0, 8, 0},
		"unfinished.jhist": {"jhist", 1, 64, 0, 0, 0},
		"binary.jhist":     {"jhist", 1, 108986, 228900, 148894, 0},
	})

	// The public traces are not in the repository, so they are checked only if present.
	const publicDir = "../../../shared/data"
	if _, err := os.Stat(publicDir); err == nil {
		requireSummaries(t, publicDir, getPublicSummaries())
	}
}

func getPublicSummaries() map[string]Summary {
	return map[string]Summary{
		"FB-2009_samples_24_times_1hr_0.tsv":             {"swim", 5894, 26886497357605, 22216712306762, 6852686303142, 86355},
		"FB-2009_samples_24_times_1hr_0_first50jobs.tsv": {"swim", 50, 16208585408, 19133284339, 154932355988, 2777},
		"2jobs2min-rumen-jh.json":                        {"rumen", 2, 16496, 0, 80_000_000_000, 105.204},
		"wordcount-rumen.json":                           {"rumen", 1, 1445391, 127823, 122793, 0},
		"inputsls.json":                                  {"sls", 2, 0, 0, 0, 105.204},
		"job_1329348432655_0001":                         {"jhist", 1, 480, 120, 0, 0},
		"job_1416424547277_0002":                         {"jhist", 1, 158, 0, 10000, 0},
		"job_2.4.0":                                      {"jhist", 1, 0, 0, 0, 0},
	}
}

// requireSummaries checks each file under dir against expected, keyed by file name. Any other file must be rejected as errNotTrace.
func requireSummaries(t *testing.T, dir string, expected map[string]Summary) {
	err := filepath.WalkDir(dir+"/", func(path string, entry os.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		name := entry.Name()
		if strings.HasSuffix(name, ".jhist") {
			name, _, _ = strings.Cut(name, "-")
		}
		actual, err := SummarizeTrace(path)
		if summary, isTrace := expected[name]; isTrace {
			assert.NoError(t, err)
			assert.Equal(t, summary, actual, path)
			delete(expected, name)
		} else {
			assert.ErrorIs(t, err, errNotTrace, path)
		}
		return nil
	})
	require.NoError(t, err)
	assert.Empty(t, expected)
}
