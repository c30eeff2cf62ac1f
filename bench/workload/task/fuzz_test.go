package task

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzRows(f *testing.F) {
	names := slices.Sorted(maps.Keys(listPrograms()))
	for i := range 2 * len(names) {
		f.Add(uint8(i), "7:1_5,2_3\na,b,c\nhost warp weft warp\nkey\t1\t2\n1.2.3.4|url|2000-01-01|1.5|a|b|c|d|3\n")
	}
	f.Fuzz(func(t *testing.T, task uint8, rows string) {
		var out bytes.Buffer
		args := []string{names[int(task/2)%len(names)], []string{"map", "reduce"}[task%2]}
		if Run(args, strings.NewReader(rows), &out) == nil && out.Len() > 0 {
			require.True(t, strings.HasSuffix(out.String(), "\n"), "%v output does not end with a newline", args)
		}
	})
}
