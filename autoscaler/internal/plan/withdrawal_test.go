package plan

import (
	"slices"
	"testing"
	"time"

	"github.com/podscale/podscale/provider"
)

func placed(n *Node)     { n.Placed = true }
func unbarrable(n *Node) { n.Unbarrable = true }

func TestWhichPendingWorkersAreWithdrawn(t *testing.T) {
	none := []Type{newType("cpu", oneCPU, between(0, 0))}
	stuck := func(n *Node) { n.Fault = &provider.Fault{Kind: provider.Crash} }
	checkPlans(t, map[string]planCase{
		"with no head to bar them, only those that have no machine": {
			types: none,
			nodes: [][]Node{nodes(2, cpu, "pending", placed), nodes(1, cpu, "stuck")},
			want:  "terminate stuck 1",
		},
		"one that cannot be barred is left to join": {
			types:  none,
			nodes:  [][]Node{nodes(1, cpu, "pending", placed, unbarrable)},
			demand: noDemand,
			why:    "1 worker above the maximum of 0 may hold work",
		},
		"unless it is stuck": {
			types:  none,
			nodes:  [][]Node{nodes(1, cpu, "pending", placed, unbarrable, stuck)},
			demand: noDemand,
			want:   "terminate pending 1",
		},
		"a slice's host that works before it is listed as running keeps the slice": {
			types: []Type{newType("cpu", oneCPU, hosts(2))},
			nodes: [][]Node{
				nodes(1, cpu, "pending", inSlice, func(n *Node) { n.Phase = Drained }),
				nodes(1, cpu, "busy", inSlice, func(n *Node) { n.State = provider.Pending }),
			},
			demand: noDemand,
		},
	})
}

func TestATerminationNamesTheNodesThatCouldStillJoin(t *testing.T) {
	late := func(n *Node) { n.Since = noon.Add(-time.Hour) }
	orphan := func(n *Node) { n.Orphan = true }
	all := slices.Concat(nodes(1, cpu, "pending"), nodes(1, cpu, "starting", late), nodes(1, cpu, "lost", orphan))
	want := map[string]Urgency{"pending0": Optional, "starting0": Overdue, "lost0": Forced}
	p := Make(Input{Types: []Type{cpu}, MaxWorkers: 9, Demand: noDemand, Now: noon, Nodes: all})
	if len(p.Terminations) != len(want) {
		t.Fatalf("got %+v", p.Terminations)
	}
	for _, removal := range p.Terminations {
		if !slices.Equal(removal.Unjoined, removal.IDs) || removal.Urgency != want[removal.IDs[0]] {
			t.Errorf("got %+v", removal)
		}
	}
}
