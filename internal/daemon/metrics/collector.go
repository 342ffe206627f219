package metrics

import (
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// collector turns the server's last status into metrics. Their labels come and go
// with the flows, so it describes none ahead.
type collector struct{ server *Server }

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	all := scope{out: out}
	all.gauge("start_time_seconds", "When the daemon started, in Unix time.", float64(c.server.started.UnixMilli())/1e3)
	all.gauge("ready", "1 while /readyz succeeds.", oneIf(c.server.readiness() == nil))
	if last := c.server.last.Load(); last != nil {
		all.document(last.Document)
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
