package soak

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

//go:embed load.py
var load string

// setting is a cluster, with its maximums by node type. The one under "" is the whole cluster's.
type setting struct {
	file     string
	maximums map[string]int
	// final is what is asked for after the storm.
	final map[string]int
}

var plainPods = setting{
	maximums: map[string]int{"": 24, "a": 12, "b": 16}, final: map[string]int{"a": 7, "b": 11},
	file: `{cluster_name: soak, framework: none, max_workers: 24, idle_timeout_minutes: 0, available_node_types: {
		a: {max_workers: 12, node_config: {image: busybox, cpu: 1}}, b: {max_workers: 16, node_config: {image: busybox, cpu: 2}}}}`,
}

// In realDask, a is Dask's workers. No scheduler takes the pods of b, so they cost the machine nothing.
var realDask = setting{
	maximums: map[string]int{"": 12, "a": 3, "b": 10}, final: map[string]int{"a": 1, "b": 4},
	file: `{cluster_name: soak, framework: dask, max_workers: 12, idle_timeout_minutes: 0.01, head_node_type: head, available_node_types: {
		head: {node_config: &dask {image: "` + sandbox.DaskImage + `"}}, a: {max_workers: 3, resources: {work: 1}, node_config: *dask},
		b: {max_workers: 10, schedule_timeout_minutes: 60, node_config: {spec: {schedulerName: nobody, containers: [{image: x}]}}}}}`,
}

// strangers look as much like the cluster's objects as they can.
const strangers = `{apiVersion: v1, kind: List, items: [
	{apiVersion: v1, kind: Pod, metadata: {name: soak-a-plain}, spec: &spec {schedulerName: nobody, containers: [{name: main, image: x}]}},
	{apiVersion: v1, kind: Pod, metadata: {name: soak-a-twin, labels: &twin {podscale.io/cluster: soak-2, podscale.io/role: worker, podscale.io/node-type: a, podscale.io/revision: r}}, spec: *spec},
	{apiVersion: v1, kind: ConfigMap, metadata: {name: podscale-soak-2-record, labels: *twin}},
	{apiVersion: v1, kind: Service, metadata: {name: soak-2-head, labels: *twin}, spec: {ports: [{port: 1}]}}]}`

// world is one cluster under test. podscale reaches the API server only through the proxy.
type world struct {
	setting
	t         *testing.T
	box       *sandbox.Sandbox
	proxy     *sandbox.Proxy
	namespace string
	bin       string
	log       *os.File
	witness   *witness
	strangers string

	autoscalers [2]*exec.Cmd
	calls       sync.WaitGroup
	mu          sync.Mutex
	counts      map[string]int
	evicted     map[string]bool
}

func newWorld(t *testing.T, box *sandbox.Sandbox, s setting, seed uint64) *world {
	w := &world{setting: s, t: t, box: box, proxy: box.Proxy(t), namespace: box.Namespace(t), bin: *bin, counts: map[string]int{}, evicted: map[string]bool{}}
	if w.bin == "" {
		w.bin = sandbox.Build(t, "./cmd/...")
	}
	var err error
	w.log, err = os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	t.Cleanup(func() {
		for i := range w.autoscalers {
			w.killAutoscaler(i)
		}
		if text, _ := os.ReadFile(w.log.Name()); w.log.Close() == nil && t.Failed() {
			t.Logf("podscale's log ends with:\n%s", text[max(0, len(text)-6000):])
		}
	})
	box.Kubectl(t, strangers, "create", "-n", w.namespace, "-f", "-")
	w.strangers, w.witness = w.lookAtStrangers(), newWitness(t, box, w.namespace, s.maximums)
	box.Quota(t, w.namespace, "pods=1000")
	file := filepath.Join(t.TempDir(), "cluster.yaml")
	must(t, os.WriteFile(file, []byte(s.file), 0o600))
	w.run("", "up", file, "--no-autoscale")
	if w.hasWork() {
		w.run(load, "exec", "soak", "--", "sh", "-c", fmt.Sprintf("cat > /tmp/load.py; python /tmp/load.py %d > /tmp/load.out 2> /tmp/load.err &", seed))
	}
	for i := range w.autoscalers {
		w.startAutoscaler(i)
	}
	return w
}

func (w *world) hasWork() bool { return strings.Contains(w.file, "framework: dask") }

