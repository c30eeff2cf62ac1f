package report

import (
	"encoding/base64"
	"encoding/xml"
	"html"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/bench/record"
	"heddle/internal/agentapi"
)

// readEmbeddedFiles decodes the download links of the page at path, keyed by file name.
func readEmbeddedFiles(t *testing.T, path string) map[string]string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	files := map[string]string{}
	for _, link := range regexp.MustCompile(`download="([^"]*)" href="[^,]*,([^"]*)"`).FindAllStringSubmatch(string(text), -1) {
		file, err := base64.StdEncoding.DecodeString(html.UnescapeString(link[2]))
		require.NoError(t, err)
		files[link[1]] = string(file)
	}
	return files
}

func renderEmbeddedFiles(t *testing.T, trials ...record.Trial) map[string]string {
	dir := writeRunDir(t, trials...)
	_, err := WriteReport(dir)
	require.NoError(t, err)
	return readEmbeddedFiles(t, filepath.Join(dir, record.ReportFile))
}

func TestPlotsEmbedExpectedCSVRows(t *testing.T) {
	full := newTrial("heddle", 1, 60)
	full.VCPUChanges = []agentapi.AuditEntry{{Time: full.Started.Add(15 * time.Second), VM: "y", After: 1}}
	full.Pool = &record.Pool{Allocations: []record.VCPUAllocation{{From: 0, VCPUs: map[string]int{"a": 4}}, {From: 20, VCPUs: map[string]int{"a": 6}}}}
	full.Storage = &record.Storage{SLAMillis: 150, Seconds: []record.StorageSecond{{Requests: 2, GetMillis: []float64{10, 200}}}}
	full.Energy = &record.Energy{Joules: 2500, Source: "dcmi"}
	files := renderEmbeddedFiles(t, newTrial("stock", 1, 120), newTrial("stock", 2, 100), newTrial("stock", 3, 150), full)
	for name, rows := range map[string]string{
		"speed-up": "stock,median,0,1\nstock,range,0.8,1.2\nheddle,median,0,2\n", "locality": "'2-5 blocks,heddle,0,50\n",
		"job-times": "heddle,30,50\nheddle,50,100\n", "get-times": "heddle,200,100\n", "get-p95": "heddle,1,200\nSLA,0,150\n",
		"energy": "heddle,median,0,2.5\n", "shares-heddle": "cluster a,20,6\ncluster a,60,6\n",
		"cores-heddle": "y,base vCPUs,0,15\ny,one more,15,60\n", "jobs-stock": "two,in YARN,10,120\n",
	} {
		require.Contains(t, files[name+".csv"], rows, name)
		require.NoError(t, xml.Unmarshal([]byte(files[name+".svg"]), new(struct{})), name)
	}
	fileNames := slices.Sorted(maps.Keys(renderEmbeddedFiles(t, newTrial("stock", 1, 60))))
	require.Len(t, fileNames, 8, "expected files only for plots with data, actual %v", fileNames)
}

func TestPlotsEscapeJobNames(t *testing.T) {
	named := newTrial("heddle", 1, 60)
	named.Jobs[0].Name, named.Jobs[1].Name = "<script>go()</script>", " =SUM(A1,\x00\"x\")"
	files := renderEmbeddedFiles(t, named)
	require.Contains(t, files["jobs-heddle.csv"], "<script>go()</script>,in YARN,0,30\n\"' =SUM(A1,\x00\"\"x\"\")\",in YARN")
	var svg struct {
		Text []string `xml:"g>text"`
	}
	require.NoError(t, xml.Unmarshal([]byte(files["jobs-heddle.svg"]), &svg))
	require.Contains(t, svg.Text, named.Jobs[0].Name)
	require.NotContains(t, files["jobs-heddle.svg"], "<script")
}

func TestSpeedupBaselineIsFirstArmWithCompletedJob(t *testing.T) {
	stalled := newTrial("stock", 1, 0)
	stalled.Jobs[0].Error, stalled.Jobs[1].Error = "lost", "lost"
	require.Contains(t, renderEmbeddedFiles(t, stalled, newTrial("heddle", 1, 60))["speed-up.csv"], "heddle,median,0,1\n")
}

func TestWriteRendersPageWhenAllJobsFail(t *testing.T) {
	failed := newTrial("stock", 1, 0)
	failed.Jobs[0].Error, failed.Jobs[1].Error = "lost", "lost"
	require.Contains(t, renderEmbeddedFiles(t, failed)["jobs-stock.csv"], "one,failed,0,30")
}
