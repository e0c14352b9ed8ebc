package autoscaler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes"
	"github.com/podscale/podscale/test/sandbox"
)

// These tests run the loop against the real API server. Moments that a real framework cannot be made to hit,
// such as a task that arrives between a look and a drain, come from a script; test/e2e has real Ray and Dask.
func TestMain(m *testing.M) { sandbox.Main(m) }

const (
	postPod   = `^POST .*/pods$`
	aboutPods = `/pods($|/)`
	deletePod = `^DELETE .*/pods/`
	workers   = provider.TagRole + "=worker"
)

var must, unless = sandbox.Must, sandbox.Unless

// script plays a framework whose every running node has joined, and is idle unless the test says otherwise.
type script struct {
	nodes provider.Provider
	mu    sync.Mutex

	tasks             int
	busy, dead, shy   map[string]bool
	away, drainFails  bool
	beforeDrain       func(id string)
	looks, drainCalls int
	evacuated         []string
}

func (s *script) edit(change func(*script)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(s)
}

func (s *script) Start(_ *config.Cluster, t config.NodeType, shape provider.Shape) framework.Start {
	return framework.Start{Resources: framework.Resources(t, shape)}
}
func (s *script) Connect(provider.Provider, provider.Node) framework.Session { return s }
func (s *script) Report(context.Context, framework.Report) error             { return nil }
func (s *script) Close()                                                     {}

func (s *script) Observe(ctx context.Context) (framework.Snapshot, error) {
	nodes, err := s.nodes.List(ctx, provider.Filter{All: true})
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.looks++; s.away || err != nil {
		return framework.Snapshot{}, errors.New("the head is away")
	}
	snapshot := framework.Snapshot{Demand: plan.Demand{Known: true, Floors: []plan.Floor{{Source: "tasks", Requests: []plan.Request{{Resources: plan.Resources{"CPU": 1}, Count: s.tasks}}}}}}
	for _, node := range nodes {
		if node.InternalIP != "" && node.Role() == provider.Worker && !s.shy[node.Type()] {
			member := plan.Member{Total: plan.Resources{"CPU": 1}, Busy: s.busy[node.ID], Dead: s.dead[node.ID], IdleFor: time.Since(node.Created)}
			snapshot.Processes = append(snapshot.Processes, framework.Process{Member: member, Handle: node.ID, Node: node.ID})
		}
	}
	return snapshot, nil
}

func (s *script) Drain(_ context.Context, handles []string) (map[string]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.drainCalls++; s.drainFails {
		return nil, errors.New("retiring failed")
	}
	refusals := map[string]string{}
	for _, id := range handles {
		if callWith(s.beforeDrain, id); s.busy[id] {
			refusals[id] = "it took a task"
		}
	}
	return refusals, nil
}

func (s *script) Evacuate(_ context.Context, handles []string, _ time.Time) error {
	s.edit(func(s *script) { s.evacuated = append(s.evacuated, handles...) })
	return nil
}

// rig is a cluster in a namespace of its own, behind a fault proxy.
type rig struct {
	*Cluster
	t          *testing.T
	box        *sandbox.Sandbox
	proxy      *sandbox.Proxy
	script     *script
	namespace  string
	kubeconfig string
}

const (
	plain    = "cluster_name: c\nframework: none\n"
	withHead = "cluster_name: c\nhead_node_type: head\n"
	headType = "\n  head: {node_config: {image: busybox}}"
)

func newRig(t *testing.T, file string) *rig {
	box := sandbox.ControlPlane(t)
	t.Parallel()
	r := &rig{t: t, box: box, proxy: box.Proxy(t), namespace: box.Namespace(t)}
	r.script = &script{nodes: r.openProvider(box.Kubeconfig), busy: map[string]bool{}, dead: map[string]bool{}, shy: map[string]bool{}}
	r.Cluster = r.open(file)
	return r
}

func (r *rig) openProvider(kubeconfig string) provider.Provider {
	p, err := kubernetes.Open(r.t.Context(), provider.Config{Cluster: "c", Namespace: r.namespace, Kubeconfig: kubeconfig})
	must(r.t, err)
	r.t.Cleanup(func() { _ = p.Close() })
	return p
}

// open is another process's handle on the cluster.
func (r *rig) open(text string) *Cluster {
	file, err := config.Parse("cluster.yaml", []byte(text), config.Options{})
	must(r.t, err)
	log := &logrus.Logger{Out: r.t.Output(), Formatter: &logrus.TextFormatter{}, Level: logrus.InfoLevel}
	c := New(r.openProvider(cmp.Or(r.kubeconfig, r.proxy.Kubeconfig)), Options{File: file, Log: log})
	c.frameworks[config.Ray] = r.script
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

func (r *rig) awaitReason(words string) Status {
	r.t.Helper()
	return r.await(words, func(s Status) bool { return strings.Contains(fmt.Sprint(s.Reasons, s.Losses), words) })
}

// passes waits until the loop has looked at the head some more times.
func (r *rig) passes(n int) {
	var until int
	r.script.edit(func(s *script) { until = s.looks + n })
	sandbox.Eventually(r.t, func() (err error) {
		r.script.edit(func(s *script) { err = unless(s.looks >= until, "the loop has stopped looking") })
		return err
	})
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

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func cpus(n int) Bundle { return Bundle{Resources: map[string]float64{"CPU": 1}, Count: n} }
