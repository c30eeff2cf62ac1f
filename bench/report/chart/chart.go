// Package chart renders charts as SVG, and exports their data as CSV.
package chart

import (
	"bytes"
	"encoding/csv"
	"image/color"
	"math"
	"strconv"
	"strings"
	"unicode"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"heddle/internal/table"
)

// Sizes are in points. chartWidth approximates a column of a two-column paper, and is legible on a phone.
const (
	chartWidth, margin         = 330, 6
	fontSize                   = 10
	rowHeight                  = 15
	maxLabelRunes              = 24
	swatchWidth, legendSpacing = 12, 12
)

// Palette holds the series colours: the colour-blind-safe Okabe-Ito palette, plus grey.
var Palette = []color.Color{
	newRGBColour(0x0072b2), newRGBColour(0x8a8f98), newRGBColour(0xe69f00), newRGBColour(0x009e73), newRGBColour(0xcc79a7), newRGBColour(0x56b4e9), newRGBColour(0xd55e00), newRGBColour(0x000000),
}

// BackgroundColour is for grid lines and background spans, and ThresholdColour for threshold lines.
var (
	BackgroundColour = newRGBColour(0xd9dce1)
	ThresholdColour  = newRGBColour(0xc62828)
)

func newRGBColour(value uint32) color.Color {
	return color.RGBA{R: uint8(value >> 16), G: uint8(value >> 8), B: uint8(value), A: 255}
}

// LegendEntry is the name and colour of a series.
type LegendEntry struct {
	Name   string
	Colour color.Color
}

// Chart is a plot with its legend and CSV data.
type Chart struct {
	plot          *plot.Plot
	height        vg.Length
	legendEntries []LegendEntry
	csvRows       [][]string
}

func newChart(x, y string, height vg.Length, columns ...string) *Chart {
	p := plot.New()
	p.X.Label.Text, p.Y.Label.Text = x, y
	for _, style := range []*text.Style{&p.X.Label.TextStyle, &p.Y.Label.TextStyle, &p.X.Tick.Label, &p.Y.Tick.Label} {
		style.Font = font.Font{Typeface: "Liberation", Variant: "Sans", Size: fontSize}
	}
	p.X.Tick.Marker, p.Y.Tick.Marker, p.Y.Padding = trimmedTicks{plot.DefaultTicks{}}, trimmedTicks{plot.DefaultTicks{}}, margin
	return &Chart{plot: p, height: height, csvRows: [][]string{columns}}
}

func formatNumber(value float64) string {
	return strconv.FormatFloat(math.Round(value*1e4)/1e4, 'f', -1, 64)
}

// trimmedTicks removes trailing zeros from tick labels.
type trimmedTicks struct{ plot.Ticker }

func (t trimmedTicks) Ticks(minValue, maxValue float64) []plot.Tick {
	ticks := t.Ticker.Ticks(minValue, maxValue)
	for i, tick := range ticks {
		if !tick.IsMinor() {
			ticks[i].Label = formatNumber(tick.Value)
		}
	}
	return ticks
}

// addCSVRow appends a row. Each cell must be a string or a float64.
func (c *Chart) addCSVRow(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		switch value := cell.(type) {
		case string:
			row[i] = table.EscapeSpreadsheetCell(value)
		case float64:
			row[i] = formatNumber(value)
		}
	}
	c.csvRows = append(c.csvRows, row)
}

// formatLabel truncates name to maxLabelRunes, and replaces non-printable characters, which XML may forbid, with spaces.
func formatLabel(name string) string {
	runes := []rune(strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, name))
	if len(runes) > maxLabelRunes {
		return string(runes[:maxLabelRunes-1]) + "…"
	}
	return string(runes)
}

// EncodeCSV returns the plotted data as CSV.
func (c *Chart) EncodeCSV() ([]byte, error) {
	var file bytes.Buffer
	err := csv.NewWriter(&file).WriteAll(c.csvRows)
	return file.Bytes(), err
}

// RenderSVG returns the chart as SVG. The legend is above the plot area, so that it overlaps no data.
func (c *Chart) RenderSVG() ([]byte, error) {
	style := c.plot.X.Label.TextStyle
	style.XAlign, style.YAlign = draw.XLeft, draw.YBottom
	offsets, next, legendHeight := make([]vg.Point, len(c.legendEntries)), vg.Point{X: margin}, vg.Length(0)
	for i, key := range c.legendEntries {
		length := swatchWidth + style.Width(formatLabel(key.Name)) + legendSpacing
		if next.X+length > chartWidth {
			next = vg.Point{X: margin, Y: next.Y + rowHeight}
		}
		offsets[i], next.X, legendHeight = next, next.X+length, next.Y+rowHeight+margin
	}
	file := vgsvg.New(chartWidth, c.height+legendHeight)
	canvas := draw.New(file)
	fillRectangle(canvas, color.White, canvas.Rectangle)
	for i, key := range c.legendEntries {
		origin := vg.Point{X: offsets[i].X, Y: canvas.Max.Y - rowHeight - offsets[i].Y}
		fillRectangle(canvas, key.Colour, vg.Rectangle{Min: origin, Max: origin.Add(vg.Point{X: swatchWidth - 4, Y: swatchWidth - 4})})
		canvas.FillText(style, origin.Add(vg.Point{X: swatchWidth + 1, Y: -2}), formatLabel(key.Name))
	}
	c.plot.Draw(draw.Crop(canvas, margin, -2*margin, margin, -margin-legendHeight))
	var output bytes.Buffer
	_, err := file.WriteTo(&output)
	// Add fallback fonts. Arial is metric-compatible with Liberation Sans.
	return bytes.ReplaceAll(output.Bytes(), []byte("font-family:Liberation Sans;"), []byte("font-family:Liberation Sans,Arial,sans-serif;")), err
}

func fillRectangle(canvas draw.Canvas, colour color.Color, area vg.Rectangle) {
	canvas.SetColor(colour)
	canvas.Fill(area.Path())
}
