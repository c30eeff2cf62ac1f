package storage

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/csv"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/bench/storage/rate"
	"heddle/internal/swift"
)

func (f *fakeSwift) runWorks(t *testing.T, works ...string) *Summary {
	t.Helper()
	summary, err := Run(t.Context(), buildWorkload(t, works...), f.newOptions(t))
	require.NoError(t, err)
	return summary
}

func TestBulkOperationsProcessEachItemOnce(t *testing.T) {
	f := newFakeSwift(t)
	const config = ` workers="5" config="containers=r(1,2);objects=r(1,3)"/>`
	f.runWorks(t, `<work type="init" workers="3" config="containers=r(1,2);objects=r(0,0)"/>`, `<work type="prepare"`+config)
	require.Equal(t, []string{"c1", "c1/o1", "c1/o2", "c1/o3", "c2", "c2/o1", "c2/o2", "c2/o3"}, f.listItemNames())
	for _, item := range f.listItemNames() {
		require.Equal(t, 1, f.requestCounts["PUT "+item], item)
	}
	f.runWorks(t, `<work type="cleanup"`+config)
	require.Equal(t, []string{"c1", "c2"}, f.listItemNames())
	f.runWorks(t, prepareWorkXML, disposeWorkXML)
	require.Equal(t, []string{"c2"}, f.listItemNames(), "dispose must delete marked objects from an earlier run, and their container")
}

func TestWorkStopsAtTotalOpsOrTotalBytes(t *testing.T) {
	f := newFakeSwift(t)
	require.EqualValues(t, 96, getLastStageRow(f.runWorks(t, prepareWorkXML, buildReadWorkXML(`workers="8" totalOps="100"`))).Count)
	require.EqualValues(t, 1200, getLastStageRow(f.runWorks(t, buildReadWorkXML(`workers="2" totalBytes="1100"`))).Bytes)

	summary, err := Run(t.Context(), buildWorkload(t, buildReadWorkXML(`workers="1" totalBytes="9" config="containers=c(7)"`), prepareWorkXML), f.newOptions(t))
	require.ErrorContains(t, err, "totalBytes is unreachable")
	require.Equal(t, Terminated, summary.Status)
	require.Len(t, summary.Stages, 1)
}

func TestEachOperationTypeSendsExpectedRequests(t *testing.T) {
	f, sourceDirectory := newFakeSwift(t), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(sourceDirectory, "a b?#%.txt"), []byte("hello"), 0o600))
	buildSingleRequestWork := func(kind, config string) string {
		return fmt.Sprintf(`<work workers="1" totalOps="1" afr="0"><operation type="%s" config="%s"/></work>`, kind, config)
	}
	f.runWorks(t, prepareWorkXML, buildSingleRequestWork("write", "objects=c(5);content=zero;chunked=true"), buildSingleRequestWork("write", "objects=c(6);sizes=c(0)B"),
		buildSingleRequestWork("delete", "objects=c(2)"), buildSingleRequestWork("delete", "objects=c(2)"), buildSingleRequestWork("list", "objects=c(3)"), buildSingleRequestWork("list", "objects="),
		buildSingleRequestWork("filewrite", "hashCheck=true;files="+sourceDirectory))
	require.Equal(t, []string{"c1", "c1/a b?#%.txt", "c1/o1", "c1/o3", "c1/o4", "c1/o5", "c1/o6"}, f.listItemNames())
	require.Equal(t, make([]byte, 100), f.items["c1/o5"].body)
	require.Empty(t, f.items["c1/o6"].body)
	require.Equal(t, 1, f.requestCounts["HEAD c1/o3"])
	require.Equal(t, "hello!!!!5d41402abc4b2a76b9719d911017c592!!!!", string(f.items["c1/a b?#%.txt"].body))
	body := f.items["c1/o1"].body
	require.Equal(t, fmt.Sprintf("!!!!%x!!!!", md5.Sum(body[:60])), string(body[60:]))
}

func TestVerifierAcceptsAnyChunkSize(t *testing.T) {
	body, err := io.ReadAll(appendTrailer(strings.NewReader(strings.Repeat("abc", 50))))
	require.NoError(t, err)
	for size := 1; size <= len(body); size++ {
		v := newChecksumVerifier()
		_, err := io.CopyBuffer(v, struct{ io.Reader }{bytes.NewReader(body)}, make([]byte, size))
		require.NoError(t, err)
		require.True(t, v.hasTrailer() && v.isChecksumValid(), "chunk size %d", size)
	}
}

