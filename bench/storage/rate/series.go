// Package rate parses request rate series and converts rates to request arrival times.
package rate

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"heddle/internal/textfile"
)

// maxFileBytes is sufficient for 100 years of hourly rows.
const maxFileBytes = 64 << 20

const separators = "\t;,|"

// Point is a rate that applies from Time until the next point's Time. Both fields are unitless, since only ratios are used.
type Point struct{ Time, Value float64 }

// Series holds Points sorted by Time.
type Series struct {
	Points   []Point
	Warnings []string
}

// Load reads Wikipedia's hourly counts (Date,Requests) or a LIMBO trace (time,value;).
func Load(path string) (*Series, error) {
	text, err := textfile.ReadFile(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	points, err := parsePoints(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	slices.SortStableFunc(points, func(a, b Point) int { return cmp.Compare(a.Time, b.Time) })
	rowCount := len(points)
	s := &Series{Points: slices.CompactFunc(points, func(a, b Point) bool { return a.Time == b.Time })}
	if duplicateCount := rowCount - len(s.Points); duplicateCount > 0 {
		s.Warnings = []string{fmt.Sprintf("skipped %d rows with duplicate timestamps", duplicateCount)}
	}
	return s, nil
}

type columnLayout struct {
	separator             rune
	timeIndex, valueIndex int
	// fieldCount is used to detect a comma inside a number, which adds a field.
	fieldCount int
}

func iterateRows(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)) {
			number++
			line = strings.TrimLeft(strings.TrimRight(line, ",; \t\n"), " ")
			if strings.Trim(line, "\",; \t") != "" && !strings.HasPrefix(line, "# ") && !yield(number, line) {
				return
			}
		}
	}
}

// IsSeries reports whether the file prefix head contains a series header or data row.
func IsSeries(head string) bool {
	for _, line := range iterateRows(head) {
		if layout, _ := findColumns(line); layout != nil {
			return true
		}
	}
	return false
}

func parsePoints(text string) (points []Point, err error) {
	var layout *columnLayout
	// Lines before the data are skipped as titles. Without a header, one that ends in a number may be a malformed first row.
	malformedLine := 0
	for number, line := range iterateRows(text) {
		if layout == nil {
			var header bool
			layout, header = findColumns(line)
			switch {
			case layout == nil && malformedLine == 0 && isNumber(strings.Trim(line[strings.LastIndexAny(line, separators)+1:], `" `)):
				malformedLine = number
			case layout != nil && !header && malformedLine > 0:
				return nil, fmt.Errorf("line %d: expected the header Date,Requests or a row of two numbers, time,value", malformedLine)
			}
			if layout == nil || header {
				continue
			}
		}
		point, err := layout.parsePoint(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		points = append(points, point)
	}
	if len(points) == 0 {
		return nil, errors.New("no data rows: expected rows below the header Date,Requests, or rows of time,value")
	}
	return points, nil
}

func splitFields(line string, separator rune) []string {
	fields := strings.Split(line, string(separator))
	if strings.Contains(line, `"`) {
		reader := csv.NewReader(strings.NewReader(line))
		reader.Comma, reader.LazyQuotes = separator, true
		fields, _ = reader.Read() // A parse error yields too few fields, which the caller rejects.
	}
	for i := range fields {
		fields[i] = strings.TrimSpace(strings.TrimSuffix(fields[i], ";"))
	}
	return fields
}

// findColumns detects the layout from a header line or a first data row. It returns nil if line is neither.
func findColumns(line string) (layout *columnLayout, header bool) {
	for _, separator := range separators {
		fields := splitFields(line, separator)
		findColumnIndex := func(names ...string) int {
			return slices.IndexFunc(fields, func(field string) bool { return slices.Contains(names, strings.ToLower(field)) })
		}
		c := columnLayout{separator, findColumnIndex("date", "time"), findColumnIndex("requests", "value", "rate"), len(fields)}
		if c.timeIndex >= 0 && c.valueIndex >= 0 {
			return &c, true
		}
		if len(fields) < 2 {
			continue
		}
		// A numeric first field is accepted only with exactly 2 fields, since many other formats start with a number.
		if _, isDate := parseDate(fields[0]); isDate || (len(fields) == 2 && isNumber(fields[0])) {
			return &columnLayout{separator, 0, 1, len(fields)}, false
		}
	}
	return nil, false
}

func (c columnLayout) parsePoint(line string) (Point, error) {
	fields := splitFields(line, c.separator)
	if len(fields) > c.fieldCount || len(fields) <= max(c.timeIndex, c.valueIndex) {
		return Point{}, fmt.Errorf("found %d fields, expected %d", len(fields), c.fieldCount)
	}
	timestamp, ok := parseDate(fields[c.timeIndex])
	if !ok {
		if timestamp, ok = parseNumber(fields[c.timeIndex]); !ok {
			return Point{}, fmt.Errorf("%.40q is not a time: expected a date such as 2009-03-02-17 or a number such as 17.5", fields[c.timeIndex])
		}
	}
	value, ok := parseNumber(fields[c.valueIndex])
	if !ok {
		return Point{}, fmt.Errorf("%.40q is not a rate: expected a number such as 1234.5, with no sign and no thousands separator", fields[c.valueIndex])
	}
	return Point{timestamp, value}, nil
}

func isNumber(text string) bool {
	_, ok := parseNumber(text)
	return ok
}

func parseNumber(text string) (float64, bool) {
	number, err := strconv.ParseFloat(text, 64)
	return number, err == nil && number >= 0 && !math.IsInf(number, 0)
}

func parseDate(text string) (hours float64, ok bool) {
	for _, layout := range []string{"2006-01-02-15", time.DateTime, "2006-01-02 15:04", time.RFC3339, "2006-01-02T15:04:05", time.DateOnly} {
		if date, err := time.Parse(layout, text); err == nil {
			return float64(date.Unix()) / 3600, true
		}
	}
	return 0, false
}
