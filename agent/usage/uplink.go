package usage

import (
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/shirou/gopsutil/v3/net"
)

// Uplink measures a host's network traffic. Only one goroutine may call SampleCounters.
type Uplink struct {
	// interfaceName is empty to sum all physical interfaces.
	interfaceName            string
	sampledAt                time.Time
	sentBytes, receivedBytes uint64
	bytesPerSecond           atomic.Pointer[float64]
}

// NewUplink measures interfaceName, or all physical interfaces if it is empty.
func NewUplink(interfaceName string) *Uplink { return &Uplink{interfaceName: interfaceName} }

// SampleCounters reads the interface byte counters and updates the rate.
func (u *Uplink) SampleCounters(now time.Time) error {
	counters, err := net.IOCounters(true) // On error, counters is empty and the rate is unknown.
	u.addCounters(now, counters)
	return err
}

func (u *Uplink) addCounters(now time.Time, counters []net.IOCountersStat) {
	var sent, received uint64
	for _, c := range counters {
		if c.Name == u.interfaceName || u.interfaceName == "" && isPhysical(c.Name) {
			sent, received = sent+c.BytesSent, received+c.BytesRecv
		}
	}
	var rate *float64
	// A counter decreases when an interface is reset or removed.
	if u.sentBytes+u.receivedBytes > 0 && sent >= u.sentBytes && received >= u.receivedBytes {
		rate = new(float64(max(sent-u.sentBytes, received-u.receivedBytes)) / now.Sub(u.sampledAt).Seconds())
	}
	u.bytesPerSecond.Store(rate)
	u.sampledAt, u.sentBytes, u.receivedBytes = now, sent, received
}

// BytesPerSecond returns the maximum of the send and receive rates, or nil if it is unknown.
func (u *Uplink) BytesPerSecond() *float64 { return u.bytesPerSecond.Load() }

func isPhysical(interfaceName string) bool {
	_, err := os.Stat(filepath.Join("/sys/class/net", interfaceName, "device"))
	return err == nil
}
