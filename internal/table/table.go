// Package table prints aligned columns for a terminal.
package table

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// Table is a heading and its rows.
type Table struct {
	Heading []string
	Rows    [][]string
}

// New returns a table with the column names in heading.
func New(heading ...string) *Table { return &Table{Heading: heading} }

// AddRow appends cells as one row.
func (t *Table) AddRow(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = fmt.Sprint(cell)
	}
	t.Rows = append(t.Rows, row)
}

// PrintTables writes the non-empty tables to w, separated by blank lines.
func PrintTables(w io.Writer, tables ...*Table) error {
	// tabwriter makes one write per cell. buffered retains the first write error, and Flush returns it.
	buffered := bufio.NewWriter(w)
	aligned, separator := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0), ""
	for _, t := range tables {
		if len(t.Rows) > 0 {
			fmt.Fprintln(aligned, separator+strings.ToUpper(strings.Join(t.Heading, "\t")))
			for _, row := range t.Rows {
				fmt.Fprintln(aligned, strings.Join(row, "\t"))
			}
			separator = "\n"
		}
	}
	return errors.Join(aligned.Flush(), buffered.Flush())
}

// EscapeSpreadsheetCell prefixes name with an apostrophe if a spreadsheet would parse it as a formula, number or date.
func EscapeSpreadsheetCell(name string) string {
	if first := strings.TrimSpace(name); first != "" && strings.ContainsAny(first[:1], "=+-@.0123456789") {
		return "'" + name
	}
	return name
}
