package task

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestInvalidInputReturnsDescriptiveError(t *testing.T) {
	t.Setenv("mapreduce_map_input_file", "")
	for _, c := range []struct{ command, input, message string }{
		{"grep", "", `expected a program name`},
		{"grep reduce", "", `unknown task "reduce" for program "grep"`},
		{"select map", "1|u\n\nrank|u\n", "row 3: page rank"},
		{"aggregation map", "a|u|d|1,50\n", `row 1: revenue: "1,50" is not an amount`},
		{"aggregation map", "a|u|d|NaN\n", `row 1: revenue: "NaN" is not an amount`},
		{"join map", "1,u,5\n", `row 1: expected the 3 columns of rankings`},
		{"invertedindex map", "a\n", "mapreduce_map_input_file is not set"},
		{"rankedinvertedindex map", "plain text\n", "row 1: expected words|file"},
		{"adjlist map", "1,2\n1\t2\n", "row 2: expected two or more items"},
		{"histogram_ratings map", "1:7_5,8_6\n", `row 1: "8_6" is not a rater ID`},
		{"histogram_movies map", "plain\ntext\n", "no row matches movie:"},
		{"histogram_movies map", "3\t1:7_5\n", "row 1: expected movie:rater_rating,rater_rating with no tab"},
		{"histogram_movies map", "9_2,1:4_5\n", `row 1: movie: "9_2,1" is not an integer`},
		{"kmeans map missing", "", "open missing"},
		{"replay map 5 5 0s", "short\n", "row 1: invalid replay row: expected a serial number below 5"},
		{"grep map", "a\n" + strings.Repeat("x", maxRowBytes+1) + "\n", "row 2: longer than the limit of 16 MiB"},
	} {
		require.ErrorContains(t, Run(strings.Fields(c.command), strings.NewReader(c.input), io.Discard), c.message)
	}
	require.NoError(t, Run([]string{"grep", "map"}, strings.NewReader(strings.Repeat("x", maxRowBytes)+"\n"), io.Discard))
}

func TestInvalidCentroidsReturnDescriptiveError(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, message := range map[string]string{
		"\n":                           "model contains no centroids",
		"1:1_5\n":                      "model: line 1: expected a unique cluster",
		"16 0 1 1 1_5\n":               "model: line 1: expected a unique cluster",
		"0 0 1 1 1_5\n0 0 2 1 1_5\n":   "model: line 2: expected a unique cluster",
		"0 0 1 1 1_5\n1 0 2 3 1_5,2_1": `model: line 2: rating count is "3", but the row has 2 ratings`,
		"0 0 1 2 1_5,2_":               `model: line 1: "2_" is not`,
	} {
		require.NoError(t, os.WriteFile("model", []byte(text), 0o600))
		require.ErrorContains(t, Run([]string{"classification", "map", "model"}, strings.NewReader(""), io.Discard), message)
	}
}

func TestCombinerFlushesAtMemoryLimit(t *testing.T) {
	var written int64
	counts, padding := newCombiner(func(_ string, sum int64) { written += sum }), strings.Repeat("x", 1<<20)
	for i := range 40 {
		counts.addCount(fmt.Append(nil, i, padding), 2)
		require.LessOrEqual(t, len(counts.sums), maxCombinerBytes>>20)
	}
	counts.flushSums()
	require.EqualValues(t, 80, written)
}

func TestReducerRejectsKeyOverBufferLimit(t *testing.T) {
	var rows []io.Reader
	padding := strings.Repeat("x", 1<<20) + "\n"
	for i := range maxBufferedBytes >> 20 {
		rows = append(rows, strings.NewReader(fmt.Sprintf("key\t%02d", i)), strings.NewReader(padding))
	}
	require.ErrorContains(t, Run([]string{"selfjoin", "reduce"}, io.MultiReader(rows...), io.Discard), `the values of key "key" exceed the limit of 64 MiB`)
}

func TestAdjacencyListIsTruncatedAtMaxNeighbors(t *testing.T) {
	var in, out strings.Builder
	for i := range maxNeighbors + 5 {
		fmt.Fprintf(&in, "v\tf\t%06d\n", i)
	}
	require.NoError(t, Run([]string{"adjlist", "reduce"}, strings.NewReader(in.String()+"v\tt\tw\n"), &out))
	require.True(t, strings.HasSuffix(out.String(), ",199999}:to{w}\n"))
}