func (w *world) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(w.bin, "podscale"), append([]string{"-n", w.namespace, "--kubeconfig", w.proxy.Kubeconfig}, args...)...)
	cmd.Stderr = w.log
	return cmd
}

func (w *world) run(stdin string, args ...string) string {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), 3*time.Minute)
	defer cancel()
	cmd := w.command(ctx, args...)
	if stdin != "" {
		cmd.Stdin = strings.NewReader(stdin)
	}
	out, err := cmd.Output()
	must(w.t, unless(err == nil, "podscale %s: %v", strings.Join(args, " "), err))
	return string(out)
}

func (w *world) startAutoscaler(i int) {
	w.autoscalers[i] = w.command(w.t.Context(), "autoscale", "soak", "--metrics-address=off")
	must(w.t, w.autoscalers[i].Start())
}

func (w *world) killAutoscaler(i int) {
	if cmd := w.autoscalers[i]; cmd != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
}

// reviveAutoscalers plays a Deployment: one that cannot reach the API server as it starts exits.
func (w *world) reviveAutoscalers() {
	for i, cmd := range w.autoscalers {
		if !sandbox.Running(cmd.Process.Pid) {
			w.killAutoscaler(i)
			w.startAutoscaler(i)
		}
	}
}

func (w *world) lookAtStrangers() string {
	out, err := w.box.TryKubectl(strangers, "get", "-n", w.namespace, "-f", "-", "-o", "jsonpath={range .items[*]}{.metadata.name}@{.metadata.resourceVersion} {end}")
	return fmt.Sprint(out, err)
}

// settle asks for a last size, and checks that the cluster comes to it and stays there.
func (w *world) settle() {
	w.box.Quota(w.t, w.namespace, "pods=1000")
	w.reviveAutoscalers()
	if w.hasWork() {
		w.run("", "exec", "soak", "--", "touch", "/tmp/load.stop")
	}
	w.run("", "request", "soak", "--clear")
	w.run("", "scale", "soak", fmt.Sprint("a=", w.final["a"]), fmt.Sprint("b=", w.final["b"]))
	sandbox.Eventually(w.t, func() error {
		w.reviveAutoscalers()
		live, changed := w.witness.live()
		return unless(maps.Equal(live, w.final) && time.Since(changed) > 3*time.Second, "NOT SETTLED: there are %v, and %v were asked for", live, w.final)
	})
}

// checkWork fails if podscale deleted a worker while a task ran on it.
func (w *world) checkWork() {
	if !w.hasWork() {
		return
	}
	report := w.run("", "exec", "soak", "--", "sh", "-c", `for _ in $(seq 300); do grep -q done /tmp/load.out && exec cat /tmp/load.out; sleep 0.2; done; cat /tmp/load.err >&2; false`)
	for line := range strings.Lines(strings.TrimSuffix(report, "done\n")) {
		var pod string
		var began, ended float64
		_, err := fmt.Sscan(line, &pod, &began, &ended)
		must(w.t, err)
		w.count("tasks run")
		deleted, gone := w.witness.deletion(pod)
		switch at := float64(deleted.UnixNano()) / 1e9; {
		case !gone || w.evicted[pod]:
		case began > at: // it was withdrawn before it had started, and started all the same
			w.count("tasks on pods that were already deleted")
		case ended == 0 || ended > at:
			w.t.Errorf("BUSY NODE DELETED: %s went at %v, with a task from %.3f to %.3f", pod, deleted, began, ended)
		}
	}
	if w.counts["tasks run"] == 0 {
		w.t.Error("no task ran, so nothing shows that busy nodes are safe")
	}
}

func (w *world) down() {
	w.run("", "down", "soak", "--yes")
	const kinds = "pods,services,configmaps,secrets,leases,events"
	if left := w.box.Kubectl(w.t, "", "get", kinds, "-n", w.namespace, "-l", provider.TagCluster+"=soak", "-o", "name"); left != "" {
		w.t.Errorf("LEFT BEHIND: %s", left)
	}
	if now := w.lookAtStrangers(); now != w.strangers {
		w.t.Errorf("STRANGER TOUCHED: %s were %s", now, w.strangers)
	}
}

func (w *world) count(what string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.counts[what]++
}

func (w *world) tally() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	faults := 0
	for what, n := range w.counts {
		if strings.HasPrefix(what, faultMark) {
			faults += n
		}
	}
	return fmt.Sprintf("%d faults, %d pods made: %v", faults, w.witness.made(), w.counts)
}
