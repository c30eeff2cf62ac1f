package usage

import (
	"testing"
	"time"

	"github.com/shirou/gopsutil/v3/net"
	"github.com/stretchr/testify/require"
)

func TestUplinkRateIsMaxOfSendAndReceiveRates(t *testing.T) {
	uplink, now := NewUplink("uplink0"), time.Unix(1000, 0)
	sampleRate := func(sent, received uint64) *float64 {
		now = now.Add(2 * time.Second)
		uplink.addCounters(now, []net.IOCountersStat{{Name: "uplink0", BytesSent: sent, BytesRecv: received}, {Name: "lo", BytesSent: 100 * sent}})
		return uplink.BytesPerSecond()
	}
	require.Nil(t, sampleRate(1000, 1000))
	require.Equal(t, 300.0, *sampleRate(1200, 1600))
	require.Nil(t, sampleRate(10, 10), "expected nil after a counter reset")
}
