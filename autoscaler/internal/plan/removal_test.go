package plan

import (
	"testing"
	"time"

	"github.com/podscale/podscale/provider"
)

func TestRemovals(t *testing.T) {
	checkPlans(t, map[string]planCase{
		"of two busy workers and one idle, only the idle one goes": {
			types:  []Type{newType("cpu", oneCPU, between(1, 1))},
			nodes:  [][]Node{nodes(2, cpu, "busy"), nodes(1, cpu, "idle")},
			demand: noDemand,
			want:   "drain idle 1",
			why:    "1 worker above the maximum of 1 may hold work",
		},
		"force takes busy workers too": {
			types:  []Type{newType("cpu", oneCPU, between(1, 1), forced)},
			nodes:  [][]Node{nodes(2, cpu, "busy"), nodes(1, cpu, "idle")},
			demand: noDemand,
			want:   "terminate busy 1, terminate idle 1",
		},
		"when demand goes, pending nodes go at once and idle ones wait": {
			types:  []Type{cpu},
			nodes:  [][]Node{nodes(2, cpu, "idle"), nodes(20, cpu, "pending")},
			demand: noDemand,
			want:   "terminate pending 20",
		},
		"a manual node that never joins does not hold up the replacement of outdated ones": {
			types:  []Type{newType("cpu", oneCPU, between(2, 5))},
			nodes:  [][]Node{nodes(1, cpu, "idle", old), nodes(1, cpu, "starting", func(n *Node) { n.Manual = true })},
			demand: noDemand,
			want:   "drain idle 1",
		},
		"idle nodes go after their timeout": {
			types:  []Type{cpu},
			nodes:  [][]Node{nodes(2, cpu, "idle", func(n *Node) { n.Member.IdleFor = time.Minute })},
			demand: noDemand,
			want:   "drain idle 2",
		},
		"a node whose process runs but has not joined may hold work": {
			types:  []Type{newType("cpu", oneCPU, between(0, 0))},
			nodes:  [][]Node{nodes(1, cpu, "starting")},
			demand: noDemand,
		},
		"nothing is removed while the head is unreachable": {
			types: []Type{cpu},
			nodes: [][]Node{
				nodes(2, cpu, "starting", func(n *Node) { n.Since = noon.Add(-time.Hour) }),
				nodes(2, cpu, "pending"),
			},
		},
		"Dask's target falls to 20 with 1 busy and 36 pending": {
			types:  []Type{cpu},
			nodes:  [][]Node{nodes(1, cpu, "busy"), nodes(36, cpu, "pending")},
			demand: floor(20, oneCPU),
			want:   "terminate pending 17",
		},
		"Dask's demand dips, and its idle workers stay": {
			types:  []Type{cpu},
			nodes:  [][]Node{nodes(10, cpu, "idle")},
			demand: floor(2, oneCPU),
		},
		"a refused drain is not repeated at once, and is explained": {
			types: []Type{cpu},
			nodes: [][]Node{
				nodes(1, cpu, "expired", func(n *Node) {
					n.Refusal = "it holds results"
					n.RetryDrain = noon.Add(time.Second)
				}),
			},
			demand: noDemand,
			why:    "1 node idle but kept, such as expired0: it holds results",
		},
		"a node made by hand is supply, and is never removed": {
			types: []Type{newType("cpu", oneCPU, between(0, 0))},
			nodes: [][]Node{
				nodes(2, cpu, "expired", func(n *Node) { n.Manual = true }),
				nodes(1, cpu, "dead", func(n *Node) {
					n.Manual = true
					n.State = provider.Exited
				}),
			},
			demand: tasks(1, oneCPU),
		},
		"the workers of a type that has left the file go when idle": {
			types:  []Type{cpu},
			nodes:  [][]Node{nodes(1, gpu, "idle"), nodes(1, gpu, "busy")},
			demand: noDemand,
			want:   "drain idle 1",
		},
	})
}

func TestRollingReplacement(t *testing.T) {
	checkPlans(t, map[string]planCase{
		"a new template replaces an idle worker, not a busy one": {
			types:  []Type{newType("cpu", oneCPU, between(3, 3))},
			nodes:  [][]Node{nodes(2, cpu, "idle", old), nodes(1, cpu, "busy", old)},
			demand: noDemand,
			want:   "drain idle 1",
		},
		"the next worker is kept until the last replacement has joined": {
			types:  []Type{newType("cpu", oneCPU, between(3, 3))},
			nodes:  [][]Node{nodes(2, cpu, "idle", old), nodes(1, cpu, "pending")},
			demand: noDemand,
		},
		"no worker is replaced while the replacements fail": {
			types:  []Type{cpu},
			nodes:  [][]Node{nodes(2, cpu, "idle", old)},
			demand: noDemand,
			adjust: func(in *Input) { in.Backoff["cpu"] = Backoff{Strikes: 1, Until: noon.Add(time.Minute)} },
		},
	})
}

func TestAPlanAsksToBeWokenForTheNextTimeout(t *testing.T) {
	idleNodes := nodes(1, cpu, "idle", func(n *Node) { n.Member.IdleFor = 20 * time.Second })
	p := Make(Input{Types: []Type{cpu}, MaxWorkers: 9, Demand: noDemand, Now: noon, Nodes: idleNodes})
	if want := noon.Add(40 * time.Second); !p.Wake.Equal(want) {
		t.Errorf("got %v, want %v", p.Wake, want)
	}
}
