package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"heddle/internal/config"
	"heddle/internal/table"
)

// Claim is a paper's result, expressed as one metric of an arm or as its ratio to a baseline arm or sweep point.
type Claim struct {
	Statement string `yaml:"says" json:"says"`
	Metric    string `yaml:"figure" json:"figure"`
	Arm       string `yaml:"arm" json:"arm"`
	Point     string `yaml:"at,omitempty" json:"at,omitempty"`
	// If only one of BaselineArm and BaselinePoint is set, the other defaults to Arm or Point.
	BaselineArm   string `yaml:"against,omitempty" json:"against,omitempty"`
	BaselinePoint string `yaml:"against_at,omitempty" json:"against_at,omitempty"`
	// Speedup inverts the ratio, for a metric that is a duration.
	Speedup bool `yaml:"speedup,omitempty" json:"speedup,omitempty"`
	// PublishedRatio passes if (actual - 1) / (PublishedRatio - 1) is in [0.5, 2]. It is mutually exclusive with Min and Max.
	PublishedRatio *float64 `yaml:"published,omitempty" json:"published,omitempty"`
	Min            *float64 `yaml:"at_least,omitempty" json:"at_least,omitempty"`
	Max            *float64 `yaml:"at_most,omitempty" json:"at_most,omitempty"`
	// FailureReason is the probable cause to report if the claim fails.
	FailureReason string `yaml:"otherwise,omitempty" json:"-"`
}

func (c Claim) isRatio() bool { return c.BaselineArm != "" || c.BaselinePoint != "" }

// Validate adds the claim's validation errors to p, prefixed with keyPath.
func (c Claim) Validate(p *config.ValidationErrors, keyPath string, arms, points []string) {
	p.RequireTrue(c.Statement != "" && c.Metric != "" && c.Arm != "", "%s: the keys says, figure and arm are required", keyPath)
	p.RequireChoice(keyPath+".arm", c.Arm, arms...)
	p.RequireChoice(keyPath+".against", c.BaselineArm, arms...)
	p.RequireTrue(slices.Contains(points, c.Point), "%s.at: %q is not one of the sweep's points, %q", keyPath, c.Point, points)
	p.RequireChoice(keyPath+".against_at", c.BaselinePoint, points...)
	p.RequireTrue((c.PublishedRatio != nil) != (c.Min != nil || c.Max != nil), "%s: give either published, or at_least or at_most", keyPath)
	p.RequireTrue(c.isRatio() || c.PublishedRatio == nil && !c.Speedup, "%s: published and speedup require against or against_at", keyPath)
}

// ClaimResult is a claim with its actual value, and the heddle arm's value against the same baseline. Unmeasured values are nil.
type ClaimResult struct {
	Experiment string `json:"experiment"`
	Claim
	Actual *float64 `json:"ours"`
	Heddle *float64 `json:"heddle,omitempty"`
	Passed bool     `json:"holds"`
	Reason string   `json:"reason,omitempty"`
}

// EvaluateClaim checks c against the sweep's metrics.
func (s Sweep) EvaluateClaim(c Claim) ClaimResult {
	v := ClaimResult{Experiment: s.Points[c.Point].Experiment, Claim: c, Actual: s.computeClaimValue(c, c.Arm)}
	if c.BaselineArm != "" {
		v.Heddle = s.computeClaimValue(c, config.PolicyHeddle)
	}
	switch {
	case v.Actual == nil:
		v.Reason = "the run has no " + c.Metric
		return v
	case c.PublishedRatio != nil:
		relativeEffect := (*v.Actual - 1) / (*c.PublishedRatio - 1)
		v.Passed = relativeEffect >= 0.5 && relativeEffect <= 2
	default:
		v.Passed = (c.Min == nil || *v.Actual >= *c.Min) && (c.Max == nil || *v.Actual <= *c.Max)
	}
	if !v.Passed {
		v.Reason = cmp.Or(c.FailureReason, "no reason is known")
	}
	return v
}

func (s Sweep) computeClaimValue(c Claim, arm string) *float64 {
	value, measured := s.Points[c.Point].Arms[arm].Metrics[c.Metric]
	base := s.Points[cmp.Or(c.BaselinePoint, c.Point)].Arms[cmp.Or(c.BaselineArm, arm)].Metrics[c.Metric]
	if c.Speedup {
		value, base = base, value
	}
	switch {
	case !measured || c.isRatio() && base == 0:
		return nil
	case c.isRatio():
		value /= base
	}
	return &value
}

// ClaimResults are the results of several experiments.
type ClaimResults []ClaimResult

// Print writes one row per claim, followed by the reason for each failure.
func (results ClaimResults) Print(w io.Writer) error {
	formatValue := func(prefix string, value *float64) string {
		if value == nil {
			return ""
		}
		return fmt.Sprintf("%s%.2f ", prefix, *value)
	}
	rows, reasons, passedCount := table.New("#", "experiment", "claim", "published", "ours", "holds", "heddle"), "", len(results)
	for i, v := range results {
		status := "yes"
		if !v.Passed {
			status, reasons, passedCount = "NO", reasons+fmt.Sprintf("%d: %s\n", i+1, v.Reason), passedCount-1
		}
		rows.AddRow(i+1, v.Experiment, v.Statement, formatValue("", v.PublishedRatio)+formatValue(">= ", v.Min)+formatValue("<= ", v.Max), cmp.Or(formatValue("", v.Actual), "-"), status, cmp.Or(formatValue("", v.Heddle), "-"))
	}
	return printTables(w, fmt.Sprintf("\n%s\n%d of %d claims hold. A published ratio holds if our gain or loss is from half to twice the paper's. Our figures are simulated.", reasons, passedCount, len(results)), rows)
}
