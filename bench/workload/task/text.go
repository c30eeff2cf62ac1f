package task

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"os"
	"path"
	"slices"
)

// minTermCount is the frequency threshold of PUMA's Term-Vector.
const minTermCount = 10

// splitWords splits row at the same delimiters as Java's StringTokenizer.
func splitWords(row []byte) iter.Seq[[]byte] {
	return bytes.FieldsFuncSeq(row, func(r rune) bool { return r == ' ' || r == '\t' || r == '\r' || r == '\f' })
}

// countKeysInFile counts the keys that extractKeys yields for each row, and writes them with the name of the map's input file.
func countKeysInFile(s *stream, extractKeys func(row []byte) iter.Seq[[]byte], write func(key, file string, count int64)) error {
	file := os.Getenv("mapreduce_map_input_file")
	if file == "" {
		return errors.New("mapreduce_map_input_file is not set: this mapper requires a single input file and its name")
	}
	file = path.Base(file)
	counts := newCombiner(func(key string, count int64) { write(key, file, count) })
	for s.nextRow() {
		for key := range extractKeys(s.row) {
			counts.addCount(key, 1)
		}
	}
	counts.flushSums()
	return nil
}

func indexWords(s *stream) error {
	return countKeysInFile(s, splitWords, func(word, file string, _ int64) { s.printf("%s\t%s\n", word, file) })
}

func countTerms(s *stream) error {
	return countKeysInFile(s, splitWords, func(word, file string, count int64) { s.printf("%s\t%s\t%d\n", file, word, count) })
}

// rankTerms receives each host's words in sorted order, so it buffers only those that reach minTermCount.
func rankTerms(s *stream) error {
	type term struct {
		word  string
		count int64
	}
	for host, rows := range s.iterateGroups() {
		var terms []term
		var current term
		var size bufferedBytes
		for range rows {
			if word := s.getField(1); string(word) != current.word {
				current = term{word: string(word)}
			}
			before := current.count
			if err := s.addFields(2, &current.count); err != nil {
				return err
			}
			if before >= minTermCount {
				terms[len(terms)-1] = current
			} else if current.count >= minTermCount {
				if err := size.addValue(host, s.getField(1)); err != nil {
					return err
				}
				terms = append(terms, current)
			}
		}
		slices.SortStableFunc(terms, func(a, b term) int { return cmp.Compare(b.count, a.count) })
		for _, t := range terms {
			s.printf("%s\t%s:%d\n", host, t.word, t.count)
		}
	}
	return nil
}

func iterateSequences(row []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var first, second, key []byte
		for third := range splitWords(row) {
			if first != nil {
				key = append(append(append(append(append(key[:0], first...), '|'), second...), '|'), third...)
				if !yield(key) {
					return
				}
			}
			first, second = second, third
		}
	}
}

func countSequences(s *stream) error {
	return countKeysInFile(s, iterateSequences, func(sequence, file string, count int64) { s.printf("%s|%s\t%d\n", sequence, file, count) })
}

func keyByCount(s *stream) error {
	for s.nextRow() {
		key, text, _ := bytes.Cut(s.row, []byte("\t"))
		sequence, file, found := cutLast(key, '|')
		count, err := parseInt("count", text)
		if !found || err != nil {
			return fmt.Errorf("expected words|file, a tab and a count (the sequencecount output format), got %.40q", s.row)
		}
		s.printf("%s\t%016x\t%d|%s\n", sequence, encodeDescendingKey(count), count, file)
	}
	return nil
}

func listByCount(s *stream) error {
	for s.nextRow() {
		s.printf("%s\t%s\n", s.getField(0), s.getField(2))
	}
	return nil
}
