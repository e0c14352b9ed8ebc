package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/plugin"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

// No scheduler takes these pods, so only the way to the API server is timed.
const unscheduled = `{spec: {schedulerName: nobody, containers: [{name: main, image: "busybox:1.36", resources: {limits: {cpu: 1}}}]}}`

var (
	tags = map[string]string{"ray-node-status": "up-to-date"}
	only = flag.String("contestants", "", "a `pattern` for those that take part in the writes, beside the ceiling")
)

// turn is what a contestant does in a namespace. tag is nil for one that has no such call.
type turn struct{ create, tag, terminate, leave func() }

type arena struct {
	b   *testing.B
	box *sandbox.Sandbox
	pod *corev1.Pod
	old *peer
}

func workerTemplate(config string) provider.Template {
	return provider.Template{Type: "worker", Config: []byte(config)}
}

func (a arena) load(namespace string) provider.Provider {
	p, err := plugin.Load(a.b.Context(), sandbox.Plugin(a.b), provider.Config{Cluster: "bench", Namespace: namespace, Kubeconfig: a.box.Kubeconfig}, plugin.LoadOptions{Log: quiet})
	must(a.b, err)
	a.b.Cleanup(func() { _ = p.Close() })
	_, err = p.List(a.b.Context(), provider.Filter{})
	must(a.b, err)
	return p
}

func newArena(b *testing.B) arena {
	a := arena{b: b, box: sandbox.Start(b, "-tier", "control-plane")}
	p := a.load("default")
	defer p.Close()
	rendered, err := p.Render(b.Context(), provider.Spec{Templates: []provider.Template{workerTemplate(unscheduled)}})
	a.pod = samplePod(b, rendered, err)
	a.old = startPeer(b, a.box.Python(b, "ray-1.13", script(b, "old_provider.py")))
	return a
}

func (a arena) ceiling(namespace string) turn {
	c := newCeiling(a.b, a.box, namespace, a.pod, pods)
	return turn{c.create, c.tag, c.terminate, func() {}}
}

func (a arena) podscale(namespace string) turn {
	p, ctx := a.load(namespace), a.b.Context()
	var ids []string
	return turn{
		create: func() {
			nodes, err := p.Create(ctx, provider.CreateRequest{ID: "bench", Count: pods, Template: workerTemplate(unscheduled)})
			must(a.b, err)
			for _, node := range nodes {
				ids = append(ids, node.ID)
			}
		},
		tag:       func() { inParallel(a.b, pods, func(i int) error { return p.SetTags(ctx, ids[i], tags) }) },
		terminate: func() { must(a.b, p.Terminate(ctx, ids...)) },
		leave:     func() { _ = p.Close() },
	}
}

func (a arena) kubeRay(flags ...string) func(string) turn {
	return func(namespace string) turn {
		stop := a.box.KubeRay(a.b, namespace, a.box.Kubeconfig, flags...)
		a.box.Kubectl(a.b, `{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: bench}, spec: {headGroupSpec: {template: `+unscheduled+`},
			workerGroupSpecs: [{groupName: worker, replicas: 0, minReplicas: 0, maxReplicas: 1000, template: `+unscheduled+`}]}}`, "create", "-n", namespace, "-f", "-")
		sandbox.Eventually(a.b, func() error { return sandbox.Unless(len(a.box.LivePods(a.b, namespace, "")) == 1, "there is no head") })
		scale := func(replicas int) func() {
			return func() {
				patch := fmt.Appendf(nil, `[{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": %d}]`, replicas)
				request := a.box.Client.Discovery().RESTClient().Patch("application/json-patch+json").AbsPath("/apis/ray.io/v1/namespaces", namespace, "rayclusters/bench")
				must(a.b, request.Body(patch).Do(a.b.Context()).Error())
			}
		}
		return turn{create: scale(pods), terminate: scale(0), leave: stop}
	}
}

func (a arena) oldProvider(namespace string) turn {
	pod := a.pod.DeepCopy()
	pod.Name, pod.GenerateName = "", "bench-worker-"
	text, _ := json.Marshal(pod)
	call := func(line string) func() { return func() { a.old.ask(line) } }
	a.old.ask("open " + namespace)
	return turn{call(fmt.Sprintf("create %d %s", pods, text)), call("tag"), call("terminate"), func() {}}
}

