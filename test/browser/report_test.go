//go:build slow

// Package browser tests HTML reports in headless Chromium. Use "make test-slow".
package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"heddle/bench/record"
	"heddle/internal/jsonfile"
)

const markup, formula = "<img src=x id=planted>", `=HYPERLINK("x")`

// generateReport returns the report path of a simulated run with every chart type. Its first two jobs are named markup and formula, to test escaping.
func generateReport(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "run")
	runHeddle := func(args ...string) {
		output, err := exec.CommandContext(t.Context(), "../../bin/heddle", args...).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	runHeddle("bench", "run", "combined", "--engine", "sim", "--arms", "tuned,heddle", "--repeat", "1", "--out", dir)
	var trial record.Trial
	path := record.BuildTrialPath(dir, "heddle", 1, "json")
	require.NoError(t, jsonfile.ReadFile(path, &trial))
	trial.Jobs[0].Name, trial.Jobs[1].Name, trial.Jobs[0].Error = markup, formula, "lost"
	require.NoError(t, jsonfile.WriteFile(path, trial))
	require.Error(t, exec.CommandContext(t.Context(), "../../bin/heddle", "bench", "report", dir).Run(), "bench report must exit non-zero for a run with a failed job")
	return filepath.Join(dir, record.ReportFile)
}

func TestReportRendersInChromium(t *testing.T) {
	// Chromium's sandbox does not start as root.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.Flag("no-sandbox", os.Getuid() == 0), chromedp.WSURLReadTimeout(2*time.Minute))
	ctx, stop := context.WithTimeout(context.Background(), 5*time.Minute)
	defer stop()
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	defer stop()
	ctx, stop = chromedp.NewContext(ctx)
	defer stop()
	downloadDir := t.TempDir()
	require.NoError(t, chromedp.Do(ctx, chromedp.Navigate("file://"+generateReport(t))))
	_, err := chromedp.Call(ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: downloadDir})
	require.NoError(t, err)
	requireTrueInPage := func(t *testing.T, expression string) {
		actual, err := chromedp.Run(ctx, chromedp.Evaluate[bool](expression))
		require.NoError(t, err)
		require.True(t, actual, expression)
	}

	for width, columns := range map[int64]int{360: 1, 1400: 3} {
		t.Run(fmt.Sprint(width, " pixels wide"), func(t *testing.T) {
			require.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(width, 700)))
			requireTrueInPage(t, "document.documentElement.scrollWidth <= innerWidth")
			requireTrueInPage(t, "document.querySelector('.verdict').getBoundingClientRect().bottom < innerHeight")
			requireTrueInPage(t, "document.images.length >= 8 && [...document.images].every(i => i.naturalWidth > 0 && i.width >= 300)")
			requireTrueInPage(t, fmt.Sprint("new Set([...document.images].map(i => i.x)).size == ", columns))
		})
	}
	t.Run("the page loads no resources or scripts", func(t *testing.T) {
		requireTrueInPage(t, "performance.getEntriesByType('resource').length + document.scripts.length == 0")
	})
	t.Run("job names are escaped in the page and its downloads", func(t *testing.T) {
		requireTrueInPage(t, fmt.Sprintf("!document.getElementById('planted') && document.body.innerText.includes(%q)", markup))
		for file, expected := range map[string]string{"jobs-heddle.csv": `"'=HYPERLINK(""x"")"`, "jobs-heddle.svg": "&lt;img src=x id=planted&gt;"} {
			require.NoError(t, chromedp.Do(ctx, chromedp.Click(chromedp.CSS(fmt.Sprintf("a[download=%q]", file)))))
			require.Eventually(t, func() bool {
				text, _ := os.ReadFile(filepath.Join(downloadDir, file))
				return strings.Contains(string(text), expected)
			}, time.Minute, 50*time.Millisecond, file)
		}
	})
}
