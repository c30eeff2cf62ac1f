package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"heddle/bench"
	"heddle/bench/experiment"
	"heddle/bench/record"
	"heddle/bench/report"
	"heddle/bench/storage"
	"heddle/bench/trace"
	"heddle/configs"
	"heddle/internal/config"
)

func newBenchCommand() *cli.Command {
	return &cli.Command{
		Name: "bench", Usage: "compare ways of running the same jobs",
		Subcommands: []*cli.Command{{
			Name: "run", Usage: "run an experiment, or resume one (the testbed needs root)", ArgsUsage: "EXPERIMENT",
			Description: "EXPERIMENT is a file, or a name from \"heddle bench list\".\n\nExample: heddle bench run locality --out runs/first --arms stock,heddle --repeat 1",
			Flags: []cli.Flag{
				&cli.StringFlag{Name: "out", Usage: "the run `DIR`", DefaultText: "runs/ and the experiment's name"},
				&cli.StringFlag{Name: "engine", Value: record.BackendTestbed, Usage: "what the jobs run on: testbed, cluster or sim"},
				&cli.StringFlag{Name: "config", Usage: "the deployment `FILE`, for --engine cluster", EnvVars: []string{"HEDDLE_CONFIG"}, Value: "/etc/heddle/heddle.yaml"},
				&cli.StringSliceFlag{Name: "arms", Usage: "run only these `NAMES`, separated by commas"},
				&cli.Uint64Flag{Name: "seed", Usage: "draw the first repeat's workload from this seed; each later repeat adds 1", DefaultText: "the file's"},
				&cli.IntFlag{Name: "repeat", Usage: "runs of each arm, each on another seed", DefaultText: "the file's"},
				&cli.StringFlag{Name: "model", Usage: "give an mplex arm this `FILE`, such as another run's model.json", DefaultText: "train one"},
				newConstantsFlag(), newTestbedFlag(), newJSONFlag(),
			},
			Action: withArgument(runExperiment),
		}, {
			Name: "report", Usage: "print a run's results, and rewrite its summary and page", ArgsUsage: "DIR",
			Description: "Example: heddle bench report runs/locality", Flags: []cli.Flag{newJSONFlag()},
			Action: withArgument(reportRun),
		},
			newListCommand(), newCompareCommand(), newHistoryCommand(), newReproduceCommand(), newFitCommand(), newPredictCommand(), newInspectCommand(), newStorageCommand(), newGenerateCommand(),
		},
	}
}

func newListCommand() *cli.Command {
	return &cli.Command{
		Name: "list", Usage: "list the built-in experiments, or print the file of one", ArgsUsage: "[NAME]",
		Description: "Example: heddle bench list locality > mine.yaml", Flags: []cli.Flag{newJSONFlag()},
		Action: func(c *cli.Context) error {
			names, err := parseArguments(c, 0, 1)
			if err != nil {
				return err
			}
			if len(names) == 0 {
				names = append(configs.ListExperiments("*"), configs.ListExperiments("papers/*")...)
				return printMessage(c, names, "%s\n", strings.Join(names, "\n"))
			}
			text, err := configs.ReadExperiment(names[0])
			if err != nil {
				return fmt.Errorf(`unknown experiment %q: "heddle bench list" lists the valid names`, names[0])
			}
			_, err = c.App.Writer.Write(text)
			return err
		},
	}
}

func runExperiment(c *cli.Context, path string) error {
	if c.IsSet("constants") && c.String("engine") != record.BackendSimulator {
		return fmt.Errorf("--constants requires --engine sim, got %.80q", c.String("engine"))
	}
	e, err := bench.LoadExperiment(path, c.String("engine"))
	if err != nil {
		return err
	}
	if c.IsSet("seed") {
		e.Seed = c.Uint64("seed")
	}
	if c.IsSet("repeat") {
		e.Repeats = c.Int("repeat")
	}
	var p config.ValidationErrors
	p.RequireTrue(e.Repeats >= 1 && e.Repeats <= experiment.MaxRepeats, "repeats: must be from 1 to %d", experiment.MaxRepeats)
	program, err := os.Executable()
	if err = errors.Join(err, p.Err("options")); err != nil {
		return err
	}
	options := bench.Options{
		Arms: c.StringSlice("arms"), TestbedName: c.String("testbed"), ModelFile: c.String("model"), ConstantsFile: c.String("constants"),
		DeploymentFile: c.String("config"), Program: program, Version: version, Log: newProgressLogger(),
	}
	options.OutputDir = cmp.Or(c.String("out"), filepath.Join("runs", e.Name))
	if err := bench.Run(c.Context, e, options); err != nil {
		if c.Err() != nil {
			return fmt.Errorf("%w: run the same command again to resume", err)
		}
		return err
	}
	return reportRun(c, options.OutputDir)
}

func reportRun(c *cli.Context, dir string) error {
	sweep, err := report.WriteSweep(dir)
	if err != nil {
		return err
	}
	summary, single := sweep.Points[""]
	if !single {
		err = printResult(c, sweep, sweep.Print)
		fmt.Fprintln(c.App.ErrWriter, "Reports:", filepath.Join(dir, "*", record.ReportFile))
		return errors.Join(err, sweep.Err())
	}
	err = printResult(c, summary, summary.Print)
	fmt.Fprintln(c.App.ErrWriter, "Report:", filepath.Join(dir, record.ReportFile))
	return errors.Join(err, summary.Err())
}

func newInspectCommand() *cli.Command {
	return &cli.Command{
		Name: "inspect", Usage: "say what a workload file holds, without running it", ArgsUsage: "FILE",
		Description: "Reads a COSBench workload, a rate series, a SWIM, Rumen, SLS or job history trace (gzipped or not), or a directory of .jhist files.\n\n" +
			"Example: heddle bench inspect FB-2009.tsv --json",
		Flags:  []cli.Flag{newJSONFlag()},
		Action: withArgument(inspectFile),
	}
}

// inspectFile returns the trace parser's error for a file that is neither a trace, a COSBench workload nor a rate series.
func inspectFile(c *cli.Context, path string) error {
	summary, traceErr := trace.SummarizeTrace(path)
	if traceErr == nil {
		return printResult(c, summary, summary.Print)
	}
	inspection, err := storage.InspectFile(path)
	if inspection == nil {
		return cmp.Or(err, traceErr)
	}
	logWarnings(newProgressLogger(), path, inspection.Warnings)
	return printResult(c, inspection, inspection.Print)
}
