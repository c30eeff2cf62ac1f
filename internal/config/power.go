package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Values of Host.Power, the source of power measurements.
const (
	PowerDCMI  = "dcmi"
	PowerRAPL  = "rapl"
	PowerModel = "model"
	PowerNone  = "none"
)

const curvePointCount = 11

// Curve is a server's power in watts at 0%, 10%, ..., 100% load. In YAML it is a list of those values or a server model name.
type Curve []float64

// namedCurves holds published SPECpower_ssj2008 results (spec.org), keyed by server model.
var namedCurves = map[string]Curve{
	"proliant-ml110-g4": {86, 89.4, 92.6, 96, 99.5, 102, 106, 108, 112, 114, 117},
	"proliant-ml110-g5": {93.7, 97, 101, 105, 110, 116, 121, 125, 129, 133, 135},
	"system-x3550-m3":   {66, 107, 120, 131, 143, 156, 173, 191, 211, 229, 247},
	"poweredge-r720":    {51, 75, 84.5, 95, 110, 120, 137, 159, 187, 217, 231},
	"poweredge-r740":    {52.3, 129, 147, 170, 195, 224, 255, 292, 344, 408, 457},
}

// UnmarshalYAML decodes a server model name or a list of watt values.
func (c *Curve) UnmarshalYAML(node *yaml.Node) error {
	if *c = slices.Clone(namedCurves[strings.ToLower(node.Value)]); *c != nil {
		return nil
	}
	if node.Decode((*[]float64)(c)) != nil || len(*c) != curvePointCount || !slices.IsSorted(*c) || !((*c)[0] > 0) || c.InterpolateWatts(1) > 1e6 {
		return fmt.Errorf("line %d: a power curve must be %d ascending values in watts, or one of %s",
			node.Line, curvePointCount, strings.Join(slices.Sorted(maps.Keys(namedCurves)), ", "))
	}
	return nil
}

// InterpolateWatts returns the power at load, which ranges from 0 to 1.
func (c Curve) InterpolateWatts(load float64) float64 {
	position := min(max(load, 0), 1) * (curvePointCount - 1)
	lowerIndex := min(int(position), curvePointCount-2)
	return c[lowerIndex] + (position-float64(lowerIndex))*(c[lowerIndex+1]-c[lowerIndex])
}

func (h Host) validatePower(p *ValidationErrors, keyPath string) {
	p.RequireChoice(keyPath+".power", h.Power, PowerDCMI, PowerRAPL, PowerModel, PowerNone)
	p.RequireTrue(h.Power != PowerModel || h.PowerCurve != nil, "%s.power_curve: is required when power is model", keyPath)
}
