package rate

import (
	"iter"
	"math"
	"math/rand/v2"
	"time"
)

// Step is a Rate in requests per second that applies until the offset Until in seconds.
type Step struct{ Until, Rate float64 }

// NewConstantSchedule returns a single step of unlimited duration.
func NewConstantSchedule(rate float64) []Step { return []Step{{math.Inf(1), rate}} }

// ScaleSeries maps points onto the interval from start to start+duration, and scales their maximum value to peak.
// The first rate also applies before the interval, and the last rate after it.
func ScaleSeries(points []Point, peak float64, start, duration time.Duration) []Step {
	maxValue, minInterval := 0.0, math.Inf(1)
	for i, point := range points {
		maxValue = max(maxValue, point.Value)
		if i > 0 {
			minInterval = min(minInterval, point.Time-points[i-1].Time)
		}
	}
	if maxValue == 0 {
		return nil
	}
	first, last := points[0].Time, points[len(points)-1].Time
	steps := make([]Step, len(points))
	for i, point := range points {
		steps[i] = Step{math.Inf(1), point.Value / maxValue * peak}
		if i+1 < len(points) {
			steps[i].Until = start.Seconds() + (points[i+1].Time-first)/(last+minInterval-first)*duration.Seconds()
		}
	}
	return steps
}

// GenerateArrivals yields each request's offset from the start: evenly spaced if random is nil, otherwise as a Poisson process.
func GenerateArrivals(steps []Step, random *rand.Rand) iter.Seq[time.Duration] {
	nextInterval := func() float64 { return 1 }
	if random != nil {
		nextInterval = random.ExpFloat64
	}
	return func(yield func(time.Duration) bool) {
		// next is the next arrival, in units of requests since the start of the step.
		from, next := 0.0, nextInterval()
		if random == nil {
			next = 0.5
		}
		for _, step := range steps {
			if step.Rate > 0 {
				requests := (step.Until - from) * step.Rate
				for ; next < requests; next += nextInterval() {
					offset := (from + next/step.Rate) * float64(time.Second)
					if offset >= math.MaxInt64 || !yield(time.Duration(offset)) {
						return
					}
				}
				next -= requests
			}
			from = step.Until
		}
	}
}
