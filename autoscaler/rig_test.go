package autoscaler

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes"
	"github.com/podscale/podscale/test/sandbox"
)

// These tests run the controller against the real API server. The framework is scripted, to reach moments that a real
// one cannot be made to hit, such as a task that arrives between a poll and a drain. test/e2e has real Ray and Dask.
func TestMain(m *testing.M) { sandbox.Main(m) }

const (
	postPod     = `^POST .*/pods$`
	aboutPods   = `/pods($|/)`
	deletePod   = `^DELETE .*/pods/`
	watchRecord = `^WATCH .*/configmaps$`
	workers     = provider.TagRole + "=worker"
)

var must, unless = sandbox.Must, sandbox.Unless

// rig is a cluster in a namespace of its own, behind a fault proxy.
type rig struct {
	*Cluster
	t          *testing.T
	box        *sandbox.Sandbox
	proxy      *sandbox.Proxy
	script     *script
	namespace  string
	kubeconfig string
	clock      *skippingClock
	// reconciled is the newest version of the script that a finished pass has seen, with no call left in flight.
	reconciled atomic.Int64
}

const (
	plain    = "cluster_name: c\nframework: none\n"
	withHead = "cluster_name: c\nhead_node_type: head\n"
	headType = "\n  head: {node_config: {image: busybox}}"
)

func newRig(t *testing.T, file string) *rig {
	box := sandbox.ControlPlane(t)
	t.Parallel()
	r := &rig{t: t, box: box, proxy: box.Proxy(t), namespace: box.Namespace(t), clock: &skippingClock{}}
	r.script = newScript(r.openProvider(box.Kubeconfig))
	r.Cluster = r.open(file)
	return r
}

func (r *rig) openProvider(kubeconfig string) provider.Provider {
	target := provider.Config{Cluster: "c", Namespace: r.namespace, Kubeconfig: kubeconfig}
	p, err := kubernetes.Open(r.t.Context(), target)
	must(r.t, err)
	r.t.Cleanup(func() { _ = p.Close() })
	return p
}

// open returns a new handle on the cluster, as another process would have.
func (r *rig) open(text string) *Cluster {
	file, err := config.Parse("cluster.yaml", []byte(text), config.Options{})
	must(r.t, err)
	log := &logrus.Logger{Out: r.t.Output(), Formatter: &logrus.TextFormatter{}, Level: logrus.InfoLevel}
	c := New(r.openProvider(cmp.Or(r.kubeconfig, r.proxy.Kubeconfig)), Options{File: file, Log: log})
	c.loader.Frameworks[config.Ray] = r.script
	c.clock = r.clock
	c.passFinished = func(p *pass.Pass) {
		if p.Contact != nil && p.LaunchesInFlight+p.RemovalsInFlight == 0 {
			r.reconciled.Store(versionOf(p.Contact.LastSnapshot))
		}
	}
	return c
}

// autoscale runs an autoscaler until the test ends, or until stop.
func (r *rig) autoscale(c *Cluster) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- c.Run(ctx, Observer{}) }()
	stop = sync.OnceFunc(func() {
		cancel()
		must(r.t, <-ended)
	})
	r.t.Cleanup(stop)
	return stop
}

// start brings the cluster up and leaves an autoscaler running.
func (r *rig) start() {
	r.t.Helper()
	must(r.t, r.Up(r.t.Context(), UpOptions{Timeout: time.Minute}))
	r.autoscale(r.Cluster)
	r.await("an autoscaler", func(s Status) bool { return s.Autoscaling })
}

func (r *rig) await(what string, holds func(Status) bool) Status {
	r.t.Helper()
	var status Status
	sandbox.Eventually(r.t, func() (err error) {
		status, err = r.Status(r.t.Context())
		return cmp.Or(err, unless(holds(status), "waiting for %s: %+v", what, status))
	})
	return status
}

func (r *rig) awaitRunning(counts map[string]int) Status {
	r.t.Helper()
	return r.await(fmt.Sprint(counts), func(s Status) bool {
		got := map[string]int{}
		for name := range counts {
			got[name] = s.Type(name).Running + 1000*s.Type(name).Pending
		}
		return s.Settled && maps.Equal(got, counts)
	})
}

// awaitSetback waits until a type has failed some number of times in a row.
func (r *rig) awaitSetback(nodeType string, count int) *Setback {
	r.t.Helper()
	status := r.await("a setback", func(s Status) bool {
		setback := s.Type(nodeType).Setback
		return setback != nil && setback.Count == count
	})
	return status.Type(nodeType).Setback
}

func (r *rig) awaitReason(words string) Status {
	r.t.Helper()
	return r.await(words, func(s Status) bool { return strings.Contains(fmt.Sprint(s.Reasons, s.Losses), words) })
}

// awaitPass waits until a pass has seen the script as it is now, and all that the controller has started is done.
func (r *rig) awaitPass() {
	r.t.Helper()
	version := r.script.nextVersion()
	sandbox.Eventually(r.t, func() error {
		return unless(r.reconciled.Load() >= version, "no pass has seen the head's latest answer")
	})
}

// skipAhead gives the controller every chance to act on the script as it is now. It runs a pass, steps the clock past
// the controller's short delays, and runs another.
func (r *rig) skipAhead() {
	r.t.Helper()
	r.awaitPass()
	r.clock.Step(3 * time.Second)
	r.awaitPass()
}

func (r *rig) pods(selector string) []string {
	var names []string
	for _, pod := range r.box.LivePods(r.t, r.namespace, selector) {
		names = append(names, pod.Name)
	}
	return names
}

func (r *rig) awaitPods(selector string, n int) []string {
	r.t.Helper()
	var names []string
	sandbox.Eventually(r.t, func() error {
		names = r.pods(selector)
		return unless(len(names) == n, "want %d pods of %q, have %v", n, selector, names)
	})
	return names
}

func (r *rig) kubectl(args ...string) string {
	r.t.Helper()
	return r.box.Kubectl(r.t, "", append([]string{"-n", r.namespace}, args...)...)
}

func (r *rig) scale(name string, size Size, options ScaleOptions) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), 2*time.Minute)
	defer cancel()
	must(r.t, r.Scale(ctx, map[string]Size{name: size}, options))
}

// awaitRequest waits until a proxy has seen more than some number of the requests that match a pattern.
func awaitRequest(t *testing.T, proxy *sandbox.Proxy, pattern string, seen int) {
	t.Helper()
	sandbox.Eventually(t, func() error { return unless(proxy.Count(pattern) > seen, "no new request for %s", pattern) })
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func cpus(n int) Bundle { return Bundle{Resources: map[string]float64{"CPU": 1}, Count: n} }
