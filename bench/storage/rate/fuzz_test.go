package rate

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzSeries(f *testing.F) {
	f.Add("Date,Requests\n2015-07-01 00:00:00,120\n2015-07-01 01:00:00,90.5\n")
	f.Add("0.5,12;\n1.5,7;\n")
	f.Fuzz(func(t *testing.T, text string) {
		points, err := parsePoints(text)
		for i := 0; err == nil && i < len(points); i++ {
			require.True(t, points[i].Value >= 0 && !math.IsInf(points[i].Value, 0) && math.Abs(points[i].Time) < math.Inf(1), "%v", points[i])
		}
	})
}
