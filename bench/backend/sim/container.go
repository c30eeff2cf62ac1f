package sim

import (
	"math"
	"slices"

	"heddle/bench/experiment"
	"heddle/internal/model"
)

var taskSize = model.Resources{MemoryMB: experiment.ContainerMemoryMB, VCores: 1}

// rankWeight is the ratio between the CPU weights of adjacent ranks.
const rankWeight = 100

// container runs an AM, a map or a reduce. Its operations stop when it is released.
type container struct {
	*app
	node     *node
	size     model.Resources
	priority int
	// index is its position in app.containers.
	index int
	// split is its map task's input, or nil.
	split *split
	// cpuOperation is the element of operations that uses the CPU.
	operations   []*operation
	cpuOperation *operation
	released     bool
}

func (c *container) releaseResources() {
	if c.released {
		return
	}
	for _, op := range c.operations {
		if op.endEvent.isScheduled() {
			c.activeOperations--
			c.stopOperation(op)
		}
	}
	last := c.containers[len(c.containers)-1]
	c.containers[c.index], last.index = last, c.index
	c.released, c.containers = true, c.containers[:len(c.containers)-1]
	c.node.containers = slices.DeleteFunc(c.node.containers, func(other *container) bool { return other == c })
	c.node.Used = c.node.Used.AddContainers(c.size, -1)
	c.updateOverhead(c.node)
	c.yarn.notifyChange()
}

func (c *container) runAfterDelay(seconds float64, onDone func()) {
	c.activeOperations++
	c.scheduleAfter(seconds, func() {
		c.activeOperations--
		if !c.released {
			onDone()
		}
	})
}

func (c *container) trackOperation(amount, weight float64, onDone func(), resources ...*resource) *operation {
	op := c.startActiveOperation(amount, weight, onDone, resources...)
	c.operations = append(slices.DeleteFunc(c.operations, func(op *operation) bool { return !op.endEvent.isScheduled() }), op)
	return op
}

func (c *container) consumeCPU(cost float64, onDone func()) {
	cost = c.addJitter(cost)
	if c.offloaded {
		cost *= c.lookupConstant(offloadFactor)
	}
	c.job.cpuCost += cost
	c.cpuOperation = c.trackOperation(cost, c.computeCPUWeight(), onDone, c.node.cpu)
}

// computeCPUWeight derives the container's weight from its application's CPU share.
func (c *container) computeCPUWeight() float64 {
	weight := math.Pow(rankWeight, float64(c.share.Rank))
	if c.share.Weight > 0 {
		taskCount := 0.0
		for _, other := range c.node.containers {
			if other.app == c.app && (other != c.am || c.uber) {
				taskCount++
			}
		}
		weight *= c.share.Weight / max(taskCount, 1)
	}
	return weight
}

func (c *container) launchJVM(cost float64, onDone func()) {
	c.runAfterDelay(c.lookupConstant(launchDelay), func() { c.consumeCPU(cost, onDone) })
}

// readBlocks reads blocks sequentially. An offloaded job reads Swift objects, which have no replica node and cost only CPU.
func (c *container) readBlocks(blocks []*block, onDone func()) {
	if len(blocks) == 0 || c.offloaded {
		onDone()
		return
	}
	from := c.selectNearestReplica(blocks[0], c.node)
	up, down := findRoute(from, c.node)
	c.trackOperation(float64(blocks[0].bytes), 1, func() { c.readBlocks(blocks[1:], onDone) }, from.disk, up, down)
}

func (c *container) runMap(s *split, onDone func()) {
	s.taskNode = c.node
	done := newCountdown(3, onDone)
	c.consumeCPU(c.byteCost*float64(s.bytes), done)
	c.readBlocks(s.blocks, done)
	c.runAfterDelay(c.step.MapTime.Seconds(), done)
}

// parallelFetchCount is the number of map outputs that a reduce fetches concurrently.
const parallelFetchCount = 5

func (c *container) runReduce(onDone func()) {
	bytes, sourceCount := float64(c.step.ShuffleBytes)/float64(c.step.ReduceCount), min(parallelFetchCount, len(c.splits))
	onFetched := newCountdown(sourceCount, func() {
		done := newCountdown(2, onDone)
		c.consumeCPU(c.byteCost*bytes, done)
		c.runAfterDelay(c.step.ReduceTime.Seconds(), done)
	})
	first := c.random.IntN(len(c.splits))
	for i := range sourceCount {
		up, down := findRoute(c.splits[(first+i)%len(c.splits)].taskNode, c.node)
		c.trackOperation(bytes/float64(sourceCount), 1, onFetched, up, down)
	}
}
