// Package answer computes the expected output of each benchmark and verifies the actual output. It is an independent
// reference implementation for generated input, and shares no code or constants with package task.
package answer

import (
	"bufio"
	"fmt"
	"hash/maphash"
	"io"
	"iter"
	"strconv"
	"strings"

	"heddle/bench/workload/data"
)

const maxRowBytes = 64 << 20

// Query is the reference implementation of a benchmark.
type Query struct {
	// EmitRows calls emit for each expected output row, in any order.
	EmitRows func(input []data.File, emit func(row string))
	// IsOrdered, if set, reports whether the row after may follow the row before.
	IsOrdered func(before, after string) bool
	// FixedSizeRecords is true if the output consists of data.RecordBytes records instead of lines.
	FixedSizeRecords bool
}

// Answer is a constant-size digest of the expected output.
type Answer struct {
	query Query
	rows  digest
}

// digest is an order-independent hash of a multiset of rows.
type digest struct {
	seed  maphash.Seed
	count int
	sum   uint64
}

func (d *digest) addRow(row string) { d.count, d.sum = d.count+1, d.sum+maphash.String(d.seed, row) }

// ComputeAnswer runs the query on input.
func (q Query) ComputeAnswer(input []data.File) Answer {
	a := Answer{q, digest{seed: maphash.MakeSeed()}}
	q.EmitRows(input, a.rows.addRow)
	return a
}

// Verifier compares one job's output with an Answer.
type Verifier struct {
	answer                 Answer
	rows                   digest
	lastRow, orderMismatch string
}

// NewVerifier returns a Verifier that has read no rows.
func (a Answer) NewVerifier() *Verifier { return &Verifier{answer: a, rows: digest{seed: a.rows.seed}} }

// ReadOutput consumes one output file. Files must be passed in name order.
func (c *Verifier) ReadOutput(file io.Reader) error {
	query, rows := c.answer.query, bufio.NewScanner(file)
	rows.Buffer(make([]byte, 64<<10), maxRowBytes)
	if query.FixedSizeRecords {
		rows.Split(scanRecords)
	}
	for rows.Scan() {
		row := rows.Text()
		if !query.FixedSizeRecords {
			// Hadoop Streaming appends a tab to a row with an empty value.
			row = strings.TrimSuffix(row, "\t")
		}
		if query.IsOrdered != nil && c.rows.count > 0 && c.orderMismatch == "" && !query.IsOrdered(c.lastRow, row) {
			c.orderMismatch = fmt.Sprintf("wrong order: row %d, %.60q, comes after %.60q", c.rows.count+1, row, c.lastRow)
		}
		c.rows.addRow(row)
		c.lastRow = row
	}
	return rows.Err()
}

// DescribeMismatch describes how the output read so far differs from the Answer, or returns "" if it matches.
func (c *Verifier) DescribeMismatch() string {
	switch expected := c.answer.rows; {
	case c.rows.count != expected.count:
		return fmt.Sprintf("wrong output: %d rows, expected %d", c.rows.count, expected.count)
	case c.rows.sum != expected.sum:
		return fmt.Sprintf("wrong output: %d rows as expected, but not the right ones", expected.count)
	}
	return c.orderMismatch
}

func scanRecords(text []byte, atEOF bool) (int, []byte, error) {
	if len(text) == 0 || len(text) < data.RecordBytes && !atEOF {
		return 0, nil, nil
	}
	size := min(len(text), data.RecordBytes)
	return size, text[:size], nil
}

// iterateLines yields the lines of input. Like Hadoop, it skips files whose name starts with "_".
func iterateLines(input ...data.File) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, file := range input {
			if strings.HasPrefix(file.Name, "_") {
				continue
			}
			for row := range file.Rows {
				if !yield(strings.TrimSuffix(string(row), "\n")) {
					return
				}
			}
		}
	}
}

// parseInt ignores parse errors: generated input is always valid, and invalid output fails the digest comparison.
func parseInt(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func emitCounts(counts map[string]int, emit func(string)) {
	for key, count := range counts {
		emit(key + "\t" + strconv.Itoa(count))
	}
}

// getField returns the field of row at index n, or "" if n is out of range.
func getField(row, separator string, n int) string {
	for field := range strings.SplitSeq(row, separator) {
		if n--; n < 0 {
			return field
		}
	}
	return ""
}
