package trace

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

const (
	separators  = "\t;,| "
	swimColumns = "name, submit time, gap, input bytes, shuffle bytes, output bytes and up to two paths"
	// maxHeaderRows is the maximum number of title and header rows before the first job.
	maxHeaderRows = 10
)

func readSWIM(in *recordLimitReader, head []byte, visit func(Job) error) error {
	var text io.Reader = in
	if !bytes.ContainsRune(head, '\n') && bytes.ContainsRune(head, '\r') { // Excel for Mac uses CR line endings
		head = bytes.Map(convertCRToLF, head)
		text = transform.NewReader(in, runes.Map(convertCRToLF))
	}
	rows := newSWIMReader(text, detectSWIMSeparator(head))
	for jobCount, headerCount := 0, 0; ; {
		in.startRecord("a line", maxLineBytes)
		cells, err := rows.Read()
		switch {
		case errors.Is(err, io.EOF) && jobCount > 0:
			return nil
		case errors.Is(err, io.EOF) || headerCount > maxHeaderRows || jobCount == 0 && (errors.Is(err, csv.ErrQuote) || errors.Is(err, csv.ErrBareQuote)):
			return fmt.Errorf("%w: the file is not JSON or job history, and does not start with SWIM's columns (%s)", errNotTrace, swimColumns)
		case err != nil:
			return fmt.Errorf("after %d jobs: %w", jobCount, err)
		}
		switch cells = trimCells(cells); {
		case len(cells) == 0 || strings.HasPrefix(cells[0], "#") && (jobCount > 0 || !isHeaderRow(cells)):
		case jobCount == 0 && isHeaderRow(cells):
			headerCount++
			err = checkHeaderRow(cells)
		default:
			var job Job
			if job, err = parseSWIMJob(cells); err == nil {
				jobCount++
				err = visit(job)
			}
		}
		if err != nil {
			line, _ := rows.FieldPos(0)
			if jobCount == 0 && !hasSWIMColumnCount(cells) {
				return fmt.Errorf("%w: the file is not JSON or job history, and SWIM parsing failed at line %d: %w", errNotTrace, line, err)
			}
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
}

func convertCRToLF(r rune) rune {
	if r == '\r' {
		return '\n'
	}
	return r
}

func newSWIMReader(in io.Reader, separator rune) *csv.Reader {
	rows := csv.NewReader(in)
	rows.Comma, rows.FieldsPerRecord, rows.ReuseRecord = separator, -1, true
	rows.TrimLeadingSpace = separator != '\t' // trimming would drop empty cells between tabs
	return rows
}

// detectSWIMSeparator returns the first separator with which a row parses as a job, since spreadsheets and editors replace tabs.
// It falls back to the first separator present in head, so that the parse error identifies the correct cell.
func detectSWIMSeparator(head []byte) rune {
	for _, separator := range separators {
		rows := newSWIMReader(bytes.NewReader(head), separator)
		for cells, err := rows.Read(); !errors.Is(err, io.EOF); cells, err = rows.Read() {
			if _, err := parseSWIMJob(trimCells(cells)); err == nil {
				return separator
			}
		}
	}
	for _, separator := range separators {
		if bytes.ContainsRune(head, separator) {
			return separator
		}
	}
	return '\t'
}

func trimCells(cells []string) []string {
	used := 0
	for i := range cells {
		if cells[i] = strings.TrimSpace(cells[i]); cells[i] != "" {
			used = i + 1
		}
	}
	return cells[:used]
}

// isHeaderRow allows at most 2 words that start with a digit, so that a malformed first job is not skipped as a title.
func isHeaderRow(cells []string) bool {
	numbers := 0
	for _, word := range strings.FieldsFunc(strings.Join(cells, " "), func(r rune) bool { return strings.ContainsRune(separators, r) }) {
		if word[0] >= '0' && word[0] <= '9' {
			numbers++
		}
	}
	return numbers <= 2 && (len(cells) < 2 || !isDigits(cells[1]))
}

func isDigits(cell string) bool { return cell != "" && strings.TrimLeft(cell, "0123456789") == "" }

func checkHeaderRow(cells []string) error {
	if len(cells) < 6 {
		return nil
	}
	for i, word := range []string{"submit", "", "input", "shuffle", "output"} {
		if cell := cells[i+1]; !strings.Contains(strings.ToLower(cell), word) {
			return fmt.Errorf("column %d has header %s, but the columns must be %s", i+2, quoteExcerpt(cell), swimColumns)
		}
	}
	return nil
}

func hasSWIMColumnCount(cells []string) bool { return len(cells) >= 6 && len(cells) <= 8 }

func parseSWIMJob(cells []string) (Job, error) {
	if !hasSWIMColumnCount(cells) {
		return Job{}, fmt.Errorf("the row %s must have 6 to 8 columns (%s), found %d", quoteExcerpt(strings.Join(cells, " ")), swimColumns, len(cells))
	}
	if strings.EqualFold(cells[0], "total") {
		return Job{}, fmt.Errorf("job name %q denotes a row of totals, not a job: remove the row", cells[0])
	}
	var numbers [5]optionalInt
	for i := range numbers {
		var err error
		if numbers[i], err = parseOptionalInt(cells[i+1]); err != nil {
			return Job{}, fmt.Errorf("column %d: %w", i+2, err)
		}
	}
	if len(cells) > 6 && isDigits(cells[6]) {
		return Job{}, fmt.Errorf("column 7 is a number, but the columns must be %s: got %s", swimColumns, quoteExcerpt(cells[6]))
	}
	if !numbers[0].valid {
		return Job{}, errNoSubmitTime
	}
	submit, err := numbers[0].toDuration(time.Second)
	return Job{Name: cells[0], SubmitTime: submit, InputBytes: numbers[2].value, ShuffleBytes: numbers[3].value, OutputBytes: numbers[4].value}, err
}
