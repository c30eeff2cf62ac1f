package golden_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// versionPattern matches the binary's version in run.json and report.html. No other part of a simulated run varies.
var versionPattern = regexp.MustCompile(`(?m)(^    "heddle": "|<li>heddle: )[^"<]*`)

func TestSimulatorOutput(t *testing.T) {
	skipUnlessAMD64(t)
	for _, name := range []string{"locality", "offload", "fairshare", "colocate", "ordering", "combined"} {
		t.Run(name, func(t *testing.T) {
			outputDirectory := t.TempDir()
			stdout := runHeddle(t, "bench", "run", "testdata/experiments/"+name+".yaml", "--engine", "sim", "--out", outputDirectory)
			assertGolden(t, "simulator/"+name+"/stdout.txt", stdout)
			assertGolden(t, "simulator/"+name+"/summary.json", readFile(t, outputDirectory, "summary.json"))
			assertGolden(t, "simulator/"+name+"/sha256sums.txt", computeChecksums(t, outputDirectory))
		})
	}
}

// computeChecksums returns a line with the SHA-256 of each file in runDirectory, with the binary's version masked.
func computeChecksums(t *testing.T, runDirectory string) string {
	t.Helper()
	var lines strings.Builder
	require.NoError(t, fs.WalkDir(os.DirFS(runDirectory), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content := readFile(t, runDirectory, path)
		if name := filepath.Base(path); name == "run.json" || name == "report.html" {
			content = versionPattern.ReplaceAllString(content, "${1}VERSION")
		}
		fmt.Fprintf(&lines, "%x  %s\n", sha256.Sum256([]byte(content)), path)
		return nil
	}))
	return lines.String()
}
