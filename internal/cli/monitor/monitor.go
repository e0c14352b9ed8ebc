// Package monitor serves an autoscaler's Prometheus metrics and its liveness and readiness probes.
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

// longestSilence is how long an autoscaler may give no sign of life and still count as healthy.
const longestSilence = 10 * time.Second

var (
	leadingDesc = newDesc("podscale_leading", "Whether this autoscaler holds the cluster's lock.")
	headDesc    = newDesc("podscale_head_ready", "Whether the head is ready.")
	workersDesc = newDesc("podscale_workers", "Workers by type and state. Running includes idle.", "type", "state")
	backoffDesc = newDesc("podscale_backing_off", "Whether launches of a type are paused.", "type")
	demandDesc  = newDesc("podscale_demand", "Bundles that are asked for, by source.", "source")
	reasonsDesc = newDesc("podscale_reasons", "Reasons in the status, by code.", "code")
)

func newDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// Monitor holds the latest state that an autoscaler has reported, and serves it over HTTP.
type Monitor struct {
	started, leading atomic.Bool
	lastAlive        atomic.Pointer[time.Time]
	status           atomic.Pointer[autoscaler.Status]
	decisions        *prometheus.CounterVec
	server           *http.Server
}

// Serve answers /metrics, /healthz and /readyz on a listener until Close.
func Serve(listener net.Listener, cluster string) *Monitor {
	decisions := prometheus.CounterOpts{Name: "podscale_decisions_total", Help: "Decisions by reason."}
	m := &Monitor{decisions: prometheus.NewCounterVec(decisions, []string{"reason"})}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector())
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	prometheus.WrapRegistererWith(prometheus.Labels{"cluster": cluster}, registry).MustRegister(m, m.decisions)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	// An autoscaler that cannot reach its cluster still counts as healthy, because a restart would not help.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if last := m.lastAlive.Load(); last != nil && time.Since(*last) > longestSilence {
			http.Error(w, "the autoscaler or its plugin is stuck", http.StatusServiceUnavailable)
			return
		}
		_, _ = w.Write([]byte("ok\n"))
	})
	// A standby autoscaler counts as ready. Otherwise a rolling update would never finish: the new pod cannot lead
	// until the old one stops.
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

// Observer returns the callbacks through which an autoscaler updates the monitor.
func (m *Monitor) Observer() autoscaler.Observer {
	alive := func() { m.lastAlive.Store(new(time.Now())) }
	return autoscaler.Observer{
		Started: func() {
			alive()
			m.started.Store(true)
		},
		Alive:    alive,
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

// Collect implements prometheus.Collector. Only the leader reports the cluster's state, so it is not counted twice.
func (m *Monitor) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	leading := m.leading.Load()
	gauge(leadingDesc, oneIf(leading))
	status := m.status.Load()
	if !leading || status == nil {
		return
	}
	if status.Head != nil {
		gauge(headDesc, oneIf(status.Head.Ready))
	}
	for _, t := range status.Types {
		gauge(workersDesc, t.Wanted, t.Name, "wanted")
		gauge(workersDesc, t.Pending, t.Name, "pending")
		gauge(workersDesc, t.Running, t.Name, "running")
		gauge(workersDesc, t.Idle, t.Name, "idle")
		gauge(workersDesc, t.Draining, t.Name, "draining")
		backingOff := t.Setback != nil && time.Now().Before(t.Setback.Until)
		gauge(backoffDesc, oneIf(backingOff), t.Name)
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

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
