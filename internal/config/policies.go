package config

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Policy names that more than one package refers to. The registry in coordinator/policy lists all valid names.
const (
	PolicyHeddle       = "heddle"
	PolicyDRRSync      = "drr-sync"
	PolicyDRRQueue     = "drr-queue"
	PolicyGated        = "gated"
	PolicyOff          = "off"
	PolicyMPLEX        = "mplex"
	PolicyStatic       = "static"
	PolicyDemand       = "demand"
	PolicyUsage        = "usage"
	PolicyService      = "service"
	PolicyExclusive    = "exclusive"
	PolicyEqual        = "equal"
	PolicyProportional = "proportional"
)

// Values of Fairshare.Signal, the metric from which cluster weights are computed.
const (
	SignalJobs     = "jobs"
	SignalTasks    = "tasks"
	SignalBytes    = "bytes"
	SignalCPU      = "cpu"
	SignalDisk     = "disk"
	SignalBoth     = "both"
	SignalSlowdown = "slowdown"
)

// Values of Fairshare.Grow and Fairshare.Shrink.
const (
	GrowTransient     = "transient"
	GrowTransientCore = "transient-core"
	ShrinkGraceful    = "graceful"
	ShrinkPreemptive  = "preemptive"
)

// Values of Ordering.SpareCores, which selects the running task whose VM receives a spare core.
const (
	SpareFirstCome   = "first-come-most"
	SpareSpeculative = "speculative-most"
	SpareLaggard     = "laggard-most"
)

// PolicyNames lists the valid names of each kind of policy. The registry in coordinator/policy supplies it.
type PolicyNames struct{ Locality, Offload, Fairshare, Colocate, Ordering []string }

// Sharing holds the optional policies. Each is disabled while its Policy is empty.
type Sharing struct {
	Fairshare Fairshare `yaml:"fairshare,omitempty"`
	Colocate  Colocate  `yaml:"colocate,omitempty"`
	Ordering  Ordering  `yaml:"ordering,omitempty"`
}

// Fairshare selects and tunes the sharing of machines between clusters.
type Fairshare struct {
	Policy string `yaml:"policy,omitempty"`
	Signal string `yaml:"signal,omitempty"`
	// Interval and Threshold are the paper's T and tau. Threshold is in square seconds.
	Interval  time.Duration `yaml:"interval,omitempty"`
	Threshold *float64      `yaml:"threshold,omitempty"`
	Grow      string        `yaml:"grow,omitempty"`
	// MostStoring is the maximum number of transient-core pool nodes per cluster. Zero means unlimited.
	MostStoring int    `yaml:"most_storing,omitempty"`
	Shrink      string `yaml:"shrink,omitempty"`
}

// Colocate selects which jobs share a host.
type Colocate struct {
	Policy string `yaml:"policy,omitempty"`
}

// Ordering selects the order in which queued jobs start.
type Ordering struct {
	Policy string `yaml:"policy,omitempty"`
	// Workers is the maximum number of concurrent jobs per cluster. Zero means one per vCPU.
	Workers    int           `yaml:"workers,omitempty"`
	MaxWait    time.Duration `yaml:"max_wait,omitempty"`
	SpareCores string        `yaml:"spare_cores,omitempty"`
}

// MayDelayJobs reports whether a policy may keep jobs queued although YARN would accept them.
func (s Sharing) MayDelayJobs() bool { return s.Colocate.Policy != "" || s.Ordering.Policy != "" }

// NeedsJobProfiles reports whether a policy requires job cost estimates.
func (s Sharing) NeedsJobProfiles() bool { return s.MayDelayJobs() || s.Fairshare.Policy != "" }

// NeedsCPULimits reports whether agents must measure and limit each application's CPU usage.
func (s Sharing) NeedsCPULimits() bool {
	return s.Colocate.Policy != "" || s.Ordering.Policy == PolicyHeddle
}

