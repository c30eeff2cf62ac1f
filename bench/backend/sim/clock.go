package sim

import (
	"container/heap"
	"math"
	"time"
)

// clock runs events in order of time, then of sequence. Times are seconds from the start of the trial.
type clock struct {
	now          float64
	lastSequence uint64
	events       []*event
}

type event struct {
	at       float64
	sequence uint64
	// heapIndex is the event's index in the heap plus one, or 0 if it is not scheduled.
	heapIndex int
	callback  func()
}

func (e *event) isScheduled() bool { return e.heapIndex > 0 }

// currentTime converts c.now to the timestamp used by the engine and the records.
func (c *clock) currentTime() time.Time {
	return time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(math.Round(c.now * float64(time.Second))))
}

func (c *clock) scheduleAfter(seconds float64, callback func()) {
	c.scheduleAt(&event{callback: callback}, c.now+seconds)
}

func (c *clock) scheduleEvery(seconds float64, callback func()) {
	c.scheduleAfter(seconds, func() {
		callback()
		c.scheduleEvery(seconds, callback)
	})
}

// scheduleAt schedules e at time at, or reschedules it if it is already scheduled.
func (c *clock) scheduleAt(e *event, at float64) {
	c.lastSequence++
	e.at, e.sequence = at, c.lastSequence
	if e.isScheduled() {
		heap.Fix(c, e.heapIndex-1)
	} else {
		heap.Push(c, e)
	}
}

// scheduleNoLaterThan schedules e at time at, unless it is already scheduled earlier.
func (c *clock) scheduleNoLaterThan(e *event, at float64) {
	if !e.isScheduled() || at < e.at {
		c.scheduleAt(e, at)
	}
}

func (c *clock) cancelEvent(e *event) {
	if e.isScheduled() {
		heap.Remove(c, e.heapIndex-1)
	}
}

// computeNextTick returns the first start + n*interval after c.now.
func (c *clock) computeNextTick(start, interval float64) float64 {
	return start + (math.Floor((c.now-start)/interval+1e-6)+1)*interval
}

func (c *clock) runNextEvent() {
	e := heap.Pop(c).(*event)
	c.now = e.at
	e.callback()
}

func (c *clock) Len() int { return len(c.events) }

func (c *clock) Less(i, j int) bool {
	a, b := c.events[i], c.events[j]
	return a.at < b.at || a.at == b.at && a.sequence < b.sequence
}

func (c *clock) Swap(i, j int) {
	c.events[i], c.events[j] = c.events[j], c.events[i]
	c.events[i].heapIndex, c.events[j].heapIndex = i+1, j+1
}

func (c *clock) Push(e any) {
	c.events = append(c.events, e.(*event))
	e.(*event).heapIndex = len(c.events)
}

func (c *clock) Pop() any {
	e := c.events[len(c.events)-1]
	c.events, e.heapIndex = c.events[:len(c.events)-1], 0
	return e
}

// newCountdown returns a function that calls onDone on its count-th call.
func newCountdown(count int, onDone func()) func() {
	return func() {
		if count--; count == 0 {
			onDone()
		}
	}
}
