// Package nodepool holds the membership and quotas of pool VMs, and moves them between clusters.
package nodepool

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"heddle/coordinator/observer"
	"heddle/internal/agentapi"
	"heddle/internal/config"
	"heddle/internal/jsonfile"
	"heddle/internal/model"
)

// nodeRetryDelay is the backoff after a node fails to join or leave a cluster.
const nodeRetryDelay = 10 * time.Second

// Pool runs node joins and decommissions asynchronously, because they take longer than a cycle.
type Pool struct {
	quotaStore
	clusters       map[string]*cluster
	agentByVM      map[string]*agentapi.Client
	recordDecision func(message, reason string)
	operations     sync.WaitGroup

	mu             sync.Mutex
	membershipByVM map[string]membership
}

// membership is a node's current or target cluster. It overrides the agent's report while inProgress and until overrideUntil.
type membership struct {
	agentapi.Node
	inProgress    bool
	overrideUntil time.Time
	lastErr       error
}

func (m membership) overridesReport() bool { return m.inProgress || time.Now().Before(m.overrideUntil) }

// New returns the pool of d with its saved quotas, without opening any connection.
func New(d *config.Deployment, tlsConfig *tls.Config, recordDecision func(message, reason string)) (*Pool, error) {
	p := &Pool{clusters: map[string]*cluster{}, agentByVM: map[string]*agentapi.Client{}, recordDecision: recordDecision, membershipByVM: map[string]membership{}}
	for _, c := range d.Clusters {
		p.clusters[c.Name] = newCluster(c, d.Fairshare.Shrink)
	}
	for _, host := range d.Hosts {
		agent := agentapi.NewClient(host, tlsConfig, nil)
		for _, vm := range host.VMs {
			p.agentByVM[vm.Name] = agent
		}
	}
	return p, p.loadQuotas(d)
}

// WaitForNodeChanges blocks until every started node change has completed or returned on cancellation.
func (p *Pool) WaitForNodeChanges() { p.operations.Wait() }

// ResolveMembership returns the membership of vm. reported is the agent's report, and may be nil.
func (p *Pool) ResolveMembership(vm string, reported *agentapi.Node) agentapi.Node {
	p.mu.Lock()
	defer p.mu.Unlock()
	m := p.membershipByVM[vm]
	if !m.overridesReport() && reported != nil {
		m.Node = *reported
		p.membershipByVM[vm] = m
	}
	return m.Node
}

// GetLastError returns the error from the last join or decommission of vm.
func (p *Pool) GetLastError(vm string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.membershipByVM[vm].lastErr
}

// ReconcileNodes starts changes, and resumes those that an error or a restart interrupted. They run until ctx is canceled.
func (p *Pool) ReconcileNodes(ctx context.Context, s model.Snapshot, changes []model.NodeChange) {
	for _, change := range changes {
		p.startNodeChange(ctx, change, false)
	}
	isOutOfService := func(vm model.VM) bool {
		return vm.RunsDataNode && slices.ContainsFunc(s.Clusters, func(c model.Cluster) bool {
			return c.Name == vm.Cluster && c.HDFS != nil && !c.HDFS.DataNodes[vm.Name].InService
		})
	}
	for _, vm := range s.VMs {
		if s.ObservationError == "" && vm.InPool && vm.Cluster != "" && (!vm.Up || isOutOfService(vm)) {
			change := model.NodeChange{VM: vm.Name, Cluster: vm.Cluster, Decommission: vm.Decommissioning, RunsDataNode: vm.RunsDataNode, Reason: "it is half-way there"}
			p.startNodeChange(ctx, change, true)
		}
	}
}

func (p *Pool) startNodeChange(ctx context.Context, change model.NodeChange, isRetry bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	previous, target := p.membershipByVM[change.VM], p.clusters[change.Cluster]
	// A node can be RUNNING in YARN while its DataNode is still joining. The engine proposes a skipped change again.
	if previous.inProgress || previous.overridesReport() && (isRetry || previous.lastErr != nil) || target == nil {
		return
	}
	m := membership{Node: agentapi.Node{Cluster: change.Cluster, RunsDataNode: change.RunsDataNode, Decommissioning: change.Decommission}, inProgress: true, lastErr: previous.lastErr}
	p.membershipByVM[change.VM] = m
	applyChange, startVerb, endVerb := target.addNode, "is joining", "has joined"
	if change.Decommission {
		applyChange, startVerb, endVerb = target.removeNode, "is leaving", "has left"
	}
	p.recordDecision(fmt.Sprintf("%s %s cluster %s", change.VM, startVerb, change.Cluster), change.Reason)
	p.operations.Go(func() {
		start := time.Now()
		m.lastErr = applyChange(ctx, p.agentByVM[change.VM], change.VM, change.RunsDataNode)
		m.inProgress, m.overrideUntil = false, time.Now().Add(observer.MaxReportAge)
		if m.lastErr != nil {
			m.overrideUntil = time.Now().Add(nodeRetryDelay)
			p.recordDecision(fmt.Sprintf("%s will be tried again", change.VM), m.lastErr.Error())
		} else {
			p.recordDecision(fmt.Sprintf("%s %s cluster %s", change.VM, endVerb, change.Cluster), fmt.Sprintf("it took %.1f s", time.Since(start).Seconds()))
		}
		if change.Decommission && m.lastErr == nil {
			m.Node = agentapi.Node{}
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.membershipByVM[change.VM] = m
	})
}

const quotasFormat = 1

// quotaStore persists each cluster's suspended flag and node limit.
type quotaStore struct {
	path string

	mu    sync.Mutex
	saved savedQuotas
}

type savedQuotas struct {
	Format   int                        `json:"format"`
	Clusters map[string]model.PoolQuota `json:"clusters"`
}

func (s *quotaStore) loadQuotas(d *config.Deployment) error {
	s.path = filepath.Join(d.CoordinatorDir(), "clusters.json")
	if d.Fairshare.Policy == "" {
		return nil
	}
	if err := jsonfile.ReadVersionedFile(s.path, quotasFormat, &s.saved); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (s *quotaStore) GetQuota(name string) model.PoolQuota {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.saved.Clusters[name]
}

// SetQuota applies quota only if the file was written.
func (s *quotaStore) SetQuota(name string, quota model.PoolQuota) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := savedQuotas{quotasFormat, map[string]model.PoolQuota{}}
	maps.Copy(next.Clusters, s.saved.Clusters)
	next.Clusters[name] = quota
	err := jsonfile.WriteFile(s.path, next)
	if err == nil {
		s.saved = next
	}
	return err
}
