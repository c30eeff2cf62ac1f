package main

import (
	"fmt"
	"io"
	"maps"
	"math"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"heddle/bench"
	"heddle/bench/backend/sim"
	"heddle/bench/experiment"
	"heddle/bench/record"
	"heddle/internal/jsonfile"
	"heddle/internal/table"
)

func newConstantsFlag() cli.Flag {
	return &cli.StringFlag{Name: "constants", Usage: `give the simulator this ` + "`FILE`" + ` from "bench fit"`, DefaultText: "its own"}
}

func newReproduceCommand() *cli.Command {
	return &cli.Command{
		Name: "reproduce", Usage: "simulate the five papers' own set-ups, and say which of their claims hold", ArgsUsage: "[EXPERIMENT.yaml...]",
		Description: "Example: heddle bench reproduce --engine sim",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "out", Value: filepath.Join("runs", "papers"), Usage: "the `DIR` for the runs"},
			&cli.StringFlag{Name: "engine", Value: record.BackendSimulator, Usage: "what the jobs run on"}, newConstantsFlag(), newJSONFlag(),
		},
		Action: reproducePapers,
	}
}

func reproducePapers(c *cli.Context) error {
	paths, err := parseArguments(c, 0, math.MaxInt)
	if err != nil {
		return err
	}
	if c.String("engine") != record.BackendSimulator {
		return fmt.Errorf("--engine %q is not supported, because the papers' clusters exceed one machine's capacity: use --engine sim", c.String("engine"))
	}
	experiments := make([]experiment.Experiment, len(paths))
	for i := 0; i < len(paths) && err == nil; i++ {
		experiments[i], err = bench.LoadExperiment(paths[i], record.BackendSimulator)
	}
	if len(paths) == 0 {
		experiments, err = bench.LoadPaperExperiments()
	}
	if err != nil {
		return err
	}
	claimResults, err := bench.ReproduceClaims(c.Context, experiments, bench.Options{OutputDir: c.String("out"), ConstantsFile: c.String("constants"), Version: version, Log: newProgressLogger()})
	if err != nil {
		return err
	}
	return printResult(c, claimResults, claimResults.Print)
}

// withRunDirs returns an action that parses the run directory arguments and loads --constants, then calls action.
func withRunDirs(action func(c *cli.Context, dirs []string, constants sim.Constants) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		dirs, err := parseArguments(c, 1, math.MaxInt)
		if err != nil {
			return err
		}
		constants, err := sim.ReadConstants(c.String("constants"))
		if err != nil {
			return err
		}
		return action(c, dirs, constants)
	}
}

func newFitCommand() *cli.Command {
	return &cli.Command{
		Name: "fit", Usage: "fit the simulator's constants to runs on the testbed", ArgsUsage: "DIR...",
		Description: "Example: heddle bench fit runs/calibration --out constants.json",
		Flags:       []cli.Flag{&cli.StringFlag{Name: "out", Value: "constants.json", Usage: "the `FILE` to write"}, newConstantsFlag(), newJSONFlag()},
		Action: withRunDirs(func(c *cli.Context, dirs []string, previous sim.Constants) error {
			fitted, err := bench.FitConstants(c.Context, dirs, previous, newProgressLogger())
			if err == nil {
				err = jsonfile.WriteFile(c.String("out"), fitted)
			}
			if err != nil {
				return err
			}
			return printResult(c, fitted, func(w io.Writer) error {
				rows := table.New("constant", "fitted", "earlier")
				for _, name := range slices.Sorted(maps.Keys(fitted.Values)) {
					rows.AddRow(name, fitted.Values[name], previous.Values[name])
				}
				fmt.Fprintln(c.App.ErrWriter, "Constants:", c.String("out"))
				return table.PrintTables(w, rows)
			})
		}),
	}
}

func newPredictCommand() *cli.Command {
	return &cli.Command{
		Name: "predict", Usage: "simulate runs that were measured, and print both", ArgsUsage: "DIR...",
		Description: "Example: heddle bench predict runs/locality runs/combined", Flags: []cli.Flag{newConstantsFlag(), newJSONFlag()},
		Action: withRunDirs(func(c *cli.Context, dirs []string, constants sim.Constants) error {
			predictions, err := bench.PredictRuns(c.Context, dirs, constants)
			if err != nil {
				return err
			}
			return printResult(c, predictions, predictions.PrintTable)
		}),
	}
}
