package chart

import (
	"image/color"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const axisHeight = 52

// Row is one row of horizontal bars.
type Row struct {
	Name  string
	Spans []Span
	// Text is the label drawn after the last bar.
	Text string
}

// Span is a bar. If Whisker is set, it is drawn as an error bar and has no legend entry.
type Span struct {
	LegendEntry
	From, To float64
	Whisker  bool
}

// barPlotter draws its rows from top to bottom.
type barPlotter []Row

// NewBarChart plots bars, ranges or timelines, or returns nil if rows is empty. The legend is omitted if it has one entry and the rows have Text.
func NewBarChart(x string, rows []Row) *Chart {
	if len(rows) == 0 {
		return nil
	}
	c := newChart(x, "", axisHeight+rowHeight*vg.Length(len(rows)), "row", "kind", "from ("+x+")", "to ("+x+")")
	var ticks plot.ConstantTicks
	for i, row := range rows {
		ticks = append(ticks, plot.Tick{Value: -float64(i), Label: formatLabel(row.Name)})
		for _, span := range row.Spans {
			c.addCSVRow(row.Name, span.Name, span.From, span.To)
			if !span.Whisker && !slices.ContainsFunc(c.legendEntries, func(k LegendEntry) bool { return k.Name == span.Name }) {
				c.legendEntries = append(c.legendEntries, span.LegendEntry)
			}
		}
	}
	if len(c.legendEntries) == 1 && rows[0].Text != "" {
		c.legendEntries = nil
	}
	c.plot.Add(barPlotter(rows))
	c.plot.Y.Tick.Marker, c.plot.Y.Tick.Length, c.plot.Y.Width, c.plot.Y.Tick.Width = ticks, 0, 0, 0
	return c
}

// DataRange implements plot.DataRanger.
func (bars barPlotter) DataRange() (left, right, bottom, top float64) {
	const textMarginFactor = 1.22
	for _, row := range bars {
		for _, span := range row.Spans {
			right = max(right, span.To)
			if row.Text != "" {
				right = max(right, textMarginFactor*span.To)
			}
		}
	}
	return 0, max(right, 1), 0.5 - float64(len(bars)), 0.5
}

// Plot implements plot.Plotter.
func (bars barPlotter) Plot(canvas draw.Canvas, p *plot.Plot) {
	x, y := p.Transforms(&canvas)
	style := p.Y.Tick.Label
	style.XAlign = draw.XLeft
	for i, row := range bars {
		middle, end := y(-float64(i)), x(0)
		for _, span := range row.Spans {
			halfHeight, colour := vg.Length(0.37*rowHeight), span.Colour
			if span.Whisker {
				halfHeight, colour = 0.6, color.Black
			}
			fillRectangle(canvas, colour, vg.Rectangle{Min: vg.Point{X: x(span.From), Y: middle - halfHeight}, Max: vg.Point{X: x(span.To), Y: middle + halfHeight}})
			end = max(end, x(span.To))
		}
		canvas.FillText(style, vg.Point{X: end + 3, Y: middle}, row.Text)
	}
}
