package answer

import (
	"fmt"
	"slices"
	"strings"

	"heddle/bench/workload/data"
)

func getRecordKey(record string) string { return record[:min(10, len(record))] }

// SortQuery expects the input records sorted by their 10-byte key.
var SortQuery = Query{
	EmitRows: func(input []data.File, emit func(string)) {
		for _, file := range input {
			for record := range file.Rows {
				emit(string(record))
			}
		}
	},
	IsOrdered:        func(before, after string) bool { return getRecordKey(before) <= getRecordKey(after) },
	FixedSizeRecords: true,
}

func sortUnique(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

// SelfJoinQuery emits each pair of distinct last items whose rows have the same prefix.
var SelfJoinQuery = Query{EmitRows: func(input []data.File, emit func(string)) {
	lastItemsByPrefix := map[string][]string{}
	for row := range iterateLines(input...) {
		comma := strings.LastIndex(row, ",")
		lastItemsByPrefix[row[:comma]] = append(lastItemsByPrefix[row[:comma]], row[comma+1:])
	}
	for head, items := range lastItemsByPrefix {
		items = sortUnique(items)
		for _, a := range items {
			for _, b := range items {
				if a < b {
					emit(head + "\t" + a + "," + b)
				}
			}
		}
	}
}}

func formatVertices(vertices []string) string {
	vertices = sortUnique(vertices)
	return strings.Join(vertices[:min(len(vertices), 200_000)], ",")
}

// AdjacencyListQuery emits the incoming and outgoing neighbors of each vertex, sorted lexically and truncated to 200,000 each.
var AdjacencyListQuery = Query{EmitRows: func(input []data.File, emit func(string)) {
	from, to, vertices := map[string][]string{}, map[string][]string{}, map[string]bool{}
	for row := range iterateLines(input...) {
		tail, head, _ := strings.Cut(row, ",")
		from[head], to[tail] = append(from[head], tail), append(to[tail], head)
		vertices[head], vertices[tail] = true, true
	}
	for vertex := range vertices {
		emit(vertex + "\tfrom{" + formatVertices(from[vertex]) + "}:to{" + formatVertices(to[vertex]) + "}")
	}
}}

// NewReplayQuery resamples numbered rows from each row count in counts to the next. counts[0] is the input row count.
func NewReplayQuery(counts ...int64) Query {
	return Query{EmitRows: func(input []data.File, emit func(string)) {
		for stage := len(counts) - 1; stage > 0; stage-- {
			emit = newResampler(counts[stage-1], counts[stage], emit)
		}
		for row := range iterateLines(input...) {
			emit(row)
		}
	}}
}

// newResampler returns a function that emits out/in renumbered copies per row, carrying the remainder to the next row.
func newResampler(in, out int64, emit func(string)) func(string) {
	var accumulator, serial int64
	return func(row string) {
		for accumulator += out; accumulator >= in; accumulator -= in {
			emit(fmt.Sprintf("%s%012d%s", row[:10], serial, row[22:]))
			serial++
		}
	}
}
