// Package storage replays COSBench workloads on Swift, in a closed loop or at a target rate.
package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sirupsen/logrus"

	"heddle/bench/record"
	"heddle/bench/storage/cosbench"
	"heddle/bench/storage/rate"
	"heddle/internal/swift"
	"heddle/internal/wait"
)

// Options configures Run.
type Options struct {
	Out string `json:"-"`
	// Credentials overrides the credentials in the workload file.
	Credentials swift.Credentials `json:"-"`
	// OnSwift allows a workload whose storage type is not "swift".
	OnSwift bool `json:"on_swift"`
	// Overwrite allows changing objects and containers that Heddle did not create.
	Overwrite bool `json:"overwrite"`
	// Runtime, if set, replaces the limits of every normal work.
	Runtime time.Duration `json:"runtime_ns,omitempty"`
	// Rate is in requests per second, divided among a stage's normal works by worker count. If Series is set, it is the peak rate.
	Rate    float64      `json:"rate,omitempty"`
	Series  []rate.Point `json:"series,omitempty"`
	Poisson bool         `json:"poisson"`
	Seed    uint64       `json:"seed"`
	// Via holds commands that each start heddle on a remote host. The normal works are sharded across those hosts.
	Via []string `json:"-"`

	Version string             `json:"heddle_version"`
	Log     logrus.FieldLogger `json:"-"`
}

type endpoint struct {
	credentials swift.Credentials
	timeout     time.Duration
}

type executionPlan struct {
	options *Options
	clients map[endpoint]*swift.Client
	stages  []*stage
}

// Run applies options to workload in place and replays it. It returns a non-nil summary once a stage has
// started, and an error unless every stage completed.
func Run(ctx context.Context, workload *cosbench.Workload, options Options) (*Summary, error) {
	if err := errors.Join(applyOptions(workload, options), checkDirectoryEmpty(options.Out)); err != nil {
		return nil, err
	}
	p := &executionPlan{options: &options, clients: map[endpoint]*swift.Client{}}
	defer p.closeClients()
	if err := p.buildStages(ctx, workload); err != nil {
		return nil, err
	}
	if err := p.checkOverwrites(ctx, p.stages...); err != nil {
		return nil, err
	}
	out, err := newResultWriter(workload, options)
	if err != nil {
		return nil, err
	}
	summary := &Summary{Format: record.FormatVersion, Experiment: workload.Name, Repeats: 1, Status: running}
	if err = p.runStages(ctx, out, summary); err != nil {
		summary.Status = getAbortStatus(ctx)
	} else if err = summary.joinStageErrors(); err != nil {
		summary.Status = Failed
	} else {
		summary.Status = Completed
	}
	return summary, errors.Join(err, out.saveSummary(summary), out.close())
}

func (p *executionPlan) closeClients() {
	for _, client := range p.clients {
		client.Close()
	}
}

func applyOptions(workload *cosbench.Workload, options Options) error {
	for _, s := range workload.Stages {
		for i := range s.Works {
			w := &s.Works[i]
			if len(w.Operations) == 0 {
				continue
			}
			if w.Storage.Type != "swift" && !options.OnSwift {
				return fmt.Errorf("%s: line %d: the storage type is %q, but only Swift is supported: add --on-swift to run the workload on Swift",
					workload.Path, w.Storage.Line, w.Storage.Type)
			}
			if len(options.Via) > 0 && slices.ContainsFunc(w.Operations, func(op cosbench.Operation) bool { return op.Type == cosbench.FileWrite }) {
				return fmt.Errorf("%s: line %d: filewrite reads local files, so it cannot run with --via", workload.Path, w.Line)
			}
			w.Storage.Credentials = w.Storage.Credentials.ApplyOverride(options.Credentials)
			if w.IsNormal() && options.Runtime > 0 {
				w.Runtime, w.TotalOps, w.TotalBytes = options.Runtime, 0, 0
			}
			if w.IsNormal() && options.Series != nil && w.Runtime == 0 {
				return fmt.Errorf("%s: line %d: a rate series requires a work with a runtime: add --runtime", workload.Path, w.Line)
			}
		}
	}
	return nil
}

// buildStages authenticates to all endpoints, so that a configuration error in a later stage is reported before any load is sent.
func (p *executionPlan) buildStages(ctx context.Context, workload *cosbench.Workload) error {
	random := rand.New(rand.NewPCG(p.options.Seed, 0))
	for i, spec := range workload.Stages {
		s := &stage{name: fmt.Sprintf("s%d-%s", i+1, spec.Name), closureDelay: spec.Pause}
		workers := 0
		for _, work := range spec.Works {
			if len(work.Operations) == 0 {
				continue
			}
			w, err := p.newWork(ctx, work, random)
			if err != nil {
				return fmt.Errorf("%s: line %d: %w", workload.Path, work.Line, err)
			}
			s.works = append(s.works, w)
			if w.IsNormal() {
				workers += w.Workers
			}
		}
		for _, w := range s.works {
			if w.IsNormal() {
				w.rate = p.options.Rate * float64(w.Workers) / float64(workers)
			}
		}
		p.stages = append(p.stages, s)
	}
	return nil
}

func (p *executionPlan) newWork(ctx context.Context, spec cosbench.Work, random *rand.Rand) (*work, error) {
	key := endpoint{spec.Storage.Credentials, spec.Storage.Timeout}
	if p.clients[key] == nil {
		p.options.Log.Infof("connecting to %s", cmp.Or(key.credentials.StorageURL, key.credentials.AuthURL, "Swift"))
		client, err := swift.Connect(ctx, key.credentials, key.timeout)
		if err != nil {
			return nil, err
		}
		p.clients[key] = client
	}
	return newWork(spec, p.clients[key], p.options, random)
}

func (p *executionPlan) checkOverwrites(ctx context.Context, stages ...*stage) error {
	if p.options.Overwrite {
		return nil
	}
	return checkOverwrites(ctx, stages...)
}

func (p *executionPlan) runStages(ctx context.Context, out *resultWriter, summary *Summary) error {
	readHistogram := newHistogram()
	for i, s := range p.stages {
		// Check again: other clients may have written objects since the run started.
		if i > 0 {
			if err := p.checkOverwrites(ctx, s); err != nil {
				return fmt.Errorf("stage %s: %w", s.name, err)
			}
		}
		p.options.Log.Infof("stage %s", s.name)
		result, err := s.runWorks(ctx, out, readHistogram)
		summary.addStage(result, readHistogram)
		if err == nil {
			err = out.saveSummary(summary)
		}
		if err == nil && s.closureDelay > 0 {
			p.options.Log.Infof("waiting %s", s.closureDelay)
			err = wait.Sleep(ctx, s.closureDelay)
		}
		if err != nil {
			return fmt.Errorf("stage %s: %w", s.name, err)
		}
	}
	return nil
}
