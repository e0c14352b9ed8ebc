package meter

import (
	"testing"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/cost"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/pass/passtest"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/provider"
)

// The head costs 1 a minute, and a worker 10.
const priced = `{cluster_name: c, head_node_type: head, available_node_types: {
  head: {price: 60, node_config: {image: x}}, w: {price: 600, node_config: {image: x}}}}`

func run(w *passtest.World, m *Meter) *pass.Pass {
	return w.Run(tracker.NewNodes(tracker.Backoffs{}), m)
}

func check(t *testing.T, got *cost.Reading, perHour, total, idle float64) {
	t.Helper()
	if got.PerHour != perHour || cost.Round(got.Total) != total || cost.Round(got.Idle) != idle {
		t.Errorf("got %+v, want %v an hour, %v in all and %v idle", *got, perHour, total, idle)
	}
}

func TestNodesCostFromTheirPlacementAndAreIdleOnceTheyHaveJoined(t *testing.T) {
	w, m := passtest.NewWorld(t, priced), &Meter{}
	waiting := w.Node("a", "w")
	waiting.State, waiting.Machine = provider.Pending, ""
	waiting.Fault = &provider.Fault{Kind: provider.Unschedulable}
	w.Nodes = []provider.Node{w.Node("h", "head"), waiting}
	check(t, run(w, m).Cost, 60, 0, 0)

	w.Step(time.Minute)
	w.Nodes[1] = w.Node("a", "w")
	check(t, run(w, m).Cost, 660, 1, 0)

	w.Step(time.Minute)
	w.Join("a")
	check(t, run(w, m).Cost, 660, 12, 0)

	w.Step(30 * time.Second)
	w.Nodes[1].State = provider.Exited
	check(t, run(w, m).Cost, 60, 17.5, 5)
}

func TestAReadingIsRenewedOnlyEachMinuteWhileThePriceIsTheSame(t *testing.T) {
	w, m := passtest.NewWorld(t, priced), &Meter{}
	w.Nodes = []provider.Node{w.Node("h", "head")}
	first := run(w, m)
	w.Step(59 * time.Second)
	if run(w, m).Cost != first.Cost {
		t.Error("the status would be written again")
	}
	w.Now = first.Wake
	check(t, run(w, m).Cost, 60, 1, 0)
}

func TestTheNextLeaderChargesOnlyTheNodesThatAreStillThere(t *testing.T) {
	w, m := passtest.NewWorld(t, priced), &Meter{}
	w.Nodes = []provider.Node{w.Node("h", "head"), w.Node("a", "w")}
	run(w, m)
	w.Step(time.Minute)
	stored := run(w, m).Cost

	w.Step(time.Hour)
	w.Nodes[1] = w.Node("b", "w")
	w.Step(time.Minute)
	next := &Meter{}
	next.Restore(stored)
	check(t, run(w, next).Cost, 660, 11+61+10, 0)
}

func TestANodeOfAnEarlierTemplateKeepsItsHigherPrice(t *testing.T) {
	w := passtest.NewWorld(t, priced)
	for _, c := range []struct {
		key, value string
		want       float64
	}{{"other", "", 600}, {spec.TagRevision, "earlier", 900}, {provider.TagNodeType, "gone", 900}} {
		w.Nodes = []provider.Node{w.Node("a", "w", map[string]string{"podscale.io/price": "900", c.key: c.value})}
		check(t, run(w, &Meter{}).Cost, c.want, 0, 0)
	}
}

func TestAClusterWithoutPricesHasNoCost(t *testing.T) {
	w := passtest.NewWorld(t, passtest.WithFramework)
	w.Nodes = []provider.Node{w.Node("h", "head")}
	if p := run(w, &Meter{}); p.Cost != nil {
		t.Errorf("got %+v", p.Cost)
	}
}
