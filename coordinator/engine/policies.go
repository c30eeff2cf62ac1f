package engine

import (
	"time"

	"heddle/coordinator/policy"
	"heddle/coordinator/policy/colocate"
	"heddle/coordinator/policy/elastic"
	"heddle/coordinator/policy/fairshare"
	"heddle/coordinator/policy/locality"
	"heddle/coordinator/policy/offload"
	"heddle/coordinator/policy/ordering"
	"heddle/coordinator/policy/profile"
	"heddle/internal/config"
)

// Policies configures the engine's five policies. A nil policy is disabled.
type Policies struct {
	// Placement places containers through the gate. If it is nil, YARN places them and Capacity configures the elastic controller.
	Placement locality.Policy
	Capacity  elastic.Settings
	// LendsAcrossClusters lets the elastic controller change a cluster's vCPU total.
	LendsAcrossClusters bool
	// MaxWait is how long a request may be pending under the gate before stall detection starts, and the duration of the resulting fallback.
	MaxWait time.Duration

	Offload offload.Policy
	// OffloadCluster names the cluster whose jobs may be offloaded to the storage nodes.
	OffloadCluster string
	Fairshare      *fairshare.Policy
	Colocate       colocate.Policy
	// Ordering is keyed by cluster name. OrderingConfig applies to all entries.
	Ordering       map[string]ordering.Policy
	OrderingConfig config.Ordering

	// MaxRunning limits the running jobs, by cluster name. A cluster without an entry is unlimited.
	MaxRunning map[string]int
	Profiles   *profile.Store
}

// NewPolicies returns the policies configured in d. mplexModel is used only by the MPLEX offload policy.
func NewPolicies(d *config.Deployment, mplexModel offload.Model, profiles *profile.Store) Policies {
	p := Policies{MaxWait: d.Locality.MaxWait, OrderingConfig: d.Ordering, Ordering: map[string]ordering.Policy{}, MaxRunning: map[string]int{}, Profiles: profiles}
	if d.Fairshare.Policy != "" {
		p.Fairshare = policy.NewFairshare(d.Fairshare)
	}
	if d.Colocate.Policy != "" {
		p.Colocate = policy.NewColocate(d.Colocate)
	}
	if d.GatePolicy() != "" {
		p.Placement = policy.NewLocality(d.Locality)
	} else {
		p.Capacity, p.LendsAcrossClusters = newCapacitySettings(d), d.Locality.Policy == config.PolicyHeddle && p.Fairshare == nil
	}
	for _, c := range d.Clusters {
		if d.Ordering.Policy != "" {
			p.Ordering[c.Name] = policy.NewOrdering(d.Ordering)
		}
		if c.Jobs != nil {
			p.MaxRunning[c.Name] = c.Jobs.MaxRunning
		}
	}
	if d.Offload != nil {
		p.Offload, p.OffloadCluster = newOffload(d, mplexModel), d.Offload.Cluster
	}
	return p
}

func newCapacitySettings(d *config.Deployment) elastic.Settings {
	settings := elastic.Settings{BorrowsVCPUs: d.Locality.Policy == config.PolicyHeddle || d.Fairshare.Policy == config.PolicyHeddle}
	if settings.BorrowsVCPUs || d.Colocate.Policy == config.PolicyHeddle {
		settings.MaxOvercommit = d.Locality.MaxOvercommit
	}
	return settings
}

func newOffload(d *config.Deployment, mplexModel offload.Model) offload.Policy {
	settings := offload.Settings{Policy: d.Offload.Policy, StorageNodeCount: len(d.Offload.Nodes), Model: mplexModel}
	for _, host := range d.Hosts {
		for _, vm := range host.VMs {
			if vm.Cluster == d.Offload.Cluster {
				settings.ComputeVCPUs += vm.VCPUs
			}
		}
	}
	return policy.NewOffload(settings)
}

// changesVMs reports whether any enabled policy changes vCPUs, node sizes or CPU shares.
func (p Policies) changesVMs() bool {
	return p.Placement != nil || p.Capacity.MaxOvercommit > 0 || p.Fairshare != nil || p.OrderingConfig.SpareCores != "" || p.OrderingConfig.Policy == config.PolicyHeddle
}
