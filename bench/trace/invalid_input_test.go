package trace

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestSummarizeRejectsInvalidTraces(t *testing.T) {
	const maxInt64 = "9223372036854775807"
	replaceInSLS := func(old, replacement string) string { return strings.Replace(slsSample, old, replacement, 1) }
	binary, gzipped := readBinarySample(t), gzipString(swimSample)
	for _, c := range []struct{ content, expected string }{
		{" \n", "the file is empty"},
		{"<workload/>", "the file is XML"},
		{"// a note\n" + slsSample, "not a job trace"},
		{"PK\x03\x04\x00", "the file is binary"},
		{"Date,Requests\n2009-03-02-00,17\n", "not a job trace"},
		{gzipped[:len(gzipped)-3], "truncated"},
		{gzipped[:len(gzipped)-8] + "12345678", "checksum"},

		{"job0\t5\t5\t1.000\t2\t3\n" + swimSample, `line 1: column 4: "1.000" is not an integer`},
		{"job0\t5\t5\n" + swimSample, "line 1: the row"},
		{swimSample + "job2\t9\t0\t1.2E+11\t2\t3", "line 3: column 4"},
		{swimSample + "job2\t9\t0\t\t2\t3", "line 3: column 4"},
		{swimSample + "job2\t9\t0\t-2\t2\t3", "line 3: column 4"},
		{swimSample + "job2\t-1\t0\t1\t2\t3", "no submit time"},
		{swimSample + "job2\t" + maxInt64 + "\t0\t1\t2\t3", "maximum duration of 292 years"},
		{swimSample + "job2\t9\t0\t" + maxInt64 + "\t2\t3", "line 3: sum overflows int64"},
		{swimSample + "Total\t14\t9\t1\t2\t3", "row of totals"},
		{"0\t0\t5\t5\t1\t2\t3\n", "column 7 is a number"},
		{"name\tsubmit\tgap\toutput\tshuffle\tinput\n" + swimSample, `column 4 has header "output"`},
		{swimSample + strings.Repeat("x", 2*maxLineBytes), "a line is longer than the limit of 64 KiB"},

		{`{"rack": "r", "nodes": []}`, "topology"},
		{`{"num_jobs": 1, "workloads": []}`, "SYNTH"},
		{`{"apps": null}`, "REST reply"},
		{`{"num.nodes": 1}`, "contains no jobs"},
		{slsSample + `{"apps": null}`, "JSON object 4: expected another sls job"},
		{slsSample + rumenSample, "mixes Rumen and SLS"},
		{slsSample[:len(slsSample)-5], "JSON object 3: the file is truncated"},
		{`[{"jobID": "a", "submitTime": 1}`, "truncated"},
		{replaceInSLS(`"job.count": 2`, `"job.count": 1000001`), "job.count is 1000001"},
		{replaceInSLS(`"job.count": 2`, `"job.count": 0`), "job.count is 0"},
		{replaceInSLS(`"job.count": 2`, `"job.count": 2, "job.count": 3`), "duplicate"},
		{replaceInSLS(`"count": 3`, `"count": 10000000`), "limit of 10,000,000 tasks"},
		{replaceInSLS(`"reduce"`, `"merge"`), "must be map or reduce"},
		{replaceInSLS(`1000}`, `0}`), "container.duration.ms above 0"},
		{replaceInSLS(`1500`, `1.5`), `at "/job.start.ms"`},
		{replaceInSLS(`1500`, `null`), "no submit time"},
		{replaceInSLS(`[{"duration.ms": 10}]`, `[]`), "job.tasks is missing or empty"},
		{`{"jobID": "a", "x": "` + strings.Repeat("x", maxRecordBytes+maxLineBytes), "a job is longer than the limit of 8.0 MiB"},
		{`{"jobID": "a", "x": ` + strings.Repeat("[", 10_001), "exceeded max depth"},
		{strings.Replace(rumenSample, `"inputBytes": -1`, `"inputBytes": `+maxInt64, 1), "sum overflows int64"},

		{"Avro-Text\n{}\n", "must be Avro-Json or Avro-Binary"},
		{"Avro-Binary\n{}\n", "line 2 is not an Avro schema"},
		{"Avro-Binary\n" + `{"type":"record","name":"E","fields":[]}` + "\nx", "not a job history schema"},
		{"Avro-Json\n{}\n", "JOB_SUBMITTED"},
		{historySample[:len(historySample)-9], "event 8: the file is truncated"},
		{historySample + strings.TrimPrefix(historySample, "Avro-Json\n{}"), "duplicate JOB_SUBMITTED"},
		{binary[:len(binary)-9], "truncated or corrupt"},
		{binary + strings.Repeat("\xff", 2*maxEventBytes), "longer than the limit of 4 MiB"},
	} {
		path := writeFile(t, t.TempDir(), "trace", c.content)
		_, err := SummarizeTrace(path)
		if assert.ErrorContains(t, err, c.expected) {
			assert.ErrorContains(t, err, path)
			assert.Less(t, len(err.Error()), 1000, c.expected)
		}
	}
}

func TestJobSizeMayExceedRecordLimit(t *testing.T) {
	task := `{"inputBytes": 1, "x": "` + strings.Repeat("x", 1<<20) + `"}`
	_, jobs, err := parseAllJobs(`{"jobID": "a", "submitTime": 0, "mapTasks": [` + strings.Repeat(task+",", 9) + task + `]}`)
	require.NoError(t, err)
	assert.Equal(t, []Job{{Name: "a", InputBytes: 10, MapCount: 10}}, jobs)
}

// fuzzParser checks that no mutation of sample makes a parser panic or emit a job with a negative field.
// go test runs the 200 seeded mutations; go test -fuzz generates more.
func fuzzParser(f *testing.F, sample string) {
	mutations := rapid.Custom(func(t *rapid.T) string {
		offset := len(sample) - rapid.IntRange(0, len(sample)).Draw(t, "distanceFromEnd")
		deleteCount := rapid.IntRange(0, min(8, len(sample)-offset)).Draw(t, "deleteCount")
		insert := rapid.SampledFrom([]string{"", "-", "-1", "null", "9999999999999999", "\"", "\t", "\n", "[", "}", "\xff\xff\xff\x7f", "\x00"})
		return sample[:offset] + insert.Draw(t, "insert") + sample[offset+deleteCount:]
	})
	f.Add(sample)
	for seed := range 200 {
		f.Add(mutations.Example(seed))
	}
	histories := new(historyReader)
	f.Fuzz(func(t *testing.T, content string) {
		jobCount := 0
		_, err := parseTrace(strings.NewReader(content), histories, func(j Job) error {
			jobCount++
			if min(j.InputBytes, j.ShuffleBytes, j.OutputBytes) < 0 || min(j.MapCount, j.ReduceCount) < 0 || min(j.SubmitTime, j.MapTime, j.ReduceTime) < 0 {
				t.Fatalf("job has a negative field: %+v", j)
			}
			return nil
		})
		assert.True(t, err != nil || jobCount > 0, "a trace with no job was accepted")
	})
}

func FuzzSWIM(f *testing.F)          { fuzzParser(f, swimSample) }
func FuzzSLS(f *testing.F)           { fuzzParser(f, slsSample) }
func FuzzRumen(f *testing.F)         { fuzzParser(f, rumenSample) }
func FuzzJSONHistory(f *testing.F)   { fuzzParser(f, historySample) }
func FuzzBinaryHistory(f *testing.F) { fuzzParser(f, readBinarySample(f)) }
