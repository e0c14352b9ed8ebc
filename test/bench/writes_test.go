package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/plugin"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

// unscheduled is a pod that no scheduler handles, so only the writes to the API server are timed.
const unscheduled = `{spec: {schedulerName: nobody,
	containers: [{name: main, image: "busybox:1.36", resources: {limits: {cpu: 1}}}]}}`

var (
	tags = map[string]string{"ray-node-status": "up-to-date"}
	only = flag.String("contestants", "", "a `pattern` for those that take part in the writes, beside the ceiling")
)

// operations are what a contestant, one of the compared tools, does in a namespace. tag is nil if it has no such call.
type operations struct{ create, tag, terminate, close func() }

// fixture is what all contestants share.
type fixture struct {
	b   *testing.B
	box *sandbox.Sandbox
	pod *corev1.Pod
	old *peer
}

func workerTemplate(config string) provider.Template {
	return provider.Template{Type: "worker", Config: []byte(config)}
}

func (f fixture) load(namespace string) provider.Provider {
	config := provider.Config{Cluster: "bench", Namespace: namespace, Kubeconfig: f.box.Kubeconfig}
	p, err := plugin.Load(f.b.Context(), sandbox.Plugin(f.b), config, plugin.LoadOptions{Log: quiet})
	must(f.b, err)
	f.b.Cleanup(func() { _ = p.Close() })
	_, err = p.List(f.b.Context(), provider.Filter{})
	must(f.b, err)
	return p
}

func newFixture(b *testing.B) fixture {
	f := fixture{b: b, box: sandbox.Start(b, "-tier", "control-plane")}
	p := f.load("default")
	defer p.Close()
	rendered, err := p.Render(b.Context(), provider.Spec{Templates: []provider.Template{workerTemplate(unscheduled)}})
	f.pod = samplePod(b, rendered, err)
	f.old = startPeer(b, f.box.Python(b, "ray-1.13", script(b, "old_provider.py")))
	return f
}

func (f fixture) ceiling(namespace string) operations {
	c := newCeiling(f.b, f.box, namespace, f.pod, pods)
	return operations{c.create, c.tag, c.terminate, func() {}}
}

func (f fixture) podscale(namespace string) operations {
	p := f.load(namespace)
	ctx := f.b.Context()
	var ids []string
	return operations{
		create: func() {
			request := provider.CreateRequest{ID: "bench", Count: pods, Template: workerTemplate(unscheduled)}
			nodes, err := p.Create(ctx, request)
			must(f.b, err)
			for _, node := range nodes {
				ids = append(ids, node.ID)
			}
		},
		tag:       func() { inParallel(f.b, pods, func(i int) error { return p.SetTags(ctx, ids[i], tags) }) },
		terminate: func() { must(f.b, p.Terminate(ctx, ids...)) },
		close:     func() { _ = p.Close() },
	}
}

func (f fixture) kubeRay(flags ...string) func(string) operations {
	return func(namespace string) operations {
		stop := f.box.KubeRay(f.b, namespace, f.box.Kubeconfig, flags...)
		const rayCluster = `{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: bench}, spec: {
			headGroupSpec: {template: ` + unscheduled + `},
			workerGroupSpecs: [
				{groupName: worker, replicas: 0, minReplicas: 0, maxReplicas: 1000, template: ` + unscheduled + `}]}}`
		f.box.Kubectl(f.b, rayCluster, "create", "-n", namespace, "-f", "-")
		sandbox.Eventually(f.b, func() error {
			return sandbox.Unless(len(f.box.LivePods(f.b, namespace, "")) == 1, "there is no head")
		})
		scale := func(replicas int) func() {
			return func() {
				const patch = `[{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": %d}]`
				request := f.box.Client.Discovery().RESTClient().Patch("application/json-patch+json").
					AbsPath("/apis/ray.io/v1/namespaces", namespace, "rayclusters/bench").
					Body(fmt.Appendf(nil, patch, replicas))
				must(f.b, request.Do(f.b.Context()).Error())
			}
		}
		return operations{create: scale(pods), terminate: scale(0), close: stop}
	}
}

func (f fixture) oldProvider(namespace string) operations {
	pod := f.pod.DeepCopy()
	pod.Name, pod.GenerateName = "", "bench-worker-"
	text, _ := json.Marshal(pod)
	call := func(line string) func() { return func() { f.old.ask(line) } }
	f.old.ask("open " + namespace)
	return operations{call(fmt.Sprintf("create %d %s", pods, text)), call("tag"), call("terminate"), func() {}}
}

// writeSteps names the operations that BenchmarkWrites times, in order.
var writeSteps = []string{"create", "tag", "terminate"}

// measureWrites runs a contestant's operations once in a new namespace, and adds the measurements to got.
func (f fixture) measureWrites(got samples, name string, prepare func(namespace string) operations) {
	namespace := f.box.Namespace(f.b)
	ops := prepare(namespace)
	defer ops.close()
	m := newMeter(f.b, f.box, namespace, "ray.io/node-type!=head")
	defer m.stop()
	podsAfter := []int{pods, pods, 0}
	for i, do := range []func(){ops.create, ops.tag, ops.terminate} {
		if do == nil {
			continue
		}
		key := name + writeSteps[i]
		before := countRequests(f.b, f.box)
		profiled := map[string]int{"server": f.box.APIServer(), "host": os.Getpid()}
		if name == "podscale" {
			profiled["plugin"] = sandbox.PluginOf(os.Getpid())
		}
		coolDown()
		used := profile(f.b, profiled)
		got.add(key, m.time(podsAfter[i], do))
		for part, cpu := range profile(f.b, profiled) {
			got.add(key+part, cpu-used[part])
		}
		got.add(key+"requests", countRequests(f.b, f.box).since(before))
	}
}

