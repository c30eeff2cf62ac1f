package task

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

const (
	// maxCombinerBytes is the combiner's flush threshold. maxBufferedBytes limits a reducer's buffered values per key.
	maxCombinerBytes = 24 << 20
	maxBufferedBytes = 64 << 20
	// entryOverheadBytes is the approximate memory overhead of a string in a map or slice.
	entryOverheadBytes = 48
)

// combiner sums values by key. It may emit a key more than once, so the reducer must sum again.
type combiner struct {
	writeSum func(key string, sum int64)
	sums     map[string]int64
	bytes    int
}

func newCombiner(write func(key string, sum int64)) *combiner {
	return &combiner{writeSum: write, sums: map[string]int64{}}
}

func (t *combiner) addCount(key []byte, n int64) {
	before := len(t.sums)
	t.sums[string(key)] += n
	if len(t.sums) > before {
		if t.bytes += len(key) + entryOverheadBytes; t.bytes > maxCombinerBytes {
			t.flushSums()
		}
	}
}

func (t *combiner) flushSums() {
	for _, key := range slices.Sorted(maps.Keys(t.sums)) {
		t.writeSum(key, t.sums[key])
	}
	clear(t.sums)
	t.bytes = 0
}

// bufferedBytes counts the memory that a reducer uses for one key.
type bufferedBytes int

func (h *bufferedBytes) addValue(key, value []byte) error {
	if *h += bufferedBytes(len(value) + entryOverheadBytes); *h > maxBufferedBytes {
		return fmt.Errorf("the values of key %.40q exceed the limit of %d MiB", key, maxBufferedBytes>>20)
	}
	return nil
}

func parseInt(fieldName string, text []byte) (int64, error) {
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s: %.40q is not an integer", fieldName, text)
	}
	return n, nil
}

func (s *stream) addFields(first int, sums ...*int64) error {
	for i, sum := range sums {
		n, err := parseInt("count", s.getField(first+i))
		if err != nil {
			return err
		}
		*sum += n
	}
	return nil
}

func sumCounts(s *stream) error {
	for key, rows := range s.iterateGroups() {
		var total int64
		for range rows {
			if err := s.addFields(1, &total); err != nil {
				return err
			}
		}
		s.printf("%s\t%d\n", key, total)
	}
	return nil
}

func copyRows(s *stream) error {
	for s.nextRow() {
		s.printf("%s\n", s.row)
	}
	return nil
}

func deduplicateRows(s *stream) error {
	var previous []byte
	for s.nextRow() {
		if !bytes.Equal(s.row, previous) {
			s.printf("%s\t%s\n", s.getField(0), s.getField(1))
			previous = append(previous[:0], s.row...)
		}
	}
	return nil
}
