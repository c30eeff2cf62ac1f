package experiment

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"heddle/internal/config"
)

const maxSweepPoints, maxPointNameLength = 1000, 200

var invalidNameChars = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// Sweep maps each dotted key of an experiment file to the values to run. A key below a list applies to all of its entries.
type Sweep map[string][]yaml.Node

// SweepPoint is the experiment with one value for each sweep key.
type SweepPoint struct {
	// Label is the name of the point's run directory.
	Label string
	Experiment
}

// ExpandSweep returns every combination of the sweep's values. If e.Sweep is empty it returns one unnamed point.
func (e Experiment) ExpandSweep() ([]SweepPoint, error) {
	sweep, count := e.Sweep, 1
	for _, values := range sweep {
		if count *= len(values); count == 0 || count > maxSweepPoints {
			return nil, fmt.Errorf("sweep: each key requires a value, and at most %d combinations are allowed, got at least %d", maxSweepPoints, count)
		}
	}
	e.Sweep, e.Claims = nil, nil
	points := []SweepPoint{{"", e}}
	for _, key := range slices.Sorted(maps.Keys(sweep)) {
		var expanded []SweepPoint
		for _, p := range points {
			for _, value := range sweep[key] {
				variant, err := p.overrideKey(key, &value)
				if err != nil {
					return nil, fmt.Errorf("sweep.%s: %w", key, err)
				}
				name := strings.TrimPrefix(p.Label+","+key[strings.LastIndex(key, ".")+1:]+"="+formatSweepValue(&value), ",")
				if len(name) > maxPointNameLength || slices.ContainsFunc(expanded, func(other SweepPoint) bool { return other.Label == name }) {
					return nil, fmt.Errorf("sweep.%s: point %.80s is listed twice, or its name exceeds %d bytes", key, name, maxPointNameLength)
				}
				expanded = append(expanded, SweepPoint{name, variant})
			}
		}
		points = expanded
	}
	return points, nil
}

func formatSweepValue(value *yaml.Node) string {
	parts := []string{invalidNameChars.ReplaceAllString(value.Value, "_")}
	for _, child := range value.Content {
		parts = append(parts, formatSweepValue(child))
	}
	return strings.Trim(strings.Join(parts, "_"), "_")
}

// overrideKey returns a copy of e with the dotted key set to value.
func (e Experiment) overrideKey(key string, value *yaml.Node) (Experiment, error) {
	var file yaml.Node
	if err := file.Encode(e); err != nil {
		return e, err
	}
	if !setYAMLValue(&file, strings.Split(key, "."), value) || strings.HasPrefix(key, "sweep") || strings.HasPrefix(key, "claims") {
		return e, fmt.Errorf("key %q is not a sweepable setting", key)
	}
	variant := Experiment{Engine: e.Engine}
	variant.Testbed.Simulated, variant.Workload.Simulated = e.Testbed.Simulated, e.Workload.Simulated
	text, err := yaml.Marshal(&file)
	if err != nil {
		return e, err
	}
	if err := config.DecodeYAML(text, &variant); err != nil {
		// Remove the line numbers, which refer to the re-encoded copy.
		return e, errors.New(regexp.MustCompile(`line \d+: `).ReplaceAllString(err.Error(), ""))
	}
	if trace := variant.Workload.Trace; trace != nil {
		trace.Checksum = ""
	}
	err = variant.Workload.ResolveTrace("")
	return variant, err
}

func setYAMLValue(node *yaml.Node, path []string, value *yaml.Node) bool {
	switch {
	case len(path) == 0:
		*node = *value
		return true
	case node.Kind == yaml.SequenceNode:
		return !slices.ContainsFunc(node.Content, func(entry *yaml.Node) bool { return !setYAMLValue(entry, path, value) })
	case node.Kind != yaml.MappingNode:
		return false
	}
	for i := 0; i < len(node.Content); i += 2 {
		if node.Content[i].Value == path[0] {
			return setYAMLValue(node.Content[i+1], path[1:], value)
		}
	}
	node.Content = append(node.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: path[0]}, &yaml.Node{Kind: yaml.MappingNode})
	return setYAMLValue(node.Content[len(node.Content)-1], path[1:], value)
}

// validateSweep adds to p the errors of the first invalid sweep point, and those of e.Claims.
func (e Experiment) validateSweep(p *config.ValidationErrors, checkSimulated func(Scheduling) error) {
	points, err := e.ExpandSweep()
	p.RequireTrue(err == nil, "%v", err)
	var names []string
	for _, point := range points {
		names = append(names, point.Label)
		if len(e.Sweep) > 0 && len(*p) == 0 {
			for _, message := range point.validateFields(checkSimulated) {
				p.RequireTrue(false, "sweep, at %s: %s", point.Label, message)
			}
		}
	}
	for i, claim := range e.Claims {
		if err == nil {
			claim.Validate(p, fmt.Sprintf("claims[%d]", i), e.ListArmNames(), names)
		}
	}
}
