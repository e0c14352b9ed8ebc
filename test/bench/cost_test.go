package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/podscale/podscale"
	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/costcases"
	"github.com/podscale/podscale/test/sandbox"
)

// BenchmarkCost compares with the optimum the price of the pods that a request gets, and that of Ray's plans.
func BenchmarkCost(b *testing.B) {
	box := sandbox.Start(b, "-tier", "control-plane")
	b.Setenv("PATH", sandbox.Build(b, "./cmd/...")+":"+os.Getenv("PATH"))
	ray := startPeer(b, box.Python(b, "python", script(b, "rays_schedulers.py")))
	namespace := box.Namespace(b)
	b.Cleanup(func() { _ = box.Stop() }) // runs before the namespace's clean-up, which would take minutes
	rows := []string{"podscale", "Ray 2.54, v1", "Ray 2.54, v2"}
	for _, catalogue := range costcases.Catalogues {
		excess := make([]costcases.Excess, len(rows))
		for i, c := range costcases.Load(b, catalogue) {
			excess[0].Add(c, priceOfPods(b, box, namespace, fmt.Sprint(catalogue, i), c))
			line, _ := json.Marshal(c)
			for version, price := range ray.ask(string(line)) {
				excess[1+version].Add(c, price)
			}
		}
		for i := range rows {
			rows[i] += " | " + excess[i].String()
		}
	}
	printTable("above the optimum | AWS: mean | 95th percentile | worst | random: mean | 95th percentile | worst",
		rows...)
}

// priceOfPods starts a cluster with a case's types, requests its demand, and adds up the pods that are then there.
func priceOfPods(b *testing.B, box *sandbox.Sandbox, namespace, name string, c costcases.Case) (sum float64) {
	var text strings.Builder
	fmt.Fprintf(&text, "cluster_name: %s\nframework: none\navailable_node_types:\n", name)
	prices := map[string]float64{}
	for i, entry := range c.Types {
		resources, _ := json.Marshal(entry.Resources())
		fmt.Fprintf(&text, "  t%d: {price: %v, resources: %s, node_config: %s}\n", i, entry[3], resources, unscheduled)
		prices[fmt.Sprint("t", i)] = entry[3]
	}
	file := filepath.Join(b.TempDir(), "cluster.yaml")
	must(b, os.WriteFile(file, []byte(text.String()), 0o600))
	options := podscale.Options{Namespace: namespace, Kubeconfig: box.Kubeconfig, Log: quiet}
	cluster, err := podscale.Open(b.Context(), file, options)
	must(b, err)
	defer cluster.Close()
	must(b, cluster.Up(b.Context(), autoscaler.UpOptions{}))
	var bundles []autoscaler.Bundle
	for _, entry := range c.Demand {
		bundles = append(bundles, autoscaler.Bundle{Resources: entry.Resources(), Count: int(entry[3])})
	}
	// The second call is a new leader's pass over the pods of the first, and would add whatever it finds lacking.
	for range 2 {
		must(b, cluster.Request(b.Context(), bundles...))
	}
	for _, pod := range box.LivePods(b, namespace, provider.TagCluster+"="+name) {
		sum += prices[pod.Labels[provider.TagNodeType]]
	}
	return sum
}
