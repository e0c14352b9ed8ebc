package bench

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

const workers = provider.TagRole + "=worker"

func clusterFile(framework, image string) string {
	return fmt.Sprintf(`{cluster_name: bench, framework: %s, max_workers: 1000, head_node_type: head,
		available_node_types: {
			head: {resources: {CPU: 0}, node_config: {image: %q, memory: 4Gi, requests: {memory: 1Gi}}},
			worker: {node_config: %s}}}`, framework, image, unscheduled)
}

// onHead starts one of this folder's scripts on the head.
func (r running) onHead(b *testing.B, name string) *peer {
	must(b, r.command("cp", "bench", name, ":/tmp/").Run())
	return startPeer(b, r.command("exec", "bench", "--", "python", "/tmp/"+name))
}

func seconds(t time.Time) float64 { return float64(t.UnixNano()) / 1e9 }

// reactions repeats a trial from zero pods. A random delay starts each one at a random point of any polling period.
func reactions(m *meter, trial func(began time.Time), undo func()) {
	for range 5 * *rounds {
		time.Sleep(rand.N(200 * time.Millisecond))
		began := time.Now()
		trial(began)
		undo()
		m.await(0, began)
	}
}

// BenchmarkDemand measures the time until pods exist, from a scale call and from demand on real Ray and Dask.
func BenchmarkDemand(b *testing.B) {
	box := sandbox.Start(b, "-tier", "node")
	got := samples{}
	b.Run("call", func(b *testing.B) {
		r := up(b, box, `{cluster_name: bench, framework: none,
			available_node_types: {worker: {node_config: `+unscheduled+`}}}`)
		m := newMeter(b, box, r.namespace, workers)
		reactions(m, func(began time.Time) {
			r.scale(b, 1)
			got.add("call", m.await(1, began).Sub(began).Seconds()*1000)
		}, func() { r.scale(b, 0) })
	})
	b.Run("dask", func(b *testing.B) {
		r := up(b, box, clusterFile("dask", sandbox.DaskImage))
		m := newMeter(b, box, r.namespace, workers)
		head := r.onHead(b, "dask_burst.py")
		reactions(m, func(began time.Time) {
			shown := head.ask("1")[1]
			got.add("dask", (seconds(m.await(1, began))-shown)*1000)
		}, func() { head.ask("0") })
	})
	b.Run("ray", func(b *testing.B) {
		r := up(b, box, clusterFile("ray", sandbox.RayImage))
		m := newMeter(b, box, r.namespace, workers)
		head := r.onHead(b, "ray_burst.py")
		reactions(m, func(began time.Time) {
			shown := head.ask("1")[1]
			got.add("ray", (seconds(m.await(1, began))-shown)*1000)
		}, func() { head.ask("0") })
		rendered, err := r.Render(b.Context(), autoscaler.RenderOptions{})
		elsewhere := box.Namespace(b)
		c := newCeiling(b, box, elsewhere, samplePod(b, rendered, err), pods)
		cm := newMeter(b, box, elsewhere, "")
		for round := range *rounds + 1 {
			if round == 1 { // the first round only warms the server up
				got["ceiling"], got["shown"], got["submitted"], got["first"] = nil, nil, nil, nil
			}
			coolDown()
			got.add("ceiling", cm.time(pods, c.create))
			cm.time(0, c.terminate)
			coolDown()
			began := time.Now()
			times := head.ask(strconv.Itoa(pods))
			done := seconds(m.await(pods, began))
			first, _ := m.when(1)
			got.add("first", seconds(first)-times[0])
			got.add("shown", done-times[2])
			got.add("submitted", done-times[0])
			head.ask("0")
			m.await(0, began)
		}
	})
	printTable("from new demand to the first pod | time",
		"a scale call | "+got.spread("call", "%.0f", "ms"),
		"Ray's GCS shows it | "+got.spread("ray", "%.0f", "ms"),
		"Dask's scheduler has it | "+got.spread("dask", "%.0f", "ms"))
	printTable("1,000 tasks on real Ray | time",
		"the ceiling creates the same 1,000 pods | "+got.spread("ceiling", "%.2f", "s"),
		"from the GCS showing them all to 1,000 pods | "+got.spread("shown", "%.2f", "s"),
		"from their submission to the first pod | "+got.spread("first", "%.2f", "s"),
		"from their submission to 1,000 pods | "+got.spread("submitted", "%.2f", "s"))
}

// BenchmarkRaysAutoscalers gives Ray's own autoscalers the same 1,000 tasks. Their provider returns at once, and
// creates no pods.
func BenchmarkRaysAutoscalers(b *testing.B) {
	box := sandbox.Start(b, "-tier", "control-plane")
	got := samples{}
	var rows []string
	for _, version := range []string{"v1", "v2"} {
		for range *rounds {
			cmd := box.Python(b, "python", script(b, "rays_autoscaler.py"), version)
			cmd.Dir = b.TempDir()
			for i, number := range connect(b, cmd).answer() {
				got.add(fmt.Sprint(version, i), number)
			}
			must(b, cmd.Wait())
		}
		rows = append(rows, fmt.Sprintf("Ray 2.54, %s | %s | %s | %s", version,
			got.spread(version+"0", "%.1f", "s"),
			got.spread(version+"1", "%.1f", "s"),
			got.spread(version+"2", "%.0f", "nodes")))
	}
	printTable("from the submission of 1,000 tasks | first launch | last launch | launched within 60 s", rows...)
}
