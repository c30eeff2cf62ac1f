// Package monitor serves a daemon's metrics and health.
package monitor

import (
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// NewHandler serves /metrics and /healthz, and delegates other requests to next. Under rest.ServeTLS,
// it accepts any client certificate of the deployment and no other.
func NewHandler(next http.Handler, checkHealth func() error, metrics ...prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector())
	registry.MustRegister(metrics...)
	mux := http.NewServeMux()
	mux.Handle("/", next)
	// Compression would allocate more memory than the few kilobytes it saves.
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if err := checkHealth(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}

// Gauge records one value. labels alternates names and values.
type Gauge func(name, help string, value float64, labels ...string)

// Gauges is a collector evaluated at each scrape, so that unknown values can be omitted.
type Gauges func(Gauge)

// Describe implements prometheus.Collector. It sends no descriptors, since the set of metrics varies.
func (Gauges) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (g Gauges) Collect(metrics chan<- prometheus.Metric) {
	g(func(name, help string, value float64, labels ...string) {
		pairs := prometheus.Labels{}
		for i := 0; i < len(labels); i += 2 {
			pairs[labels[i]] = labels[i+1]
		}
		metrics <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, pairs), prometheus.GaugeValue, value)
	})
}

// ConvertBool returns the gauge value 1 if value is true, and 0 otherwise.
func ConvertBool(value bool) float64 {
	if value {
		return 1
	}
	return 0
}
