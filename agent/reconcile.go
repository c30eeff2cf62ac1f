package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"heddle/agent/vcpu"
	"heddle/internal/agentapi"
	"heddle/internal/wait"
)

const (
	readTimeout = 10 * time.Second
	// setTimeout allows for libvirt, which waits up to 5 s for each vCPU that it unplugs.
	setTimeout      = time.Minute
	confirmInterval = 50 * time.Millisecond
	retryDelay      = 5 * time.Second
)

func (c *vcpuManager) readStates(ctx context.Context, names ...string) map[string]vcpu.State {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return c.backend.ReadStates(ctx, names...)
}

// reconcileGuests starts each pending vCPU change that fits the host, at most one per VM. The caller must hold c.mu.
func (c *vcpuManager) reconcileGuests(ctx context.Context) {
	for _, name := range c.vmNames {
		g := c.guests[name]
		if ctx.Err() != nil || !g.needsAttempt() || c.checkHostCapacity(g, g.desired.VCPUs) != nil {
			continue
		}
		target, before := g.desired, g.state.Running
		if g.lastError != nil {
			before = g.vcpusAtFailure // The failed request may have been applied asynchronously.
		}
		g.changing, g.reservedVCPUs = true, max(g.reservedVCPUs, target.VCPUs)
		c.attempts.Go(func() {
			err := c.applyVCPUCount(ctx, g, target.VCPUs)
			c.finishAttempt(ctx, g, before, target, err)
		})
	}
}

// applyVCPUCount requests count vCPUs, and polls until the guest runs them, g.desired changes or confirmTimeout elapses.
func (c *vcpuManager) applyVCPUCount(ctx context.Context, g *guest, count int) error {
	setCtx, cancel := context.WithTimeout(ctx, setTimeout)
	defer cancel()
	setErr := c.backend.SetVCPUs(setCtx, g.Name, count)
	return wait.Until(ctx, c.confirmTimeout, confirmInterval, func(context.Context) error {
		requestedAt := time.Now()
		state := c.readStates(ctx, g.Name)[g.Name]
		c.mu.Lock()
		defer c.mu.Unlock()
		g.updateState(state, requestedAt)
		switch {
		case setErr != nil:
			return wait.MarkPermanent(setErr)
		case hasVCPUCount(state, count):
			return nil
		case errors.Is(state.Err, vcpu.ErrStopped):
			return wait.MarkPermanent(state.Err)
		case g.desired.VCPUs != count:
			return wait.MarkPermanent(fmt.Errorf("request for %d vCPUs superseded by target %d", count, g.desired.VCPUs))
		case state.Err != nil:
			return state.Err
		}
		return fmt.Errorf("VM %s: %d vCPUs online, expected %d", g.Name, state.Running, count)
	})
}

func (c *vcpuManager) finishAttempt(ctx context.Context, g *guest, before int, target agentapi.Target, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Consecutive failures with an unchanged vCPU count are audited once.
	shouldAudit := before != g.state.Running || (err != nil && g.lastError == nil) || (err == nil && g.reservedVCPUs > target.VCPUs)
	if shouldAudit {
		c.audit.recordChange(agentapi.AuditEntry{VM: g.Name, Before: before, After: g.state.Running, Reason: target.Reason}, err)
	}
	g.changing = false
	switch {
	case g.desired.VCPUs != target.VCPUs || errors.Is(g.state.Err, vcpu.ErrStopped):
	case err == nil:
		g.confirmed, g.reservedVCPUs, g.lastError = true, target.VCPUs, nil
	default:
		g.lastError, g.vcpusAtFailure, g.retryAt = err, g.state.Running, time.Now().Add(retryDelay)
	}
	c.reconcileGuests(ctx)
	close(c.attemptDone)
	c.attemptDone = make(chan struct{})
}
