package sim

import (
	"math"
	"slices"
)

// resource is a CPU, a disk or one direction of a link, shared between operations. A nil resource is unlimited.
type resource struct {
	// capacity limits the total rate and maxRatePerOperation that of one operation, in units per second.
	capacity, maxRatePerOperation float64
	usages                        []*resourceUsage
	// currentRate is the total rate allocated since updatedAt, and totalUsed the amount consumed before it.
	currentRate, totalUsed, updatedAt float64
}

func newResource(capacity float64) *resource {
	if capacity == 0 {
		return nil
	}
	return &resource{capacity: capacity, maxRatePerOperation: capacity}
}

// newCPU returns a resource measured in cores. An operation uses at most one, because a task's JVM is mostly single-threaded.
func newCPU(cores float64) *resource { return &resource{capacity: cores, maxRatePerOperation: 1} }

func (r *resource) computeUsage(now float64) float64 {
	return r.totalUsed + r.currentRate*(now-r.updatedAt)
}

// operation consumes an amount of one or more resources, at the rate of its smallest share.
type operation struct {
	remaining, rate, updatedAt float64
	// weight sets its share relative to the other operations on a resource.
	weight   float64
	usages   []resourceUsage
	endEvent event
}

type resourceUsage struct {
	operation *operation
	resource  *resource
	share     float64
}

// startOperation calls onDone once amount has been consumed.
func (c *clock) startOperation(amount, weight float64, onDone func(), resources ...*resource) *operation {
	op := &operation{remaining: amount, updatedAt: c.now, weight: weight}
	op.endEvent.callback = func() {
		c.stopOperation(op)
		onDone()
	}
	for _, r := range resources {
		if r != nil && amount > 0 {
			op.usages = append(op.usages, resourceUsage{operation: op, resource: r})
		}
	}
	if len(op.usages) == 0 {
		c.scheduleAt(&op.endEvent, c.now)
	}
	for i := range op.usages {
		op.usages[i].resource.usages = append(op.usages[i].resource.usages, &op.usages[i])
		c.recomputeShares(op.usages[i].resource)
	}
	return op
}

// startActiveOperation is startOperation for an operation that counts in s.activeOperations until it ends.
func (s *simulator) startActiveOperation(amount, weight float64, onDone func(), resources ...*resource) *operation {
	s.activeOperations++
	return s.startOperation(amount, weight, func() {
		s.activeOperations--
		onDone()
	}, resources...)
}

// stopOperation removes op from its resources, whether or not it has finished.
func (c *clock) stopOperation(op *operation) {
	c.cancelEvent(&op.endEvent)
	usages := op.usages
	op.usages = nil
	for _, u := range usages {
		u.resource.usages = slices.DeleteFunc(u.resource.usages, func(other *resourceUsage) bool { return other.operation == op })
	}
	for _, u := range usages {
		c.recomputeShares(u.resource)
	}
}

// recomputeShares divides r.capacity by weight. The excess over maxRatePerOperation is redistributed to the other operations.
func (c *clock) recomputeShares(r *resource) {
	r.totalUsed, r.updatedAt, r.currentRate = r.computeUsage(c.now), c.now, 0
	totalWeight, remainingCapacity := 0.0, r.capacity
	for _, u := range r.usages {
		totalWeight, u.share = totalWeight+u.operation.weight, 0
	}
	for capped := true; capped; {
		capped = false
		for _, u := range r.usages {
			if u.share == 0 && remainingCapacity*u.operation.weight >= r.maxRatePerOperation*totalWeight {
				u.share, remainingCapacity, totalWeight, capped = r.maxRatePerOperation, remainingCapacity-r.maxRatePerOperation, totalWeight-u.operation.weight, true
			}
		}
	}
	for _, u := range r.usages {
		if u.share == 0 {
			u.share = remainingCapacity * u.operation.weight / totalWeight
		}
		r.currentRate += u.share
		c.updateRate(u.operation)
	}
}

func (c *clock) updateRate(op *operation) {
	rate := math.Inf(1)
	for _, u := range op.usages {
		rate = min(rate, u.share)
	}
	if rate != op.rate && rate > 0 {
		op.remaining, op.updatedAt, op.rate = max(op.remaining-op.rate*(c.now-op.updatedAt), 0), c.now, rate
		c.scheduleAt(&op.endEvent, c.now+op.remaining/rate)
	}
}
