package storage

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"heddle/bench/record"
	"heddle/bench/storage/cosbench"
	"heddle/internal/jsonfile"
	"heddle/internal/table"
)

const (
	settingsFile = "settings.json"
	resultsFile  = "workload.csv"
	timelineFile = "timeline.csv"
	// rowColumns matches COSBench's column names and order.
	rowColumns = "Stage,Op-Name,Op-Type,Op-Count,Byte-Count,Avg-ResTime,Avg-ProcTime,60%-ResTime,80%-ResTime,90%-ResTime," +
		"95%-ResTime,99%-ResTime,100%-ResTime,Throughput,Bandwidth,Succ-Ratio"
)

type resultWriter struct {
	dir      string
	mutex    sync.Mutex
	file     *os.File
	timeline *csv.Writer
}

func checkDirectoryEmpty(dir string) error {
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 {
		return fmt.Errorf("output directory %s is not empty: set --out to a new directory", dir)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func newResultWriter(workload *cosbench.Workload, options Options) (*resultWriter, error) {
	settings := map[string]any{"options": options, "workload": workload}
	if err := jsonfile.WriteFile(filepath.Join(options.Out, settingsFile), settings); err != nil {
		return nil, wrapSaveError(err)
	}
	file, err := os.Create(filepath.Join(options.Out, timelineFile))
	if err != nil {
		return nil, wrapSaveError(err)
	}
	o := &resultWriter{dir: options.Out, file: file, timeline: csv.NewWriter(file)}
	if err := o.appendTimelineRow(strings.Split("Timestamp,"+rowColumns+",Fail-Count,Work", ",")); err != nil {
		return nil, errors.Join(err, o.close())
	}
	return o, nil
}

// wrapSaveError wraps a local write error, so that a full local disk is not confused with a full Swift disk.
func wrapSaveError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("saving the results: local disk is full: %w", err)
	}
	return fmt.Errorf("saving the results: %w", err)
}

func (o *resultWriter) appendTimelineRow(cells []string) error {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return wrapSaveError(o.timeline.WriteAll([][]string{cells}))
}

func (o *resultWriter) appendSnapshot(r Row) error {
	cells := append([]string{time.Now().Format("2006-01-02T15:04:05.000Z07:00")}, r.formatCells()...)
	return o.appendTimelineRow(append(cells, strconv.FormatInt(r.Failed, 10), table.EscapeSpreadsheetCell(r.Work)))
}

func (o *resultWriter) close() error { return wrapSaveError(o.file.Close()) }

// saveSummary rewrites resultsFile and the summary file with the stages finished so far.
func (o *resultWriter) saveSummary(summary *Summary) error {
	lines := [][]string{strings.Split(rowColumns+",Status,Detailed Status", ",")}
	for _, stage := range summary.Stages {
		detail := fmt.Sprintf("%s @ %s; %s @ %s", running, stage.Started.Format(time.DateTime), stage.Status, stage.Ended.Format(time.DateTime))
		for _, row := range stage.Rows {
			lines = append(lines, append(row.formatCells(), stage.Status, detail))
		}
	}
	var text bytes.Buffer
	err := csv.NewWriter(&text).WriteAll(lines)
	if err == nil {
		err = renameio.WriteFile(filepath.Join(o.dir, resultsFile), text.Bytes(), 0o644)
	}
	if err == nil {
		err = jsonfile.WriteFile(filepath.Join(o.dir, record.SummaryFile), summary)
	}
	return wrapSaveError(err)
}

func (r Row) formatCells() []string {
	cells := []string{r.Stage, table.EscapeSpreadsheetCell(r.Name), r.Type, strconv.FormatInt(r.Count, 10), strconv.FormatInt(r.Bytes, 10)}
	for _, milliseconds := range []float64{r.Mean, r.MeanProcessing, r.P60, r.P80, r.P90, r.P95, r.P99, r.Max} {
		cells = append(cells, formatMillis(milliseconds))
	}
	succeeded := "N/A"
	if all := r.Count + r.Failed; all > 0 {
		// Rounded down, so that 100% means no failure.
		succeeded = formatDecimal(float64(r.Count*10_000/all)/100) + "%"
	}
	return append(cells, formatDecimal(r.computeRate(r.Count)), formatDecimal(r.computeRate(r.Bytes)), succeeded)
}

func formatDecimal(number float64) string {
	return strconv.FormatFloat(math.Round(number*100)/100, 'f', -1, 64)
}

func formatMillis(milliseconds float64) string {
	if milliseconds == 0 {
		return "N/A"
	}
	return formatDecimal(milliseconds)
}
