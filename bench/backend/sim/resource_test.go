package sim

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// simulateEndTimes starts operations at time 0, and returns their end times.
func simulateEndTimes(startOperations func(startOperation func(amount, weight float64, resources ...*resource))) []float64 {
	var c clock
	var ends []float64
	startOperations(func(amount, weight float64, resources ...*resource) {
		index := len(ends)
		ends = append(ends, -1)
		c.startOperation(amount, weight, func() { ends[index] = c.now }, resources...)
	})
	for c.Len() > 0 {
		c.runNextEvent()
	}
	return ends
}

func TestBottleneckResourceLimitsRate(t *testing.T) {
	link, disk := newResource(10), newResource(2)
	require.InDeltaSlice(t, []float64{2, 3, 5, 0}, simulateEndTimes(func(startOperation func(float64, float64, ...*resource)) {
		startOperation(10, 1, link)
		startOperation(20, 1, link, nil)
		startOperation(10, 1, disk, newResource(100))
		startOperation(10, 1, nil)
	}), 1e-9)
	require.InDelta(t, 30, link.computeUsage(5), 1e-9)
}

func TestCPUShareIsCappedAtOneCorePerTask(t *testing.T) {
	cpu := newCPU(1.5)
	require.InDeltaSlice(t, []float64{2, 3}, simulateEndTimes(func(startOperation func(float64, float64, ...*resource)) {
		startOperation(2, 100, cpu)
		startOperation(2, 1, cpu)
	}), 1e-9)
}

func TestSimultaneousEventsRunInFIFOOrder(t *testing.T) {
	var c clock
	var order []int
	for i := range 20 {
		c.scheduleAfter(float64(i%2), func() { order = append(order, i) })
	}
	for c.Len() > 0 {
		c.runNextEvent()
	}
	require.Equal(t, []int{0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19}, order)
}