func TestChecksumMismatchFailsOnlyItsStage(t *testing.T) {
	f := newFakeSwift(t)
	f.runWorks(t, prepareWorkXML)
	f.items["c1/o2"].body[0] ^= 1
	summary, err := Run(t.Context(), buildWorkload(t, buildReadWorkXML(`workers="1" totalOps="4" afr="1000000"`), disposeWorkXML), f.newOptions(t))
	require.ErrorContains(t, err, "1 reads had a wrong checksum")
	require.Equal(t, []string{Failed, Failed, Completed}, []string{summary.Status, summary.Stages[0].Status, summary.Stages[1].Status})
	require.InDelta(t, 0.25, summary.Arms["storage"]["storage_error_fraction"], 1e-9)
}

func TestUnmarkedObjectsAreNotModified(t *testing.T) {
	f := newFakeSwift(t)
	f.putUserItems("c1", "c1/o01", "c1/o02", "c1/o03", "c1/o3")
	for _, work := range []string{prepareWorkXML, `<work type="cleanup" workers="1"/>`, `<work workers="1" totalOps="9"><operation type="delete"/></work>`} {
		_, err := Run(t.Context(), buildWorkload(t, work), f.newOptions(t))
		require.ErrorContains(t, err, `would overwrite or delete "c1/o3"`)
	}
	require.EqualValues(t, 1, getLastStageRow(f.runWorks(t, buildReadWorkXML(`workers="1" totalOps="1" config="objects=c(3)"`))).Unchecked)
	require.Equal(t, "a user's data", string(f.items["c1/o3"].body))

	f.items = map[string]storedItem{}
	f.putUserItems("c1")
	f.runWorks(t, prepareWorkXML, `<work type="cleanup" workers="1"/>`, disposeWorkXML)
	require.Equal(t, []string{"c1"}, f.listItemNames(), "a pre-existing container must not be deleted")

	f.items = map[string]storedItem{}
	f.runWorks(t, prepareWorkXML)
	f.putUserItems("c1/notes")
	f.runWorks(t, disposeWorkXML)
	require.Equal(t, []string{"c1", "c1/notes"}, f.listItemNames())

	options := f.newOptions(t)
	options.Overwrite = true
	_, err := Run(t.Context(), buildWorkload(t, disposeWorkXML), options)
	require.NoError(t, err)
	require.Equal(t, []string{"c1", "c1/notes"}, f.listItemNames(), "c1/notes matches no selector and must not be deleted")
	f.items = map[string]storedItem{}
	f.putUserItems("c1", "c1/o3")
	options.Out = t.TempDir()
	_, err = Run(t.Context(), buildWorkload(t, `<work type="cleanup" workers="1"/>`, disposeWorkXML), options)
	require.NoError(t, err)
	require.Empty(t, f.listItemNames())
}

// In a closed loop, this stall would affect only 1 of 100 requests and not change P95.
func TestOpenLoopP95IncludesServerStall(t *testing.T) {
	f := newFakeSwift(t)
	f.runWorks(t, prepareWorkXML)
	var requestCount atomic.Int64
	var stall sync.Once
	f.injectFault = func(http.ResponseWriter, *http.Request) bool {
		if requestCount.Add(1) > 20 {
			stall.Do(func() { time.Sleep(time.Second) })
		}
		return false
	}
	options := f.newOptions(t)
	options.Rate = 50
	summary, err := Run(t.Context(), buildWorkload(t, buildReadWorkXML(`workers="1" runtime="2"`)), options)
	require.NoError(t, err)
	require.EqualValues(t, 100, getLastStageRow(summary).Count, "the stall must not reduce the request count")
	require.Greater(t, getLastStageRow(summary).P95, 800.0)
	require.Equal(t, getLastStageRow(summary).P95, summary.Arms["storage"]["storage_get_p95_ms"])
}

