package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/sirupsen/logrus"

	"heddle/bench/backend"
	"heddle/bench/experiment"
	"heddle/bench/workload"
	"heddle/coordinator"
	"heddle/internal/config"
	"heddle/internal/wait"
)

// coordinatorHandle controls a coordinator that runs in this process, so that it cannot outlive the run.
type coordinatorHandle struct {
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

func (b *Backend) openListener(ctx context.Context) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", b.Deployment.Coordinator)
	if err != nil {
		return nil, fmt.Errorf(`%w: each arm starts its own coordinator: run this command on the coordinator's host after "systemctl stop heddle-coordinator"`, err)
	}
	return listener, nil
}

func (b *Backend) requireNoCoordinator(ctx context.Context) error {
	listener, err := b.openListener(ctx)
	if err != nil {
		return err
	}
	return listener.Close()
}

// buildDeployment returns a copy of b.Deployment with the policies of b.setup.
func (b *Backend) buildDeployment() *config.Deployment {
	d := *b.Deployment
	d.Locality, d.Sharing, d.Offload = b.setup.Locality, b.setup.Sharing, nil
	if b.setup.Offload.Policy != "" {
		d.Offload = new(*b.Deployment.Offload)
		d.Offload.OffloadPolicy = b.setup.Offload
	}
	d.SetDefaults()
	return &d
}

// ApplySetup stops the previous coordinator, and starts a new one if setup has a locality policy.
func (b *Backend) ApplySetup(ctx context.Context, setup experiment.Setup) error {
	b.setup = setup
	err := errors.Join(b.stopCoordinator(), os.RemoveAll(b.CoordinatorDir()), b.requireNoCoordinator(ctx))
	if err == nil {
		err = b.WriteProfiles(setup)
	}
	if err != nil || setup.Locality.Policy == "" {
		return err
	}
	if err := b.startCoordinator(ctx); err != nil {
		return err
	}
	client, err := b.NewCoordinatorClient()
	if err != nil {
		return err
	}
	return wait.Until(ctx, time.Minute, 200*time.Millisecond, func(ctx context.Context) error {
		if err := b.CheckHealth(); err != nil {
			return wait.MarkPermanent(err)
		}
		status, err := client.GetStatus(ctx)
		return errors.Join(err, client.CheckHealth(ctx), backend.CheckReady(setup, status))
	})
}

func (b *Backend) startCoordinator(ctx context.Context) error {
	listener, err := b.openListener(ctx)
	if err != nil {
		return err
	}
	logFile, err := os.Create(b.CoordinatorLogPath)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	log := logrus.New()
	log.SetOutput(logFile)
	server, err := coordinator.New(b.buildDeployment(), workload.BuildSteps, false, log)
	if err != nil {
		return errors.Join(err, listener.Close(), logFile.Close())
	}
	// Ignore cancellation: after a signal the coordinator must still kill the trial's jobs.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	handle := &coordinatorHandle{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(handle.done)
		defer listener.Close()
		handle.err = errors.Join(server.Run(ctx, listener), logFile.Close())
	}()
	b.activeCoordinator = handle
	return nil
}

func (b *Backend) stopCoordinator() error {
	handle := b.activeCoordinator
	b.activeCoordinator = nil
	if handle == nil {
		return nil
	}
	handle.cancel()
	<-handle.done
	return handle.err
}

// CheckHealth returns an error if the coordinator has exited unexpectedly.
func (b *Backend) CheckHealth() error {
	if b.activeCoordinator == nil {
		return nil
	}
	select {
	case <-b.activeCoordinator.done:
		return errors.Join(errors.New("the coordinator exited unexpectedly"), b.stopCoordinator())
	default:
		return nil
	}
}
