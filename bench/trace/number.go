package trace

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

var (
	errOverflow     = errors.New("sum overflows int64 (maximum 2^63-1)")
	errNoSubmitTime = errors.New("the job has no submit time")
)

// optionalInt is a size, count or time that a trace may omit. If valid is false, value is 0.
type optionalInt struct {
	value int64
	valid bool
}

// parseOptionalInt rejects 1.000, where "." may be a thousands separator, and 1.2E+11, which a spreadsheet has rounded.
func parseOptionalInt(text string) (optionalInt, error) {
	digits := strings.TrimSuffix(text, ".0")
	if digits == "-1" || digits == "null" {
		return optionalInt{}, nil
	}
	value, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || value < 0 {
		return optionalInt{}, fmt.Errorf("%s is not an integer from 0 to 2^63-1 in plain digits, with no separator or exponent", quoteExcerpt(text))
	}
	return optionalInt{value, true}, nil
}

func (n optionalInt) toDuration(unit time.Duration) (time.Duration, error) {
	if n.value > int64(math.MaxInt64/unit) {
		return 0, fmt.Errorf("time %d in units of %v exceeds the maximum duration of 292 years", n.value, unit)
	}
	return time.Duration(n.value) * unit, nil
}

// addChecked adds amount to *total or returns errOverflow. amount must be non-negative.
func addChecked(total *int64, amount int64) error {
	if amount > math.MaxInt64-*total {
		return errOverflow
	}
	*total += amount
	return nil
}

func quoteExcerpt(text string) string {
	const maxExcerptBytes = 60
	return strconv.Quote(text[:min(len(text), maxExcerptBytes)])
}

func (n optionalInt) millisToDuration() (time.Duration, error) { return n.toDuration(time.Millisecond) }

// toTimestamp treats 0 as invalid: Hadoop writes it for an attempt that never started.
func (n optionalInt) toTimestamp() optionalInt { return optionalInt{n.value, n.value > 0} }

func computeElapsed(start, end optionalInt) optionalInt {
	if !start.valid || !end.valid || end.value < start.value {
		return optionalInt{}
	}
	return optionalInt{end.value - start.value, true}
}

type durationStats struct{ count, totalMillis int64 }

func (l *durationStats) addDuration(duration optionalInt, count int64) error {
	if _, err := duration.millisToDuration(); err != nil || !duration.valid {
		return err
	}
	if duration.value > math.MaxInt64/count {
		return errOverflow
	}
	l.count += count
	return addChecked(&l.totalMillis, duration.value*count)
}

func (l durationStats) computeMean() time.Duration {
	return time.Duration(l.totalMillis/max(l.count, 1)) * time.Millisecond
}
