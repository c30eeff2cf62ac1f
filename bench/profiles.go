package bench

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"heddle/bench/experiment"
	"heddle/bench/record"
	"heddle/coordinator/policy/profile"
	"heddle/internal/config"
	"heddle/internal/jsonfile"
	"heddle/internal/wait"
)

// learnProfiles runs one job of each class with exclusive use of its hosts. Every trial starts with the resulting profiles.
func learnProfiles(ctx context.Context, e experiment.Experiment, outputDir string, dataset *Dataset, setup experiment.Setup) (*profile.Store, error) {
	store, path := profile.NewStore(), filepath.Join(outputDir, record.ProfilesFile)
	if err := jsonfile.ReadVersionedFile(path, profile.FormatVersion, store); !errors.Is(err, fs.ErrNotExist) {
		return store, err
	}
	dataset.log.Info("running one job of each kind and size, to learn their profiles")
	seen := map[string]bool{}
	dataset = dataset.filterJobs(func(j *loadedJob) bool {
		defer func() { seen[j.FormatRuntimeClass()] = true }()
		return !seen[j.FormatRuntimeClass()]
	})
	for i, j := range dataset.jobs {
		profilingJob := *j
		profilingJob.SubmitOffset, profilingJob.Urgent, dataset.jobs[i] = 0, false, &profilingJob
	}
	if err := dataset.backend.ApplySetup(ctx, buildProfilingSetup(setup)); err != nil {
		return nil, err
	}
	_, err := dataset.RunTrial(ctx, "profiling", true, e.StallTimeout)
	client, clientErr := dataset.env.NewCoordinatorClient()
	if err = errors.Join(err, clientErr); err != nil {
		return nil, err
	}
	err = wait.Until(ctx, time.Minute, 200*time.Millisecond, func(ctx context.Context) (err error) {
		*store, err = client.GetProfiles(ctx)
		runCount := 0
		for _, p := range store.Programs {
			runCount += p.RunCount
		}
		if err == nil && runCount < len(dataset.jobs) {
			err = fmt.Errorf("only %d of %d profiling jobs succeeded", runCount, len(dataset.jobs))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return store, jsonfile.WriteFile(path, store)
}

func buildProfilingSetup(setup experiment.Setup) experiment.Setup {
	setup.Offload, setup.Sharing = config.OffloadPolicy{}, config.Sharing{Colocate: config.Colocate{Policy: config.PolicyExclusive}}
	return setup
}
