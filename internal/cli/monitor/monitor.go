// Package monitor serves an autoscaler's Prometheus metrics and its health.
package monitor

import (
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/provider"
)

var (
	leadingDesc = prometheus.NewDesc("podscale_leading", "Whether this autoscaler holds the cluster's lock.", nil, nil)
	headDesc    = prometheus.NewDesc("podscale_head_ready", "Whether the head is ready.", nil, nil)
	workersDesc = prometheus.NewDesc("podscale_workers", "Workers by type and state. Running includes idle.", []string{"type", "state"}, nil)
	backoffDesc = prometheus.NewDesc("podscale_backing_off", "Whether launches of a type are paused.", []string{"type"}, nil)
	demandDesc  = prometheus.NewDesc("podscale_demand", "Bundles that are asked for, by source.", []string{"source"}, nil)
	reasonsDesc = prometheus.NewDesc("podscale_reasons", "Reasons in the status, by code.", []string{"code"}, nil)
)

// Monitor keeps what an autoscaler reports.
type Monitor struct {
	started, leading atomic.Bool
	status           atomic.Pointer[autoscaler.Status]
	decisions        *prometheus.CounterVec
	server           *http.Server
}

// Serve answers /metrics, /healthz and /readyz on a listener until Close.
func Serve(listener net.Listener, cluster string) *Monitor {
	m := &Monitor{decisions: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "podscale_decisions_total", Help: "Decisions by reason."}, []string{"reason"})}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	prometheus.WrapRegistererWith(prometheus.Labels{"cluster": cluster}, registry).MustRegister(m, m.decisions)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	// An autoscaler that cannot reach its cluster is still healthy: a restart would mend nothing.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok\n")) })
	// One that stands by is ready too, or a rolling update would wait for ever.
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !m.started.Load() {
			http.Error(w, "the cluster's record has not been read", http.StatusServiceUnavailable)
			return
		}
		_, _ = w.Write([]byte("ok\n"))
	})
	m.server = &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = m.server.Serve(listener) }()
	return m
}

// Close stops serving.
func (m *Monitor) Close() { _ = m.server.Close() }

// Observer feeds the monitor.
func (m *Monitor) Observer() autoscaler.Observer {
	return autoscaler.Observer{
		Started:  func() { m.started.Store(true) },
		Leading:  m.leading.Store,
		Status:   func(status autoscaler.Status) { m.status.Store(&status) },
		Decision: func(notice provider.Notice) { m.decisions.WithLabelValues(notice.Reason).Inc() },
	}
}

// Describe implements prometheus.Collector.
func (m *Monitor) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{leadingDesc, headDesc, workersDesc, backoffDesc, demandDesc, reasonsDesc} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (m *Monitor) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	one := map[bool]int{true: 1}
	status, leading := m.status.Load(), m.leading.Load()
	if gauge(leadingDesc, one[leading]); !leading || status == nil {
		return
	}
	if status.Head != nil {
		gauge(headDesc, one[status.Head.Ready])
	}
	for _, t := range status.Types {
		for state, n := range map[string]int{"wanted": t.Wanted, "pending": t.Pending, "running": t.Running, "idle": t.Idle, "draining": t.Draining} {
			gauge(workersDesc, n, t.Name, state)
		}
		gauge(backoffDesc, one[t.Setback != nil && time.Now().Before(t.Setback.Until)], t.Name)
	}
	demand, reasons := map[string]int{}, map[string]int{}
	for _, d := range status.Demand {
		demand[d.Source] += d.Count
	}
	for _, reason := range status.Reasons {
		reasons[reason.Code]++
	}
	for source, n := range demand {
		gauge(demandDesc, n, source)
	}
	for code, n := range reasons {
		gauge(reasonsDesc, n, code)
	}
}
