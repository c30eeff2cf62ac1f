package usage

import (
	"io/fs"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/agent/vcpu"
)

func TestSamplerReportsUnknownUsageAsNil(t *testing.T) {
	var sampler Sampler
	now := time.Unix(1000, 0)
	recordSample := func(counter time.Duration, err error) *float64 {
		now = now.Add(2 * time.Second)
		require.NoError(t, sampler.RecordSample(now, map[string]vcpu.State{"vm": {Running: 2, Busy: counter, At: now, Err: err}}))
		return sampler.GetLatestSample(now).VMs["vm"]
	}
	require.Nil(t, recordSample(10*time.Second, nil), "a rate requires two samples")
	require.Equal(t, new(1.5), recordSample(13*time.Second, nil))
	require.Nil(t, sampler.GetLatestSample(now.Add(4 * time.Second)).VMs["vm"], "expected nil for a stale sample")
	require.Nil(t, recordSample(time.Second, nil), "expected nil after a counter decrease")
	require.Nil(t, recordSample(time.Minute, nil), "expected nil for a rate above the vCPU count")
	require.Equal(t, new(0.5), recordSample(time.Minute+time.Second, nil))
	require.Nil(t, recordSample(time.Minute+time.Second, fs.ErrNotExist))
	require.Nil(t, recordSample(time.Minute+time.Second, nil), "expected nil after a failed read")
	require.InDelta(t, 4, sampler.GetUsedSeconds("vm"), 0)
}