// BenchmarkWrites has each contestant in turn create, tag and terminate 1,000 pods.
func BenchmarkWrites(b *testing.B) {
	a, got := newArena(b), samples{}
	contestants := []struct {
		name  string
		enter func(namespace string) turn
	}{
		{"ceiling", a.ceiling}, {"podscale", a.podscale},
		{"KubeRay", a.kubeRay()}, {"KubeRay, no rate limit", a.kubeRay("--qps=100000", "--burst=100000")}, {"Ray 1.13", a.oldProvider},
	}
	steps := []string{"create", "tag", "terminate"}
	play := func(name string, enter func(string) turn) {
		namespace := a.box.Namespace(b)
		t, m := enter(namespace), newMeter(b, a.box, namespace, "ray.io/node-type!=head")
		defer t.leave()
		defer m.stop()
		for i, do := range []func(){t.create, t.tag, t.terminate} {
			if do != nil {
				before := countRequests(b, a.box)
				profiled := map[string]int{"server": a.box.APIServer(), "host": os.Getpid()}
				if name == "podscale" {
					profiled["plugin"] = sandbox.PluginOf(os.Getpid())
				}
				breathe()
				used := profile(b, profiled)
				got.add(name+steps[i], m.time([]int{pods, pods, 0}[i], do))
				for part, cpu := range profile(b, profiled) {
					got.add(name+steps[i]+part, cpu-used[part])
				}
				got.add(name+steps[i]+"requests", countRequests(b, a.box).since(before))
			}
		}
	}
	play("warming up", a.ceiling)
	for range *rounds {
		for _, c := range contestants {
			if c.name == "ceiling" || regexp.MustCompile(*only).MatchString(c.name) {
				play(c.name, c.enter)
			}
		}
	}
	var rows []string
	for _, c := range contestants {
		row := c.name
		for _, step := range steps {
			if key := c.name + step; got[key] == nil {
				row += " | "
			} else {
				row += fmt.Sprintf(" | %s, %s, %.0f", got.spread(key, "%.2f", "s"), ratio(got.median(key), got.median("ceiling"+step)), got.median(key+"requests"))
			}
		}
		rows = append(rows, row)
	}
	printTable("1,000 pods: time, ratio to the ceiling, requests | create | tag | terminate", rows...)
	rows = nil
	for _, part := range [][2]string{{"ceiling", "server"}, {"ceiling", "host"}, {"podscale", "server"}, {"podscale", "host"}, {"podscale", "plugin"}} {
		row := part[0] + ": " + part[1]
		for _, step := range steps {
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
	a, got := newArena(b), samples{}
	namespace := a.box.Namespace(b)
	p, template := a.load(namespace), workerTemplate(`{spec: {nodeName: simulated, containers: [{name: main, image: x}]}}`)
	raysTags := map[string]string{"ray-cluster-name": "bench", "ray-node-type": "worker", "ray-user-node-type": "worker", "ray-node-status": "up-to-date"}
	_, err := p.Create(b.Context(), provider.CreateRequest{ID: "bench", Count: pods, Template: template, Tags: raysTags})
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
	python := startPeer(b, a.box.Python(b, "python", script(b, "list_nodes.py"), namespace))
	a.old.ask("open " + namespace)
	names := []string{"Ray 1.13", "podscale from Go", "podscale from Python"}
	for range *rounds {
		for i, do := range []func() float64{func() float64 { return a.old.ask("list")[0] }, list, func() float64 { return python.ask("list")[0] }} {
			before := countRequests(b, a.box)
			breathe()
			for range []int{1, 50, 50}[i] {
				began := time.Now()
				if n := do(); n != pods {
					b.Fatalf("%s found %v nodes", names[i], n)
				}
				got.add(names[i], time.Since(began).Seconds()*1000)
			}
			got.add(names[i]+"requests", countRequests(b, a.box).since(before, "pods"))
		}
	}
	var rows []string
	for _, name := range names {
		rows = append(rows, fmt.Sprintf("%s | %s | %.0f× | %.0f", name, got.spread(name, "%.1f", "ms"), got.median(names[0])/got.median(name), got.median(name+"requests")))
	}
	printTable("list 1,000 nodes with tags and IPs | time | speed | requests", rows...)
}
