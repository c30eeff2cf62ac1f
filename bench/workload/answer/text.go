package answer

import (
	"fmt"
	"strings"

	"heddle/bench/workload/data"
)

func countWords(input ...data.File) map[string]int {
	counts := map[string]int{}
	for row := range iterateLines(input...) {
		for word := range strings.FieldsSeq(row) {
			counts[word]++
		}
	}
	return counts
}

// newDescendingCountOrder returns an IsOrdered function that requires descending counts among rows with the same first field.
func newDescendingCountOrder(getCount func(value string) string) func(before, after string) bool {
	return func(before, after string) bool {
		return getField(before, "\t", 0) != getField(after, "\t", 0) || parseInt(getCount(getField(before, "\t", 1))) >= parseInt(getCount(getField(after, "\t", 1)))
	}
}

// WordCountQuery emits the count of each word.
var WordCountQuery = Query{EmitRows: func(input []data.File, emit func(string)) { emitCounts(countWords(input...), emit) }}

// MatchCountQuery emits the count of each match of ab[a-z]*, in descending order of count.
var MatchCountQuery = Query{
	EmitRows: func(input []data.File, emit func(string)) {
		matches := map[string]int{}
		for word, count := range countWords(input...) {
			if _, rest, found := strings.Cut(word, "ab"); found {
				matches["ab"+rest] += count
			}
		}
		for match, count := range matches {
			emit(fmt.Sprintf("%d\t%s", count, match))
		}
	},
	IsOrdered: func(before, after string) bool {
		return parseInt(getField(before, "\t", 0)) >= parseInt(getField(after, "\t", 0))
	},
}

// InvertedIndexQuery emits each distinct (word, file) pair.
var InvertedIndexQuery = Query{EmitRows: func(input []data.File, emit func(string)) {
	for _, file := range input {
		for word := range countWords(file) {
			emit(word + "\t" + file.Name)
		}
	}
}}

// TermVectorQuery emits the words that occur at least 10 times in each file, in descending order of count.
var TermVectorQuery = Query{
	EmitRows: func(input []data.File, emit func(string)) {
		for _, file := range input {
			for word, count := range countWords(file) {
				if count >= 10 {
					emit(fmt.Sprintf("%s\t%s:%d", file.Name, word, count))
				}
			}
		}
	},
	IsOrdered: newDescendingCountOrder(func(value string) string { return getField(value, ":", 1) }),
}

// SequenceCountQuery emits the count of each three-word sequence in each file.
var SequenceCountQuery = Query{EmitRows: func(input []data.File, emit func(string)) {
	for _, file := range input {
		counts := map[string]int{}
		for row := range iterateLines(file) {
			for words := strings.Fields(row); len(words) >= 3; words = words[1:] {
				counts[strings.Join(words[:3], "|")]++
			}
		}
		for sequence, count := range counts {
			emit(fmt.Sprintf("%s|%s\t%d", sequence, file.Name, count))
		}
	}
}}

// RankedIndexQuery emits the files of each sequence, in descending order of count.
var RankedIndexQuery = Query{
	EmitRows: func(input []data.File, emit func(string)) {
		for row := range iterateLines(input...) {
			parts := strings.Split(getField(row, "\t", 0), "|")
			emit(strings.Join(parts[:3], "|") + "\t" + getField(row, "\t", 1) + "|" + parts[3])
		}
	},
	IsOrdered: newDescendingCountOrder(func(value string) string { return getField(value, "|", 0) }),
}