// listSignals returns the valid signals for f.Policy. The first is the default.
func (f Fairshare) listSignals() []string {
	return map[string][]string{
		PolicyDemand:  {SignalTasks, SignalJobs, SignalBytes},
		PolicyUsage:   {SignalCPU, SignalDisk, SignalBoth},
		PolicyService: {SignalSlowdown, SignalJobs, SignalTasks},
	}[f.Policy]
}

// WithDefaults returns s with defaults applied to the unset fields of enabled policies.
func (s Sharing) WithDefaults() Sharing {
	if f := &s.Fairshare; f.Policy != "" {
		f.Interval, f.Threshold = cmp.Or(f.Interval, 2*time.Minute), cmp.Or(f.Threshold, new(10.0))
		f.Grow, f.Shrink = cmp.Or(f.Grow, GrowTransient), cmp.Or(f.Shrink, ShrinkGraceful)
		f.Signal = cmp.Or(append([]string{f.Signal}, f.listSignals()...)...)
	}
	if s.Ordering.Policy != "" {
		s.Ordering.MaxWait = cmp.Or(s.Ordering.MaxWait, 30*time.Minute)
	}
	return s
}

// RequireChoice records an error unless value is empty or one of choices.
func (p *ValidationErrors) RequireChoice(keyPath, value string, choices ...string) {
	p.RequireTrue(value == "" || slices.Contains(choices, value), "%s: %q is not one of %s", keyPath, value, strings.Join(choices, ", "))
}

// ValidatePolicies appends errors to p. Zero values select the default and are valid. prefix is empty or ends in a dot.
func (s Sharing) ValidatePolicies(p *ValidationErrors, prefix string, names PolicyNames) {
	f, keyPath := s.Fairshare, prefix+"fairshare."
	p.RequireTrue(f.Policy != "" || f == Fairshare{}, "%spolicy: is required when other fairshare keys are set", keyPath)
	p.RequireChoice(keyPath+"policy", f.Policy, names.Fairshare...)
	if signals := f.listSignals(); signals != nil {
		p.RequireChoice(keyPath+"signal", f.Signal, signals...)
	} else {
		p.RequireTrue(f.Signal == "", "%ssignal: is only valid for policies demand, usage and service", keyPath)
	}
	p.RequireTrue(f.Interval == 0 || f.Interval >= time.Second, "%sinterval: must be at least 1s, got %s", keyPath, f.Interval)
	p.RequireTrue(f.Threshold == nil || *f.Threshold >= 0, "%sthreshold: must not be negative", keyPath)
	p.RequireChoice(keyPath+"grow", f.Grow, GrowTransient, GrowTransientCore)
	p.RequireTrue(f.MostStoring == 0 || f.MostStoring > 0 && f.Grow == GrowTransientCore, "%smost_storing: must be at least 1, with grow: transient-core, got %d with grow: %q", keyPath, f.MostStoring, f.Grow)
	p.RequireChoice(keyPath+"shrink", f.Shrink, ShrinkGraceful, ShrinkPreemptive)

	p.RequireChoice(prefix+"colocate.policy", s.Colocate.Policy, names.Colocate...)

	o, keyPath := s.Ordering, prefix+"ordering."
	p.RequireTrue(o.Policy != "" || o == Ordering{}, "%spolicy: is required when other ordering keys are set", keyPath)
	p.RequireChoice(keyPath+"policy", o.Policy, names.Ordering...)
	p.RequireTrue(o.Workers >= 0 && o.Workers <= maxWorkers, "%sworkers: must be from 1 to %d, got %d", keyPath, maxWorkers, o.Workers)
	p.RequireTrue(o.MaxWait == 0 || o.MaxWait >= time.Second, "%smax_wait: must be at least 1s, got %s", keyPath, o.MaxWait)
	p.RequireChoice(keyPath+"spare_cores", o.SpareCores, SpareFirstCome, SpareSpeculative, SpareLaggard)
}

const maxWorkers = 100_000
