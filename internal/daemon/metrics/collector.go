// Package metrics turns the daemon's status into Prometheus metrics.
package metrics

import (
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ingestd/ingestd/internal/status"
)

// Handler answers a scrape from the last status, which is nil while the daemon starts.
func Handler(last func() *status.Document, ready func() bool) http.Handler {
	// The registry has no Go collector: reading the runtime's statistics can stop the polling threads.
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{time.Now(), last, ready})
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 16})
}

// collector describes no metric ahead, because their labels come and go with the flows.
type collector struct {
	started time.Time
	last    func() *status.Document
	ready   func() bool
}

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	all := scope{out: out}
	all.gauge("start_time_seconds", "When the daemon started, in Unix time.", float64(c.started.UnixMilli())/1e3)
	all.gauge("ready", "1 while /readyz succeeds.", oneIf(c.ready()))
	if document := c.last(); document != nil {
		all.document(document)
	}
}

// scope emits metrics that share some labels.
type scope struct {
	out            chan<- prometheus.Metric
	labels, values []string
}

func (s scope) with(label, value string) scope {
	n := len(s.labels)
	return scope{s.out, append(s.labels[:n:n], label), append(s.values[:n:n], strings.ToValidUTF8(value, "\uFFFD"))}
}

func (s scope) gauge(name, help string, value float64) {
	s.emit(name, help, prometheus.GaugeValue, value)
}

func (s scope) counter(name, help string, count uint64) {
	s.emit(name, help, prometheus.CounterValue, float64(count))
}

// state emits a gauge for each possible state, which is 1 for the present one.
func (s scope) state(name, help, present string, possible []string) {
	for _, state := range possible {
		s.with("state", state).gauge(name, help, oneIf(state == present))
	}
}

// descriptions are kept by name, so that a scrape makes less garbage.
var descriptions sync.Map

func (s scope) emit(name, help string, kind prometheus.ValueType, value float64) {
	description, known := descriptions.Load(name)
	if !known {
		description, _ = descriptions.LoadOrStore(name, prometheus.NewDesc("ingestd_"+name, help, s.labels, nil))
	}
	metric, err := prometheus.NewConstMetric(description.(*prometheus.Desc), kind, value, s.values...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(description.(*prometheus.Desc), err)
	}
	s.out <- metric
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
