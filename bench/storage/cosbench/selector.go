package cosbench

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
)

// Values of Selector.Kind.
const (
	Constant  = "c"
	Uniform   = "u"
	Range     = "r"
	Sequence  = "s"
	Histogram = "h"
)

// Span is the closed interval [Low, High].
type Span struct {
	Low    int64 `json:"low"`
	High   int64 `json:"high"`
	Weight int64 `json:"weight"`
}

// Len returns the number of integers in the span.
func (s Span) Len() int64 { return s.High - s.Low + 1 }

// getPartition returns the subrange for worker. The remainder is distributed over the lowest worker indexes.
func (s Span) getPartition(worker, workers int) Span {
	i, partitionSize, remainder := int64(worker), s.Len()/int64(workers), s.Len()%int64(workers)
	getStart := func(i int64) int64 { return s.Low + i*partitionSize + min(i, remainder) }
	return Span{getStart(i), getStart(i+1) - 1, s.Weight}
}

// Selector is a distribution of integers. Spans has several entries only for a histogram, and none for an unset or empty selector.
type Selector struct {
	Kind  string `json:"kind"`
	Spans []Span `json:"spans"`
	// Divided partitions the span among the workers.
	Divided bool `json:"divided,omitempty"`
}

func parseSelector(text string) (Selector, error) {
	text = strings.ToLower(strings.Join(strings.Fields(text), ""))
	if low, high, isLegacyRange := strings.Cut(text, "-"); isLegacyRange && !strings.Contains(text, "(") {
		text = "r(" + low + "," + high + ")"
	}
	kind, arguments, _ := strings.Cut(text, "(")
	arguments, closed := strings.CutSuffix(arguments, ")")
	parts := strings.Split(arguments, ",")
	var spans [][]string
	switch {
	case !closed:
	case kind == Constant:
		spans = [][]string{{parts[0], parts[0], "1"}}
	case kind == Uniform && len(parts) == 1:
		spans = [][]string{{parts[0], "", "1"}}
	case containsWord("u r s", kind) && len(parts) == 2 && parts[1] != "":
		spans = [][]string{{parts[0], parts[1], "1"}}
	case kind == Histogram:
		for _, part := range parts {
			spans = append(spans, strings.Split(part, "|"))
		}
	}
	s := Selector{Kind: kind}
	for _, fields := range spans {
		span, err := parseSpan(fields)
		if err != nil {
			return Selector{}, err
		}
		if span.Weight > 0 {
			s.Spans = append(s.Spans, span)
		}
	}
	if len(s.Spans) == 0 {
		return Selector{}, errors.New("invalid selector: expected a form such as c(1), u(1,100), r(1,100), s(1,100) or h(1|10|80,11|100|20)")
	}
	return s, nil
}

func parseSpan(fields []string) (Span, error) {
	if len(fields) != 3 {
		return Span{}, fmt.Errorf("histogram bucket must have the form low|high|weight, got %.80q", strings.Join(fields, "|"))
	}
	if fields[1] == "" {
		fields[1] = strconv.Itoa(math.MaxInt32)
	}
	var numbers [3]int64
	for i, field := range fields {
		number, err := strconv.ParseUint(field, 10, 31)
		if err != nil {
			return Span{}, fmt.Errorf("%q is not an integer from 0 to %d", field, math.MaxInt32)
		}
		numbers[i] = int64(number)
	}
	if numbers[0] > numbers[1] {
		return Span{}, fmt.Errorf("lower bound %d exceeds upper bound %d", numbers[0], numbers[1])
	}
	return Span{numbers[0], numbers[1], numbers[2]}, nil
}

// Len returns the length of the first span, or 0 if Spans is empty.
func (s Selector) Len() int64 {
	if len(s.Spans) == 0 {
		return 0
	}
	return s.Spans[0].Len()
}

func (s Selector) sumWeights() (total int64) {
	for _, span := range s.Spans {
		total += span.Weight
	}
	return total
}

func (s Selector) computeMean() (mean float64) {
	total := float64(s.sumWeights())
	for _, span := range s.Spans {
		mean += float64(span.Low+span.High) / 2 * float64(span.Weight) / total
	}
	return mean
}

// Sampler returns the next selector value for worker. Each worker passes its own random number generator.
type Sampler func(worker int, random *rand.Rand) int64

// NewSampler returns a Sampler with new cursors. For an unset selector, the Sampler always returns 0.
func (s Selector) NewSampler(workers int) Sampler {
	if len(s.Spans) == 0 {
		return func(int, *rand.Rand) int64 { return 0 }
	}
	if !s.Divided {
		workers = 1
	}
	cursors, total := make([]atomic.Int64, workers), s.sumWeights()
	return func(worker int, random *rand.Rand) int64 {
		worker %= workers
		spans := s.Spans
		for sample := random.Int64N(total); sample >= spans[0].Weight; spans = spans[1:] {
			sample -= spans[0].Weight
		}
		span := spans[0].getPartition(worker, workers)
		if s.Kind == Range || s.Kind == Sequence {
			return span.Low + (cursors[worker].Add(1)-1)%span.Len()
		}
		return span.Low + random.Int64N(span.Len())
	}
}

// Names selects container or object names of the form Prefix + number + Suffix.
type Names struct {
	Selector
	Prefix string `json:"prefix"`
	Suffix string `json:"suffix,omitempty"`
}

// FormatName returns the name for number, or "" for an unset selector.
func (n Names) FormatName(number int64) string {
	if len(n.Spans) == 0 {
		return ""
	}
	return n.Prefix + strconv.FormatInt(number, 10) + n.Suffix
}

// ContainsName reports whether the selector can produce name.
func (n Names) ContainsName(name string) bool {
	number, err := strconv.ParseInt(strings.TrimSuffix(strings.TrimPrefix(name, n.Prefix), n.Suffix), 10, 64)
	return err == nil && n.FormatName(number) == name &&
		slices.ContainsFunc(n.Spans, func(s Span) bool { return s.Low <= number && number <= s.High })
}

// Sizes selects object sizes in multiples of Unit bytes.
type Sizes struct {
	Selector
	Unit int64 `json:"unit_bytes"`
}

func parseSizes(text string) (Sizes, error) {
	end := strings.LastIndexAny(text, ")0123456789") + 1
	units := map[string]int64{"B": 1, "KB": 1e3, "MB": 1e6, "GB": 1e9, "KIB": 1 << 10, "MIB": 1 << 20, "GIB": 1 << 30}
	unit, ok := units[strings.ToUpper(strings.TrimSpace(text[end:]))]
	if !ok {
		return Sizes{}, fmt.Errorf("size unit must be B, KB, MB, GB, KiB, MiB or GiB, as in c(64)KB, got %.80q", text[end:])
	}
	selector, err := parseSelector(text[:end])
	return Sizes{selector, unit}, err
}
