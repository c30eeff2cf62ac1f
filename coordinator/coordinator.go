// Package coordinator connects the observer, scheduler and executor in a control loop.
package coordinator

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"heddle/coordinator/engine"
	"heddle/coordinator/executor"
	"heddle/coordinator/nodepool"
	"heddle/coordinator/observer"
	"heddle/coordinator/queue"
	"heddle/coordinator/scheduler"
	"heddle/coordinator/server"
	"heddle/internal/config"
	"heddle/internal/job"
	"heddle/internal/pki"
	"heddle/internal/rest"
	"heddle/internal/wait"
)

const (
	// cycleTimeout is below the minimum lease duration, so a cycle cannot act after the agents' leases have expired.
	cycleTimeout                    = 4 * time.Second
	restoreTimeout, restoreInterval = 15 * time.Second, 200 * time.Millisecond
)

// Coordinator runs the control loop for every cluster of one deployment.
type Coordinator struct {
	deployment *config.Deployment
	tlsConfig  *tls.Config
	observer   *observer.Observer
	scheduler  *scheduler.Scheduler
	executor   *executor.Executor
	pool       *nodepool.Pool
	recorder   *server.Recorder
	// queue is nil if no cluster accepts jobs, and in a dry run.
	queue  *queue.Queue
	dryRun bool
	log    logrus.FieldLogger
}

// New returns a coordinator without opening any connection. The job database stays locked until Run returns.
// If dryRun is true, the coordinator only observes and logs the actions that it would apply.
func New(d *config.Deployment, benchmarks job.Catalog, dryRun bool, log logrus.FieldLogger) (*Coordinator, error) {
	tlsConfig, err := pki.LoadTLSConfig(d.Certificates, pki.Coordinator)
	if err != nil {
		return nil, err
	}
	if dryRun {
		log = log.WithField("dry_run", true)
	}
	c := &Coordinator{deployment: d, tlsConfig: tlsConfig, recorder: server.NewRecorder(d.Locality.Policy, dryRun, log), dryRun: dryRun, log: log}
	if c.scheduler, err = scheduler.New(d, tlsConfig, dryRun, c.recorder.RecordDecision, log); err != nil {
		return nil, err
	}
	if c.pool, err = nodepool.New(d, tlsConfig, c.recorder.RecordDecision); err != nil {
		return nil, err
	}
	c.observer = observer.New(d, tlsConfig, c.pool, c.scheduler.RecordCPUSamples, dryRun, log)
	c.executor = &executor.Executor{
		UsesGate: d.GatePolicy() != "", Agents: c.observer, RecordAllocations: c.scheduler.RecordAllocations, Recorder: c.recorder, Log: log,
		FindCluster: func(vm string) executor.Cluster { return c.observer.FindCluster(vm) },
	}
	if !dryRun {
		c.queue, err = queue.Open(d, benchmarks, c.observer.Announced, c.scheduler, log)
	}
	return c, err
}

// Run runs the control loop until ctx is canceled, then restores every VM and NodeManager to its base size.
func (c *Coordinator) Run(ctx context.Context, listener net.Listener) error {
	if c.queue != nil {
		defer c.queue.Close()
	}
	if err := c.observer.CheckDeployment(ctx); err != nil {
		return err
	}
	// pollCtx outlives ctx because restoreBaseline needs the agents' reports.
	pollCtx, stopPolling := context.WithCancel(context.WithoutCancel(ctx))
	ctx, stop := context.WithCancel(ctx)
	c.runCycle(ctx)

	var background sync.WaitGroup
	c.observer.StartAgentPolling(pollCtx, &background)
	c.observer.StartDetailsPolling(ctx, &background, c.scheduler.LastSnapshot)
	apiServer := &server.Server{Deployment: c.deployment, DryRun: c.dryRun, Observer: c.observer, Scheduler: c.scheduler, Pool: c.pool, Recorder: c.recorder}
	var serveErr, schedulerErr error
	background.Go(func() {
		defer stop()
		serveErr = rest.ServeTLS(ctx, listener, c.tlsConfig, apiServer.NewHandler(c.queue.NewHandler()))
	})
	background.Go(func() {
		defer stop()
		schedulerErr = c.scheduler.Run(ctx)
	})
	if c.queue != nil {
		background.Go(func() { c.queue.Run(ctx) })
	}
	wait.RunPeriodicallyWithTrigger(ctx, c.scheduler.ComputeCycleInterval(len(c.scheduler.LastSnapshot().VMs)), c.observer.Announced.Wake, func() { c.runCycle(ctx) })
	c.pool.WaitForNodeChanges()
	err := c.restoreBaseline(pollCtx)
	stopPolling()
	background.Wait()
	return errors.Join(serveErr, schedulerErr, err)
}

// runCycle completes even if daemonCtx is canceled, so that no node stays uncordoned and no priority stays raised.
func (c *Coordinator) runCycle(daemonCtx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(daemonCtx), cycleTimeout)
	defer cancel()
	signalCordoned := c.observer.Announced.BeginCycle()
	startTime := time.Now()
	observed := c.observer.TakeSnapshot(ctx)
	decisionTime := time.Now()
	if c.deployment.GatePolicy() == "" {
		// Restart the timeout, so that one cluster's timeout does not consume the others'. Without the gate, a resize after lease expiry is safe.
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), cycleTimeout)
		defer cancel()
	}
	actions, snapshot := c.scheduler.RunCycle(decisionTime, observed)
	c.recorder.RecordStep(snapshot, actions)
	var err error
	if c.dryRun {
		signalCordoned()
		c.recorder.RecordDryRun(actions)
	} else {
		c.pool.ReconcileNodes(daemonCtx, snapshot, actions.NodeChanges)
		// Acquire leases before cordoning the first node, and send CPU limits before their containers start.
		c.observer.UpdateLeases(ctx, actions.FallbackReason == "", actions.CPUShares)
		err = c.executor.ApplyActions(ctx, actions, decisionTime, signalCordoned)
	}
	c.recorder.RecordCycle(startTime, err)
}

func (c *Coordinator) restoreBaseline(ctx context.Context) error {
	if c.dryRun {
		return nil
	}
	err := wait.Until(ctx, restoreTimeout, restoreInterval, func(ctx context.Context) error {
		s := c.observer.TakeSnapshot(ctx)
		actions := engine.RestoreBaseline(s, "the coordinator is stopping")
		if len(actions.Unplug)+len(actions.Plug)+len(actions.Uncordon) > 0 {
			return errors.Join(fmt.Errorf("base sizes are not restored: %d unplug, %d plug and %d uncordon actions pending", len(actions.Unplug), len(actions.Plug), len(actions.Uncordon)), c.executor.ApplyActions(ctx, actions, time.Now(), func() {}))
		}
		if s.ObservationError != "" {
			return wait.MarkPermanent(errors.New(s.ObservationError))
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("%w; the agents will restore the base sizes when their leases expire", err)
	}
	c.log.Info("restored all running nodes to their base size")
	return nil
}