// BenchmarkWrites has each contestant create, tag and terminate 1,000 pods.
func BenchmarkWrites(b *testing.B) {
	f := newFixture(b)
	got := samples{}
	contestants := []struct {
		name    string
		prepare func(namespace string) operations
	}{
		{"ceiling", f.ceiling},
		{"podscale", f.podscale},
		{"KubeRay", f.kubeRay()},
		{"KubeRay, no rate limit", f.kubeRay("--qps=100000", "--burst=100000")},
		{"Ray 1.13", f.oldProvider},
	}
	f.measureWrites(got, "warming up", f.ceiling)
	// The ceiling and podscale are close, so they get at least nine rounds, and take turns at going first.
	for round := range max(9, *rounds) {
		turns := slices.Clone(contestants)
		if round%2 == 1 {
			slices.Reverse(turns[:2])
		}
		if round >= *rounds {
			turns = turns[:2]
		}
		for _, c := range turns {
			if c.name == "ceiling" || regexp.MustCompile(*only).MatchString(c.name) {
				f.measureWrites(got, c.name, c.prepare)
			}
		}
	}
	var rows []string
	for _, c := range contestants {
		row := c.name
		for _, step := range writeSteps {
			row += " | "
			if key := c.name + step; got[key] != nil {
				toCeiling := ratio(got.median(key), got.median("ceiling"+step))
				row += fmt.Sprintf("%s, %s, %.0f", got.spread(key, "%.2f", "s"), toCeiling, got.median(key+"requests"))
			}
		}
		rows = append(rows, row)
	}
	paired := "podscale's ratio within each round"
	for _, step := range writeSteps {
		for i, took := range got["podscale"+step] {
			got.add(step, took/got["ceiling"+step][i])
		}
		paired += " | " + got.spread(step, "%.2f", "times")
	}
	rows = append(rows, paired)
	printTable("1,000 pods: time, ratio to the ceiling, requests | create | tag | terminate", rows...)
	printCPUTime(got)
}

func printCPUTime(got samples) {
	var rows []string
	for _, part := range [][2]string{
		{"ceiling", "server"}, {"ceiling", "host"},
		{"podscale", "server"}, {"podscale", "host"}, {"podscale", "plugin"},
	} {
		row := part[0] + ": " + part[1]
		for _, step := range writeSteps {
			if key := part[0] + step + part[1]; got[key] != nil {
				row += fmt.Sprintf(" | %.2f s", got.median(key))
			}
		}
		rows = append(rows, row)
	}
	printTable("CPU time | create | tag | terminate", rows...)
}

// BenchmarkList has each contestant get the id, the tags and the IP of the same 1,000 running nodes.
func BenchmarkList(b *testing.B) {
	f := newFixture(b)
	got := samples{}
	namespace := f.box.Namespace(b)
	p := f.load(namespace)
	_, err := p.Create(b.Context(), provider.CreateRequest{
		ID:       "bench",
		Count:    pods,
		Template: workerTemplate(`{spec: {nodeName: simulated, containers: [{name: main, image: x}]}}`),
		Tags: map[string]string{
			"ray-cluster-name":   "bench",
			"ray-node-type":      "worker",
			"ray-user-node-type": "worker",
			"ray-node-status":    "up-to-date",
		},
	})
	must(b, err)
	list := func() (withIP float64) {
		nodes, err := p.List(b.Context(), provider.Filter{})
		must(b, err)
		for _, node := range nodes {
			if node.InternalIP != "" && len(node.Tags) > 0 {
				withIP++
			}
		}
		return withIP
	}
	sandbox.Eventually(b, func() error { return sandbox.Unless(list() == pods, "not all pods run") })
	b.Setenv("PATH", sandbox.Build(b, "./cmd/...")+":/usr/bin:/bin:/usr/sbin:/sbin")
	b.Setenv("PYTHONPATH", sandbox.Root()+"/plugin/python")
	python := startPeer(b, f.box.Python(b, "python", script(b, "list_nodes.py"), namespace))
	f.old.ask("open " + namespace)
	contestants := []struct {
		name  string
		calls int
		list  func() float64
	}{
		{"Ray 1.13", 1, func() float64 { return f.old.ask("list")[0] }},
		{"podscale from Go", 50, list},
		{"podscale from Python", 50, func() float64 { return python.ask("list")[0] }},
	}
	for range *rounds {
		for _, c := range contestants {
			before := countRequests(b, f.box)
			coolDown()
			for range c.calls {
				began := time.Now()
				if n := c.list(); n != pods {
					b.Fatalf("%s found %v nodes", c.name, n)
				}
				got.add(c.name, time.Since(began).Seconds()*1000)
			}
			got.add(c.name+"requests", countRequests(b, f.box).since(before, "pods"))
		}
	}
	var rows []string
	for _, c := range contestants {
		speed := got.median(contestants[0].name) / got.median(c.name)
		rows = append(rows, fmt.Sprintf("%s | %s | %.0f× | %.0f",
			c.name, got.spread(c.name, "%.1f", "ms"), speed, got.median(c.name+"requests")))
	}
	printTable("list 1,000 nodes with tags and IPs | time | speed | requests", rows...)
}
