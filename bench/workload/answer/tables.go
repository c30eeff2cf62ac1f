package answer

import (
	"fmt"
	"path"
	"strings"

	"heddle/bench/workload/data"
)

// GrepQuery emits the rows whose second column contains "XYZ".
var GrepQuery = Query{EmitRows: func(input []data.File, emit func(string)) {
	for row := range iterateLines(input...) {
		if strings.Contains(getField(row, "|", 1), "XYZ") {
			emit(row)
		}
	}
}}

// SelectQuery emits the rank and URL of each page with a rank above 10.
var SelectQuery = Query{EmitRows: func(input []data.File, emit func(string)) {
	for row := range iterateLines(input...) {
		if rank := getField(row, "|", 0); parseInt(rank) > 10 {
			emit(rank + "\t" + getField(row, "|", 1))
		}
	}
}}

func parseHundredths(text string) int { return parseInt(strings.Replace(text, ".", "", 1)) }

func formatHundredths(hundredths int) string {
	return fmt.Sprintf("%d.%02d", hundredths/100, hundredths%100)
}

// AggregationQuery emits the total revenue of each visitor.
var AggregationQuery = Query{EmitRows: func(input []data.File, emit func(string)) {
	revenue := map[string]int{}
	for row := range iterateLines(input...) {
		revenue[getField(row, "|", 0)] += parseHundredths(getField(row, "|", 3))
	}
	for visitor, cents := range revenue {
		emit(visitor + "\t" + formatHundredths(cents))
	}
}}

// JoinQuery emits each visitor's mean page rank and revenue from 1999-01-01 to 2000-01-01, in descending order of revenue.
var JoinQuery = Query{EmitRows: emitJoinRows, IsOrdered: func(before, after string) bool {
	return parseHundredths(getField(before, "\t", 2)) >= parseHundredths(getField(after, "\t", 2))
}}

func emitJoinRows(input []data.File, emit func(string)) {
	tables := map[string][]data.File{}
	for _, file := range input {
		tables[path.Dir(file.Name)] = append(tables[path.Dir(file.Name)], file)
	}
	ranks := map[string][]int{}
	for row := range iterateLines(tables["rankings"]...) {
		url := getField(row, "|", 1)
		ranks[url] = append(ranks[url], parseInt(getField(row, "|", 0)))
	}
	type total struct{ rows, ranks, cents int }
	totals := map[string]total{}
	for row := range iterateLines(tables["uservisits"]...) {
		if date := getField(row, "|", 2); strings.HasPrefix(date, "1999-") || date == "2000-01-01" {
			for _, rank := range ranks[getField(row, "|", 1)] {
				visitor := getField(row, "|", 0)
				t := totals[visitor]
				totals[visitor] = total{t.rows + 1, t.ranks + rank, t.cents + parseHundredths(getField(row, "|", 3))}
			}
		}
	}
	for visitor, t := range totals {
		emit(visitor + "\t" + formatHundredths((200*t.ranks+t.rows)/(2*t.rows)) + "\t" + formatHundredths(t.cents))
	}
}
