// Package policy maps policy names to factories. To add a policy, add its file to the package of its kind and one line to a registry below.
package policy

import (
	"slices"

	"heddle/coordinator/policy/colocate"
	"heddle/coordinator/policy/fairshare"
	"heddle/coordinator/policy/locality"
	"heddle/coordinator/policy/offload"
	"heddle/coordinator/policy/ordering"
	"heddle/internal/config"
)

var orderingPolicies = registry[func(config.Ordering) ordering.Policy]{
	{config.PolicyHeddle, func(s config.Ordering) ordering.Policy { return &ordering.Heddle{MaxWait: s.MaxWait} }},
	{"tpsp", func(config.Ordering) ordering.Policy { return new(ordering.TwoPass) }},
	{"fcfs", func(config.Ordering) ordering.Policy { return ordering.FCFS{} }},
	{"fair", func(config.Ordering) ordering.Policy { return ordering.ByTenant{CountsTasks: true} }},
	{"capacity", func(config.Ordering) ordering.Policy { return ordering.ByTenant{} }},
	{"shortest-left", func(config.Ordering) ordering.Policy { return ordering.ByDuration{} }},
	{"longest-left", func(config.Ordering) ordering.Policy { return ordering.ByDuration{LongestFirst: true} }},
}

var colocatePolicies = registry[func(config.Colocate) colocate.Policy]{
	{config.PolicyHeddle, func(config.Colocate) colocate.Policy { return colocate.Heddle{} }},
	{config.PolicyExclusive, colocate.NewPaper},
	{config.PolicyEqual, colocate.NewPaper},
	{config.PolicyProportional, colocate.NewPaper},
}

var fairsharePolicies = registry[func(config.Fairshare) *fairshare.Policy]{
	{config.PolicyHeddle, fairshare.NewHeddle},
	{config.PolicyStatic, fairshare.NewPaper},
	{config.PolicyDemand, fairshare.NewPaper},
	{config.PolicyUsage, fairshare.NewPaper},
	{config.PolicyService, fairshare.NewPaper},
}

// These factories are called only under the scheduling gate: see config.Deployment.GatePolicy.
var localityPolicies = registry[func(config.Locality) locality.Policy]{
	{config.PolicyHeddle, func(s config.Locality) locality.Policy { return locality.NewHeddle(s.MaxWait) }},
	{config.PolicyDRRSync, func(config.Locality) locality.Policy { return locality.Sync{} }},
	{config.PolicyDRRQueue, func(s config.Locality) locality.Policy { return locality.NewQueue(s.MaxWait, s.QueueBlind) }},
	{config.PolicyGated, func(s config.Locality) locality.Policy { return locality.NewHeddle(s.MaxWait) }},
	{config.PolicyOff, func(config.Locality) locality.Policy { return locality.Plain{} }},
}

var offloadPolicies = registry[func(offload.Settings) offload.Policy]{
	{config.PolicyHeddle, func(s offload.Settings) offload.Policy { return offload.NewHeddle(s.ComputeVCPUs, s.StorageNodeCount) }},
	{config.PolicyMPLEX, func(s offload.Settings) offload.Policy { return &offload.MPLEX{Model: s.Model} }},
	{config.PolicyStatic, func(offload.Settings) offload.Policy { return new(offload.Static) }},
}

// registry lists the policies of one kind, in the order of validation errors. The first is the default.
type registry[Factory any] []struct {
	name    string
	factory Factory
}

func (r registry[Factory]) listNames() (names []string) {
	for _, entry := range r {
		names = append(names, entry.name)
	}
	return names
}

// getFactory panics if name is not registered, which validation against ListNames prevents.
func (r registry[Factory]) getFactory(name string) Factory {
	index := slices.Index(r.listNames(), name)
	if index < 0 && name != "" {
		panic("policy " + name + " is not registered")
	}
	return r[max(index, 0)].factory
}

// ListNames returns the names against which deployment and experiment files are validated.
func ListNames() config.PolicyNames {
	return config.PolicyNames{
		Ordering: orderingPolicies.listNames(), Colocate: colocatePolicies.listNames(), Fairshare: fairsharePolicies.listNames(),
		Locality: localityPolicies.listNames(), Offload: offloadPolicies.listNames(),
	}
}

// NewOrdering returns the ordering policy s.Policy, for one cluster.
func NewOrdering(s config.Ordering) ordering.Policy { return orderingPolicies.getFactory(s.Policy)(s) }

// NewColocate returns the co-location policy s.Policy.
func NewColocate(s config.Colocate) colocate.Policy { return colocatePolicies.getFactory(s.Policy)(s) }

// NewFairshare returns the fairshare policy s.Policy. s must have its defaults applied.
func NewFairshare(s config.Fairshare) *fairshare.Policy {
	return fairsharePolicies.getFactory(s.Policy)(s)
}

// NewLocality returns the locality policy s.Policy.
func NewLocality(s config.Locality) locality.Policy { return localityPolicies.getFactory(s.Policy)(s) }

// NewOffload returns the offload policy s.Policy.
func NewOffload(s offload.Settings) offload.Policy { return offloadPolicies.getFactory(s.Policy)(s) }
