// Package task implements the benchmarks' Hadoop Streaming mappers and reducers. Mappers combine within a fixed
// memory limit and reducers stream sorted rows, so memory use is independent of the input size.
package task

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
)

const maxRowBytes = 16 << 20

type program struct{ mapper, reducer func(*stream) error }

func listPrograms() map[string]program {
	return map[string]program{
		"grep":                {grepRows, nil},
		"select":              {selectByRank, nil},
		"aggregation":         {combineRevenue, reduceRevenue},
		"join":                {tagTables, joinTables},
		"join-sum":            {copyRows, sumVisitors},
		"join-sort":           {keyByRevenue, dropSortKey},
		"invertedindex":       {indexWords, deduplicateRows},
		"termvectorperhost":   {countTerms, rankTerms},
		"sequencecount":       {countSequences, sumCounts},
		"rankedinvertedindex": {keyByCount, listByCount},
		"selfjoin":            {splitLastItem, pairItems},
		"adjlist":             {emitBothDirections, listNeighbors},
		"histogram_movies":    {binMovies, sumCounts},
		"histogram_ratings":   {binRatings, sumCounts},
		"classification":      {classifyMovies, nil},
		"kmeans":              {assignMovies, selectCentroids},
		"replay":              {replayRows, replayRows},
	}
}

// Run runs one task from in to out. args holds the program name, "map" or "reduce", and the task's arguments.
func Run(args []string, in io.Reader, out io.Writer) error {
	if len(args) < 2 {
		return fmt.Errorf(`expected a program name followed by "map" or "reduce", got arguments %.80q`, args)
	}
	found := listPrograms()[args[0]]
	run := map[string]func(*stream) error{"map": found.mapper, "reduce": found.reducer}[args[1]]
	if run == nil {
		return fmt.Errorf("unknown task %q for program %q", args[1], args[0])
	}
	s := &stream{args: args[2:], in: bufio.NewScanner(in), out: bufio.NewWriterSize(out, 64<<10)}
	s.in.Buffer(make([]byte, 256<<10), maxRowBytes+len("\n"))
	err := run(s)
	switch {
	// The scanner returns a partial row before it reports an error, so its error takes precedence over err.
	case errors.Is(s.in.Err(), bufio.ErrTooLong):
		return fmt.Errorf("row %d: longer than the limit of %d MiB", s.lineNumber+1, maxRowBytes>>20)
	case s.in.Err() != nil:
		return s.in.Err()
	case err != nil && s.lineNumber > 0:
		return fmt.Errorf("row %d: %w", s.lineNumber, err)
	case err != nil:
		return err
	}
	return s.out.Flush()
}

// stream holds a task's input and output. out retains the first write error and returns it from Flush.
type stream struct {
	args       []string
	in         *bufio.Scanner
	lineNumber int
	row        []byte
	out        *bufio.Writer
}

func (s *stream) nextRow() bool {
	for s.in.Scan() {
		s.lineNumber++
		if s.row = s.in.Bytes(); len(s.row) > 0 {
			return true
		}
	}
	s.row = nil
	return false
}

func (s *stream) getField(n int) []byte { return getColumn(s.row, '\t', n) }

// iterateGroups yields each group of consecutive rows with the same first field. The caller must consume the entire group through s.row.
func (s *stream) iterateGroups() iter.Seq2[[]byte, func(func() bool)] {
	return func(yield func([]byte, func(func() bool)) bool) {
		var key []byte
		rows := func(yieldRow func() bool) {
			for s.row != nil && bytes.Equal(s.getField(0), key) && yieldRow() {
				s.nextRow()
			}
		}
		for s.nextRow(); s.row != nil; {
			if key = append(key[:0], s.getField(0)...); !yield(key, rows) {
				return
			}
		}
	}
}

func (s *stream) printf(format string, args ...any) { fmt.Fprintf(s.out, format, args...) }

// getColumn returns the field of row at the zero-based index n, or nil if n is out of range.
func getColumn(row []byte, separator byte, n int) []byte {
	for range n {
		_, row, _ = bytes.Cut(row, []byte{separator})
	}
	field, _, _ := bytes.Cut(row, []byte{separator})
	return field
}

// cutLast is bytes.Cut at the last separator.
func cutLast(row []byte, separator byte) (before, after []byte, found bool) {
	if i := bytes.LastIndexByte(row, separator); i >= 0 {
		return row[:i], row[i+1:], true
	}
	return row, nil, false
}

// encodeDescendingKey returns a key that, formatted as %016x, sorts lexically in descending order of n.
func encodeDescendingKey(n int64) uint64 { return uint64(n) ^ (1<<63 - 1) }
