package rate

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func loadSeries(t *testing.T, text string) (*Series, error) {
	path := filepath.Join(t.TempDir(), "rates")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return Load(path)
}

func TestLoadAcceptsEquivalentFormats(t *testing.T) {
	for _, text := range []string{
		"Date,Requests,DataSent\n2009-03-02-00,10,1\n2009-03-02-01,30,1\n",
		"\ufeffHourly traffic\r\n\r\nREQUESTS;DATE\r\n30;2009-03-02 01:00\r\n;\r\n\"10\";2009-03-02 00:00\r\n",
		"0.5,10.0;\r\n1.5,30.0;\r\n",
		"1\t30\n0\t10\n1\t99\n",
	} {
		s, err := loadSeries(t, text)
		require.NoError(t, err, text)
		require.Equal(t, []Point{{s.Points[0].Time, 10}, {s.Points[0].Time + 1, 30}}, s.Points, text)
	}
}

func TestLoadRejectsInvalidSeries(t *testing.T) {
	for text, expected := range map[string]string{
		"Date,Requests\n":                        "no data rows",
		"Date,Requests\n2009-03-02-00,1,234\n":   "line 2: found 3 fields, expected 2",
		"Date,Requests\n02/03/2009 00:00,1\n":    `line 2: "02/03/2009 00:00" is not a time`,
		"0.5,1;\n1.5,NaN;\n":                     `line 2: "NaN" is not a rate`,
		"#DIV/0!,1;\n1.5,2;\n":                   "line 1: expected",
		"0.5,-1;\n":                              `line 1: "-1" is not a rate`,
		"0,5,10,0;\n1.5,30;\n":                   "line 1: expected",
		"Date;Requests\n2009-03-02-00;1.234,5\n": "is not a rate",
	} {
		_, err := loadSeries(t, text)
		require.ErrorContains(t, err, expected, text)
	}
}

func TestMissingPointUsesPreviousRate(t *testing.T) {
	offsets := slices.Collect(GenerateArrivals(ScaleSeries([]Point{{0, 1}, {2, 2}, {3, 0}}, 2, 0, 4*time.Second), nil))
	const ms = time.Millisecond
	require.Equal(t, []time.Duration{500 * ms, 1500 * ms, 2250 * ms, 2750 * ms}, offsets)
}

func TestPoissonArrivalsMatchMeanRate(t *testing.T) {
	offsets := slices.Collect(GenerateArrivals([]Step{{100, 100}}, rand.New(rand.NewPCG(1, 1))))
	require.InDelta(t, 10_000, len(offsets), 300)
	require.True(t, slices.IsSorted(offsets))
}
