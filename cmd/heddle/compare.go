package main

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"heddle/bench/report"
)

func newToleranceFlag() cli.Flag {
	return &cli.Float64Flag{Name: "tolerance", Value: 100 * report.DefaultTolerance, Usage: "the `PERCENT` by which a figure may worsen, however clearly"}
}

// withTolerance returns an action that parses count directory arguments and --tolerance, then calls action.
func withTolerance(count int, action func(c *cli.Context, dirs []string, tolerance float64) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		dirs, err := parseArguments(c, count, count)
		if err != nil {
			return err
		}
		if percent := c.Float64("tolerance"); percent >= 0 && percent <= 100 {
			return action(c, dirs, percent/100)
		}
		return fmt.Errorf("--tolerance: must be from 0 to 100, got %g", c.Float64("tolerance"))
	}
}

func newCompareCommand() *cli.Command {
	return &cli.Command{
		Name: "compare", Usage: "say how a run differs from an earlier one, and fail on a regression", ArgsUsage: "BEFORE AFTER",
		Description: "Example: heddle bench compare runs/monday runs/tuesday", Flags: []cli.Flag{newToleranceFlag(), newJSONFlag()},
		Action: withTolerance(2, func(c *cli.Context, dirs []string, tolerance float64) error {
			comparison, err := report.CompareRuns(dirs[0], dirs[1], tolerance)
			if err != nil {
				return err
			}
			return errors.Join(printResult(c, comparison, comparison.Print), comparison.Err())
		}),
	}
}

func newHistoryCommand() *cli.Command {
	return &cli.Command{
		Name: "history", Usage: "plot the trends of nightly runs, write JUnit XML, and fail if the last night did", ArgsUsage: "DIR",
		Description: "DIR holds run directories as NIGHT/EXPERIMENT.\n\nExample: heddle bench history /var/lib/heddle-nightly", Flags: []cli.Flag{newToleranceFlag(), newJSONFlag()},
		Action: withTolerance(1, func(c *cli.Context, dirs []string, tolerance float64) error {
			night, err := report.WriteHistory(dirs[0], tolerance)
			if err != nil {
				return err
			}
			err = printResult(c, night, night.Print)
			fmt.Fprintln(c.App.ErrWriter, "Trends:", filepath.Join(dirs[0], report.TrendsFile))
			return errors.Join(err, night.Err())
		}),
	}
}
