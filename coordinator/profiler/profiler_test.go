package profiler

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"

	"heddle/internal/config"
	"heddle/internal/hadoop/yarn"
	"heddle/internal/model"
)

func TestCostPrefersSamplesAndWaitsForCountersUntilTimeout(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.URL.Path, "job_1_1") {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, `{"jobCounters": {"counterGroup": [{"counter": [{"name": "CPU_MILLISECONDS", "totalCounterValue": 4000}, {"name": "HDFS_BYTES_READ", "totalCounterValue": 100}]}]}}`)
	}))
	defer server.Close()
	log, logHook := logtest.NewNullLogger()
	p, err := New(new(config.Deployment), log)
	require.NoError(t, err)
	p.histories["a"] = yarn.NewHistoryClient(server.URL, nil, nil)
	computeCost := func(app string, age time.Duration) *model.Cost {
		if cost, ok := p.computeCost(t.Context(), finishedJob{model.Job{Cluster: "a"}, []string{app}, 10, time.Now().Add(-age)}); ok {
			return &cost
		}
		return nil
	}

	require.Nil(t, computeCost("application_1_1", 0))
	require.Equal(t, &model.Cost{Seconds: 10, CPUSeconds: 4, DiskBytes: 100}, computeCost("application_1_1", 2*sampleDelay))
	p.RecordCPUSamples("vm1", map[string]float64{"application_1_1": 2, "application_1_2": 1})
	p.RecordCPUSamples("vm2", map[string]float64{"application_1_1": 3})
	require.Equal(t, &model.Cost{Seconds: 10, CPUSeconds: 5, DiskBytes: 100}, computeCost("application_1_1", 2*sampleDelay))

	require.Nil(t, computeCost("application_1_2", 2*sampleDelay))
	require.Empty(t, logHook.AllEntries())
	require.Equal(t, &model.Cost{Seconds: 10, CPUSeconds: 1}, computeCost("application_1_2", 2*countersTimeout))
	require.Contains(t, logHook.LastEntry().Message, "without the counters of application_1_2")
}
