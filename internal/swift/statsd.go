package swift

import (
	"errors"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
	"github.com/sirupsen/logrus"

	"heddle/internal/model"
	"heddle/internal/wait"
)

const (
	maxLatencyMicros = int64(time.Hour / time.Microsecond)
	readRetryDelay   = 100 * time.Millisecond
)

// StatsdCollector aggregates the statsd metrics of the proxies with one prefix. It ignores other prefixes, such as that of a batch job proxy.
type StatsdCollector struct {
	prefix        string
	slowThreshold time.Duration

	mu           sync.Mutex
	traffic      model.Traffic
	getLatencies *hdr.Histogram
}

// NewStatsdCollector returns a collector for the proxies whose log_statsd_metric_prefix is prefix. A GET above slowThreshold counts as slow.
func NewStatsdCollector(prefix string, slowThreshold time.Duration) *StatsdCollector {
	return &StatsdCollector{prefix: strings.TrimPrefix(prefix+".proxy-server.object.", "."), slowThreshold: slowThreshold, getLatencies: hdr.New(1, maxLatencyMicros, 2)}
}

// ReadDatagrams passes each datagram to ParseDatagram until conn is closed.
func (s *StatsdCollector) ReadDatagrams(conn net.PacketConn, log logrus.FieldLogger) {
	datagram := make([]byte, 1<<16)
	var failures wait.FailureLogger
	for {
		size, _, err := conn.ReadFrom(datagram)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		failures.LogFirstError(log, err, "cannot read a statsd datagram; retrying")
		if err != nil {
			time.Sleep(readRetryDelay)
			continue
		}
		s.ParseDatagram(string(datagram[:size]))
	}
}

// ParseDatagram records lines such as "proxy-server.object.GET.206.timing:6.5|ms|@0.5", and skips all others.
func (s *StatsdCollector) ParseDatagram(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for line := range strings.FieldsSeq(text) {
		line, hasPrefix := strings.CutPrefix(line, s.prefix)
		name, measure, _ := strings.Cut(line, ":")
		// First-byte and per-storage-policy metrics have more than 3 name parts, and duplicate these requests.
		parts := strings.Split(name, ".")
		if !hasPrefix || len(parts) != 3 {
			continue
		}
		measure, sampling, sampled := strings.Cut(measure, "|@")
		measure, _, _ = strings.Cut(measure, "|")
		value, err := strconv.ParseFloat(measure, 64)
		rate := 1.0
		if sampled {
			rate, _ = strconv.ParseFloat(sampling, 64) // A parse error yields rate 0, which is rejected below.
		}
		if err == nil && value >= 0 && value < 1e15 && rate >= 1e-6 && rate <= 1 {
			status, _ := strconv.Atoi(parts[1]) // A non-numeric status counts as a success.
			s.recordMetric(parts[0], status, parts[2], value, 1/rate)
		}
	}
}

func (s *StatsdCollector) recordMetric(method string, status int, metric string, value, weight float64) {
	t := &s.traffic
	switch {
	case metric == "xfer":
		t.Bytes += value * weight
	case metric != "timing":
	// An overloaded proxy returns 401 for valid tokens.
	case status >= http.StatusInternalServerError, status == http.StatusUnauthorized:
		t.ErrorCount += weight
	case method == http.MethodPut:
		t.PutCount += weight
	case method == http.MethodGet:
		t.GetCount += weight
		if value > s.slowThreshold.Seconds()*1000 {
			t.SlowGetCount += weight
		}
		_ = s.getLatencies.RecordValues(int64(min(value*1000, float64(maxLatencyMicros))), int64(weight+0.5)) // The value is clamped to the histogram's range.
	}
}

// FlushTraffic returns the traffic since the previous call and resets the counters.
func (s *StatsdCollector) FlushTraffic() model.Traffic {
	s.mu.Lock()
	defer s.mu.Unlock()
	traffic := s.traffic
	traffic.P95Millis, s.traffic = float64(s.getLatencies.ValueAtPercentile(95))/1000, model.Traffic{}
	s.getLatencies.Reset()
	return traffic
}
