package chart

import (
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const (
	lineChartHeight = 190
	// A series has point markers if it has at most maxMarkedPoints points. maxTickCount limits the category labels on the x axis.
	maxMarkedPoints, maxTickCount = 31, 3
)

// Series is one line of a line chart.
type Series struct {
	LegendEntry
	Points plotter.XYs
	// Steps draws a step function. Dashed draws a dashed line, for thresholds.
	Steps, Dashed bool
}

// AddPoint appends (x, y) to Points.
func (s *Series) AddPoint(x, y float64) { s.Points = append(s.Points, plotter.XY{X: x, Y: y}) }

// NewLineChart plots the non-empty series with both axes starting at 0, or returns nil if all are empty. If names is set, each point's X is an index into it.
func NewLineChart(x, y string, series []Series, names ...string) *Chart {
	c := newChart(x, y, lineChartHeight, "series", x, y)
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = nil, BackgroundColour
	c.plot.Add(grid)
	for _, s := range series {
		if len(s.Points) == 0 {
			continue
		}
		line := &plotter.Line{XYs: s.Points, LineStyle: draw.LineStyle{Color: s.Colour, Width: 1.5}}
		switch {
		case s.Steps:
			line.StepStyle = plotter.PostStep
		case s.Dashed:
			line.Dashes = []vg.Length{4, 3}
		case len(s.Points) <= maxMarkedPoints:
			c.plot.Add(&plotter.Scatter{XYs: s.Points, GlyphStyle: draw.GlyphStyle{Color: s.Colour, Radius: 2, Shape: draw.CircleGlyph{}}})
		}
		c.plot.Add(line)
		c.legendEntries = append(c.legendEntries, s.LegendEntry)
		for _, point := range s.Points {
			if names != nil {
				c.addCSVRow(s.Name, names[int(point.X)], point.Y)
			} else {
				c.addCSVRow(s.Name, point.X, point.Y)
			}
		}
	}
	if len(c.legendEntries) == 0 {
		return nil
	}
	c.plot.X.Min, c.plot.Y.Min = 0, 0
	if names != nil {
		var ticks plot.ConstantTicks
		for i := len(names) - 1; i >= 0; i -= len(names)/maxTickCount + 1 {
			ticks = append(ticks, plot.Tick{Value: float64(i), Label: formatLabel(names[i])})
		}
		c.plot.X.Tick.Marker, c.plot.X.Min, c.plot.X.Max = ticks, -0.5, float64(len(names))-0.5
	}
	return c
}

// SetLogScale makes the x axis of a line chart logarithmic. Values below 1 are clamped to 1.
func (c *Chart) SetLogScale() *Chart {
	if c != nil {
		c.plot.X.Scale, c.plot.X.Tick.Marker = clampedLogScale{}, trimmedTicks{plot.LogTicks{}}
		c.plot.X.Min, c.plot.X.Max = 1, max(c.plot.X.Max, 10)
	}
	return c
}

type clampedLogScale struct{}

func (clampedLogScale) Normalize(minValue, maxValue, x float64) float64 {
	return plot.LogScale{}.Normalize(minValue, maxValue, max(x, minValue))
}
