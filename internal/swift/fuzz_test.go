package swift

import (
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/require"
)

func FuzzStatsd(f *testing.F) {
	f.Add("proxy-server.object.GET.206.timing:6.5|ms|@0.5\nproxy-server.object.PUT.201.xfer:4096|c")
	f.Add("proxy-server.object.GET.503.timing:1e14|ms|@1e-6")
	s := NewStatsdCollector("", 150*time.Millisecond)
	f.Fuzz(func(t *testing.T, datagram string) {
		s.ParseDatagram(datagram)
		traffic := s.FlushTraffic()
		_, err := json.Marshal(traffic)
		require.NoError(t, err, "all Traffic fields must be finite")
		require.GreaterOrEqual(t, min(traffic.SlowGetCount, traffic.GetCount-traffic.SlowGetCount, traffic.PutCount, traffic.ErrorCount, traffic.Bytes, traffic.P95Millis), 0.0)
	})
}
