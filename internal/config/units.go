package config

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"
)

// Bytes is a size, written like "32MiB".
type Bytes int64

func (b Bytes) String() string { return humanize.IBytes(uint64(b)) }

// UnmarshalYAML decodes a size. It rejects commas, which are decimal marks or thousands separators depending on the locale.
func (b *Bytes) UnmarshalYAML(node *yaml.Node) error {
	size, err := humanize.ParseBytes(node.Value)
	if err != nil || size > 1<<60 || strings.Contains(node.Value, ",") {
		return fmt.Errorf("line %d: %q is not a size: expected a value such as 32MiB", node.Line, node.Value)
	}
	*b = Bytes(size)
	return nil
}

// Rate is a link speed in bits per second, written like "100Mbit".
type Rate int64

// Lower-case "mbps" is rejected as ambiguous: tc interprets it as bytes, common usage as bits.
var rateUnitReplacer = strings.NewReplacer("Kbps", "kbit", "Mbps", "Mbit", "Gbps", "Gbit")

var ratePattern = regexp.MustCompile(`^(\d{1,12}(?:\.\d+)?) ?([kKmMgG]?)(?i:bit|bit/s)$`)

// ParseRate parses a link rate. The bit unit is required, since MB and Mb differ by a factor of eight.
func ParseRate(text string) (Rate, error) {
	if match := ratePattern.FindStringSubmatch(rateUnitReplacer.Replace(text)); match != nil {
		number, _ := strconv.ParseFloat(match[1], 64)
		bits := number * map[string]float64{"": 1, "k": 1e3, "m": 1e6, "g": 1e9}[strings.ToLower(match[2])]
		if bits >= 1e3 && bits <= 1e13 {
			return Rate(bits), nil
		}
	}
	return 0, fmt.Errorf("%q is not a link rate: expected a value such as 100Mbit or 1Gbit", text)
}

func (r Rate) String() string { return strconv.FormatFloat(float64(r)/1e6, 'f', -1, 64) + "Mbit" }

// MarshalYAML encodes r in the format that UnmarshalYAML accepts.
func (r Rate) MarshalYAML() (any, error) { return r.String(), nil }

// UnmarshalYAML decodes a link rate with ParseRate.
func (r *Rate) UnmarshalYAML(node *yaml.Node) (err error) {
	if *r, err = ParseRate(node.Value); err != nil {
		return fmt.Errorf("line %d: %w", node.Line, err)
	}
	return nil
}
