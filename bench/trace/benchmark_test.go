package trace

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func BenchmarkSummarize(b *testing.B) {
	const million = 1_000_000
	for _, c := range []struct {
		name, job string
		jobs      int
	}{
		{"swim", "job123456\t86400\t3\t740773000\t2339561\t627471\n", million},
		{"sls", `{"job.id":"job_1","job.start.ms":5,"job.queue.name":"q","job.tasks":[{"container.host":"/r/n","container.duration.ms":900}]}`, million},
		{"rumen", `{"jobID":"job_1","submitTime":5,"mapTasks":[{"inputBytes":9,"attempts":[{"result":"SUCCESS","startTime":6,"finishTime":9}]}]}`, million},
		{"jhist", readBinarySample(b), 1},
	} {
		b.Run(c.name, func(b *testing.B) {
			path := writeFile(b, b.TempDir(), "trace", strings.Repeat(c.job, c.jobs))
			b.SetBytes(int64(len(c.job) * c.jobs))
			b.ReportAllocs()
			for b.Loop() {
				summary, err := SummarizeTrace(path)
				require.NoError(b, err)
				require.EqualValues(b, c.jobs, summary.Jobs)
			}
		})
	}
}
