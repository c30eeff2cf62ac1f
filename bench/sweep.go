package bench

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"

	"heddle/bench/experiment"
	"heddle/bench/record"
	"heddle/bench/report"
	"heddle/configs"
	"heddle/internal/jsonfile"
)

// runSweep runs each point in a subdirectory of o.OutputDir. Simulated points run in parallel.
func runSweep(ctx context.Context, e experiment.Experiment, o Options) error {
	points, err := e.ExpandSweep()
	if _, listErr := listTrials(e, o.Arms); err != nil || listErr != nil {
		return errors.Join(err, listErr)
	}
	index, path := record.Sweep{Format: record.FormatVersion}, filepath.Join(o.OutputDir, record.SweepFile)
	entries, err := os.ReadDir(o.OutputDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := os.Stat(path); len(entries) > 0 && errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("directory %s does not contain a sweep: set --out to a new or empty directory", o.OutputDir)
	}
	for _, p := range points {
		if _, _, err := loadSavedTrials(p.Experiment, filepath.Join(o.OutputDir, p.Label)); err != nil {
			return err
		}
		index.Points = append(index.Points, p.Label)
	}
	if err := jsonfile.WriteFile(path, index); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(1)
	if e.Testbed.Simulated {
		group.SetLimit(runtime.GOMAXPROCS(0))
	}
	for _, p := range points {
		runOptions := o
		runOptions.OutputDir = filepath.Join(o.OutputDir, p.Label)
		group.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return Run(ctx, p.Experiment, runOptions)
		})
	}
	return group.Wait()
}

// LoadPaperExperiments returns each paper's built-in experiment, including its claims.
func LoadPaperExperiments() (papers []experiment.Experiment, err error) {
	for _, name := range configs.ListExperiments("papers/*") {
		paper, loadErr := LoadExperiment(name, record.BackendSimulator)
		papers, err = append(papers, paper), errors.Join(err, loadErr)
	}
	return papers, err
}

// ReproduceClaims runs each experiment in a subdirectory of o.OutputDir, and evaluates its claims.
func ReproduceClaims(ctx context.Context, experiments []experiment.Experiment, o Options) (claimResults report.ClaimResults, err error) {
	for _, e := range experiments {
		runOptions := o
		runOptions.OutputDir = filepath.Join(o.OutputDir, e.Name)
		if err := Run(ctx, e, runOptions); err != nil {
			return nil, fmt.Errorf("%s: %w", e.Name, err)
		}
		results, err := report.WriteSweep(runOptions.OutputDir)
		if err = errors.Join(err, results.Err()); err != nil {
			return nil, fmt.Errorf("%s: %w", e.Name, err)
		}
		for _, claim := range e.Claims {
			claimResults = append(claimResults, results.EvaluateClaim(claim))
		}
	}
	return claimResults, nil
}
