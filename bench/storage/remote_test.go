package storage

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"

	"heddle/internal/swift"
)

// TestMain runs the test binary as a driver process if its last argument is DriverFlag.
func TestMain(m *testing.M) {
	if os.Args[len(os.Args)-1] != "--"+DriverFlag {
		os.Exit(m.Run())
	}
	if err := RunDriver(context.Background(), os.Stdin, os.Stdout, "", logrus.New()); err != nil {
		logrus.Fatal(err)
	}
}

func TestDistributedLoadMatchesLocalLoad(t *testing.T) {
	for _, perSecond := range []float64{0, 200} {
		var calls []map[string]int
		for _, via := range [][]string{nil, {os.Args[0], os.Args[0]}} {
			f := newFakeSwift(t)
			options := f.newOptions(t)
			options.Rate, options.Via = perSecond, via
			summary, err := Run(t.Context(), buildWorkload(t, prepareWorkXML, buildReadWorkXML(`workers="3" totalOps="90" config="objects=u(1,4)"`)), options)
			require.NoError(t, err)
			require.Equal(t, []int64{90, 9000}, []int64{getLastStageRow(summary).Count, getLastStageRow(summary).Bytes})
			delete(f.requestCounts, "HEAD ") // Each driver authenticates separately.
			calls = append(calls, f.requestCounts)
		}
		require.Equal(t, calls[0], calls[1])
	}
}

func TestHistogramsAndFailuresAreMerged(t *testing.T) {
	f := newFakeSwift(t)
	f.runWorks(t, prepareWorkXML)
	f.injectFault = func(_ http.ResponseWriter, r *http.Request) bool {
		if filepath.Base(r.URL.Path) == "o3" {
			time.Sleep(300 * time.Millisecond)
		}
		return false
	}
	options := f.newOptions(t)
	options.Via = []string{os.Args[0], os.Args[0], os.Args[0]}
	// The three drivers read objects 1-2, 3-4 and 5. Object 5 does not exist.
	summary, err := Run(t.Context(), buildWorkload(t, buildReadWorkXML(`workers="3" totalOps="6" afr="500000" division="object" config="objects=r(1,5)"`)), options)
	require.NoError(t, err)
	row := getLastStageRow(summary)
	require.Equal(t, map[swift.Cause]int64{swift.NotFound: 2}, row.Failures)
	require.EqualValues(t, 4, row.Count)
	require.GreaterOrEqual(t, row.P95, 300.0)
	require.GreaterOrEqual(t, row.Seconds, 0.3)
}

func TestDriverStartFailureTerminatesRun(t *testing.T) {
	f := newFakeSwift(t)
	for via, expected := range map[string]string{"false": "no report from", "/no/such/program": "no such file", os.Args[0]: "expected other"} {
		options := f.newOptions(t)
		options.Via, options.Version = []string{via}, "other"
		summary, err := Run(t.Context(), buildWorkload(t, buildReadWorkXML(`workers="2" runtime="600"`)), options)
		require.ErrorContains(t, err, expected)
		require.Equal(t, Terminated, summary.Status)
	}
}
