package bench

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"

	"heddle/internal/wait"
)

// One sample takes about 10 ms, so the sampler uses about 0.5% of a core.
const speedSampleInterval, speedSampleSize = 2 * time.Second, 1 << 17

// sampleMachineSpeed sorts fixed data at intervals until stop is called, which returns the millions of elements sorted per CPU second.
func sampleMachineSpeed(ctx context.Context, log logrus.FieldLogger) (stop func() float64) {
	ctx, cancel := context.WithCancel(ctx)
	result := make(chan float64, 1)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		input := rand.New(rand.NewPCG(1, 1)).Perm(speedSampleSize)
		var elementCount, cpuSeconds float64
		wait.RunPeriodically(ctx, speedSampleInterval, func() {
			var before, after unix.Timespec
			values := slices.Clone(input)
			err := unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &before)
			slices.Sort(values)
			if err = errors.Join(err, unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &after)); err != nil {
				log.Warnf("machine speed sampling stopped: reading the thread CPU clock: %v", err)
				cancel()
				return
			}
			elementCount += speedSampleSize
			cpuSeconds += time.Duration(after.Nano() - before.Nano()).Seconds()
		})
		if cpuSeconds > 0 {
			result <- elementCount / cpuSeconds / 1e6
		}
		close(result)
	}()
	return func() float64 {
		cancel()
		return <-result
	}
}
