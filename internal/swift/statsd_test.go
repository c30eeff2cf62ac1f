package swift

import (
	"net"
	"syscall"
	"testing"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"

	"heddle/internal/model"
)

func TestStatsdCountsEachMatchingRequestOnce(t *testing.T) {
	s := NewStatsdCollector("", 150*time.Millisecond)
	s.ParseDatagram(`proxy-server.object.GET.200.first-byte.timing:900|ms
		proxy-server.object.policy.0.GET.200.timing:900|ms
		batch.proxy-server.object.GET.200.timing:900|ms
		proxy-server.container.GET.200.timing:900|ms
		proxy-server.object.GET.200.timing:6.5|ms|@0.5
		proxy-server.object.GET.200.xfer:1000|c|@0.5
		proxy-server.object.GET.206.timing:200|ms
		proxy-server.object.GET.499.timing:3|ms
		proxy-server.object.PUT.200.timing:900|ms
		proxy-server.object.PUT.503.timing:1|ms
		proxy-server.object.GET.401.timing:1|ms
		proxy-server.object.GET.200.timing:NaN|ms
		proxy-server.object.GET.200.timing:1|ms|@0
		proxy-server.object.GET.200.timing`)
	traffic := s.FlushTraffic()
	require.InEpsilon(t, 200, traffic.P95Millis, 0.01)
	traffic.P95Millis = 0
	require.Equal(t, model.Traffic{GetCount: 4, PutCount: 1, SlowGetCount: 1, ErrorCount: 2, Bytes: 2000}, traffic)
	require.Zero(t, s.FlushTraffic())

	s = NewStatsdCollector("front", time.Second)
	s.ParseDatagram("front.proxy-server.object.GET.200.timing:1|ms\nproxy-server.object.GET.200.timing:1|ms")
	require.EqualValues(t, 1, s.FlushTraffic().GetCount)
}

// fakePacketConn returns each of readErrors in order, and one GET metric for each nil.
type fakePacketConn struct {
	net.PacketConn
	readErrors []error
}

func (c *fakePacketConn) ReadFrom(p []byte) (n int, _ net.Addr, err error) {
	err, c.readErrors = c.readErrors[0], c.readErrors[1:]
	if err == nil {
		n = copy(p, "proxy-server.object.GET.200.timing:1|ms")
	}
	return n, nil, err
}

func TestReadDatagramsLogsReadErrorOnceAndContinues(t *testing.T) {
	log, hook := logtest.NewNullLogger()
	s := NewStatsdCollector("", time.Second)
	s.ReadDatagrams(&fakePacketConn{readErrors: []error{nil, syscall.ENOMEM, syscall.ENOMEM, nil, net.ErrClosed}}, log)
	require.EqualValues(t, 2, s.FlushTraffic().GetCount)
	require.Len(t, hook.AllEntries(), 1)
}