func TestRateFollowsSeriesAndMetricsExcludeRampUp(t *testing.T) {
	f := newFakeSwift(t)
	f.runWorks(t, prepareWorkXML)
	options := f.newOptions(t)
	options.Rate, options.Series = 40, []rate.Point{{Time: 0, Value: 5}, {Time: 1, Value: 10}}
	summary, err := Run(t.Context(), buildWorkload(t, buildReadWorkXML(`workers="1" rampup="1" runtime="1" config="objects=c(1)"`)), options)
	require.NoError(t, err)
	require.EqualValues(t, 30, getLastStageRow(summary).Count)
	require.Equal(t, 50, f.requestCounts["GET c1/o1"])
}

func TestFailuresAreCountedByCause(t *testing.T) {
	f := newFakeSwift(t)
	f.runWorks(t, prepareWorkXML)
	f.injectFault = func(w http.ResponseWriter, r *http.Request) bool {
		status, faulty := map[string]int{"o1": 507, "o2": 503}[filepath.Base(r.URL.Path)]
		if faulty {
			w.WriteHeader(status)
		}
		return faulty
	}
	summary, err := Run(t.Context(), buildWorkload(t, buildReadWorkXML(`workers="1" totalOps="8"`)), f.newOptions(t))
	require.ErrorContains(t, err, "4 of 8 requests failed")
	require.Equal(t, map[swift.Cause]int64{swift.DiskFull: 2, swift.Unavailable: 2}, getLastStageRow(summary).Failures)
	require.ErrorContains(t, wrapSaveError(&os.PathError{Err: syscall.ENOSPC}), "local disk is full")
}

func TestCanceledRunSavesPartialResults(t *testing.T) {
	f := newFakeSwift(t)
	f.runWorks(t, prepareWorkXML)
	ctx, cancel := context.WithCancel(t.Context())
	var requestCount atomic.Int64
	f.injectFault = func(http.ResponseWriter, *http.Request) bool {
		if requestCount.Add(1) == 5 {
			cancel()
		}
		return false
	}
	options := f.newOptions(t)
	summary, err := Run(ctx, buildWorkload(t, buildReadWorkXML(`workers="1" runtime="600"`), disposeWorkXML), options)
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, Cancelled, summary.Status)
	require.GreaterOrEqual(t, getLastStageRow(summary).Count, int64(4))
	require.Zero(t, getLastStageRow(summary).Failed)
	_, err = Run(t.Context(), buildWorkload(t, disposeWorkXML), options)
	require.ErrorContains(t, err, "is not empty")
}

func TestOutputFilesRedactSecretsAndEscapeFormulas(t *testing.T) {
	f, triggerFile := newFakeSwift(t), filepath.Join(t.TempDir(), "touched")
	text := `<workload trigger="touch ` + triggerFile + `"><storage type="ampli" config="token=token-of-the-file"/>
		<auth type="swauth" config="username=u;password=key-of-the-file;auth_url=` + f.URL + `/auth/v1.0"/>
		<workflow><workstage name="a,b"><work name="@x" workers="1" totalOps="3"><operation type="list" config="name==1+1"/></work></workstage></workflow></workload>`
	options := f.newOptions(t)
	options.Credentials = swift.Credentials{}
	_, err := Run(t.Context(), loadWorkload(t, text), options)
	require.ErrorContains(t, err, `line 1: the storage type is "ampli"`)
	options.OnSwift = true
	_, err = Run(t.Context(), loadWorkload(t, text), options)
	require.NoError(t, err)
	require.NoFileExists(t, triggerFile)

	contents := map[string]string{}
	for _, name := range []string{settingsFile, resultsFile, timelineFile, "summary.json"} {
		text, err := os.ReadFile(filepath.Join(options.Out, name))
		require.NoError(t, err)
		require.NotContains(t, string(text), "-of-the-", name)
		contents[name] = string(text)
	}
	require.Contains(t, contents[settingsFile], `"key": "****"`)
	require.Contains(t, contents[timelineFile], ",'@x\n")
	rows, err := csv.NewReader(strings.NewReader(contents[resultsFile])).ReadAll()
	require.NoError(t, err)
	require.Equal(t, []string{"s1-a,b", "'=1+1", "list", "3"}, rows[1][:4])
	require.Equal(t, []string{"Succ-Ratio", "100%", Completed}, []string{rows[0][15], rows[1][15], rows[1][16]})
}
