package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/urfave/cli/v2"

	"heddle/bench/storage"
	"heddle/bench/storage/cosbench"
	"heddle/bench/storage/rate"
	"heddle/internal/config"
	"heddle/internal/swift"
)

const maxRate = 1e6

func newStorageCommand() *cli.Command {
	return &cli.Command{
		Name: "storage", Usage: "replay a COSBench workload on Swift", ArgsUsage: "WORKLOAD.xml",
		Description: "The file's endpoint is overridden by --auth-url, --os-cloud, the OS_ variables, or ST_AUTH, ST_USER and ST_KEY.\n\n" +
			"Example: heddle bench storage bench/storage/examples/mixed.xml --out runs/mixed --rate 20",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "out", Usage: "a new `DIR` for the results", DefaultText: "runs/storage- and the time"},
			&cli.StringFlag{Name: "auth-url", Usage: "log in at this TempAuth or Keystone `URL`"},
			&cli.StringFlag{Name: "os-cloud", Usage: "log in to this `CLOUD` of clouds.yaml", EnvVars: []string{"OS_CLOUD"}},
			&cli.Float64Flag{Name: "rate", Usage: "send `N` requests a second, however slow the replies", DefaultText: "as fast as the workers go"},
			&cli.StringFlag{Name: "series", Usage: "follow the rates in `FILE`, stretched over the runtime, with --rate as the peak"},
			&cli.IntFlag{Name: "series-from", Value: 1, Usage: "start at the series' `N`th point"},
			&cli.IntFlag{Name: "series-points", Usage: "use `N` points of the series", DefaultText: "all"},
			&cli.BoolFlag{Name: "poisson", Usage: "space the requests of --rate at random, not evenly"},
			&cli.DurationFlag{Name: "runtime", Usage: "run each normal work for this `TIME`, such as 30s", DefaultText: "the file's limits"},
			&cli.Uint64Flag{Name: "seed", Value: 1, Usage: "draw the requests from this seed"},
			&cli.BoolFlag{Name: "on-swift", Usage: "run a file that was written for another kind of storage"},
			&cli.BoolFlag{Name: "overwrite", Usage: "allow overwriting and deleting objects and containers that Heddle did not create"},
			&cli.StringSliceFlag{Name: "via", Usage: "share the load among the machines on which these `COMMANDS` run heddle, such as 'ssh a heddle,ssh b heddle'"},
			&cli.BoolFlag{Name: storage.DriverFlag, Hidden: true},
			newJSONFlag(),
		},
		Action: runStorageBenchmark,
	}
}

func runStorageBenchmark(c *cli.Context) error {
	if c.Bool(storage.DriverFlag) {
		return storage.RunDriver(c.Context, c.App.Reader, c.App.Writer, version, newProgressLogger())
	}
	path, err := parseSingleArgument(c)
	if err != nil {
		return err
	}
	options, err := parseStorageOptions(c)
	if err != nil {
		return err
	}
	workload, err := cosbench.Load(path)
	if err != nil {
		return err
	}
	logWarnings(options.Log, path, workload.Warnings)
	summary, err := storage.Run(c.Context, workload, options)
	if summary == nil {
		return err
	}
	err = errors.Join(err, printResult(c, summary, summary.Print))
	fmt.Fprintln(c.App.ErrWriter, "Results:", options.Out)
	return err
}

func parseStorageOptions(c *cli.Context) (o storage.Options, err error) {
	o = storage.Options{
		Out:     cmp.Or(c.String("out"), filepath.Join("runs", time.Now().Format("storage-20060102-150405"))),
		OnSwift: c.Bool("on-swift"), Overwrite: c.Bool("overwrite"), Runtime: c.Duration("runtime"),
		Rate: c.Float64("rate"), Poisson: c.Bool("poisson"), Seed: c.Uint64("seed"), Via: c.StringSlice("via"),
		Version: version, Log: newProgressLogger(),
	}
	var p config.ValidationErrors
	p.RequireTrue(!c.IsSet("rate") || (o.Rate > 0 && o.Rate <= maxRate), "--rate must be above 0 and at most %.0f", maxRate)
	p.RequireTrue(c.IsSet("rate") || (!c.IsSet("series") && !o.Poisson), "--series and --poisson need --rate")
	p.RequireTrue(c.IsSet("series") || (!c.IsSet("series-from") && !c.IsSet("series-points")), "--series-from and --series-points need --series")
	p.RequireTrue(!c.IsSet("runtime") || o.Runtime > 0, "--runtime must be above zero")
	p.RequireTrue(!slices.ContainsFunc(o.Via, func(via string) bool { return strings.TrimSpace(via) == "" }), "--via has an empty command")
	if err := p.Err("options"); err != nil {
		return o, err
	}
	if c.IsSet("series") {
		if o.Series, err = loadSeriesPoints(c, o.Log); err != nil {
			return o, err
		}
	}
	o.Credentials, err = swift.LoadCredentials(c.String("os-cloud"), c.String("auth-url"))
	return o, err
}

func loadSeriesPoints(c *cli.Context, log logrus.FieldLogger) ([]rate.Point, error) {
	path := c.String("series")
	series, err := rate.Load(path)
	if err != nil {
		return nil, err
	}
	logWarnings(log, path, series.Warnings)
	skip := c.Int("series-from") - 1
	remaining := len(series.Points) - skip
	count := cmp.Or(c.Int("series-points"), remaining)
	if skip < 0 || count < 1 || count > remaining {
		return nil, fmt.Errorf("%s has points 1 to %d: --series-from and --series-points must be within that range, got %d and %d", path, len(series.Points), skip+1, count)
	}
	points := series.Points[skip:][:count]
	if !slices.ContainsFunc(points, func(p rate.Point) bool { return p.Value > 0 }) {
		return nil, fmt.Errorf("%s: every rate is zero, expected at least one positive rate", path)
	}
	return points, nil
}

func logWarnings(log logrus.FieldLogger, path string, warnings []string) {
	for _, warning := range warnings {
		log.Warnf("%s: %s", path, warning)
	}
}
