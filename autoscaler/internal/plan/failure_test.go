package plan

import (
	"testing"
	"time"

	"github.com/podscale/podscale/provider"
)

func TestFallbackAndFailures(t *testing.T) {
	first := newType("first", oneCPU, priority(1))
	checkPlans(t, map[string]planCase{
		"the highest priority is tried first": {
			types:  []Type{cpu, first},
			demand: tasks(2, oneCPU),
			want:   "launch first 2",
		},
		"a type that backs off gives way to the next": {
			types:  []Type{cpu, first},
			demand: tasks(2, oneCPU),
			adjust: func(in *Input) {
				in.Backoff["first"] = Backoff{}.After(Reason{Code: Quota, Message: "exceeded quota"}, noon, noon)
			},
			want: "launch cpu 2",
			why:  "backing off until 12:00:05 UTC: exceeded quota",
		},
		"a type that stays unschedulable gives way, and its nodes are withdrawn": {
			types:  []Type{cpu, first},
			nodes:  [][]Node{nodes(3, first, "stuck")},
			demand: tasks(3, oneCPU),
			want:   "launch cpu 3, terminate stuck 3",
		},
		"at the cluster's maximum a stalled type makes only as much room as the next type can use": {
			types:  []Type{newType("cpu", oneCPU, between(0, 3)), first},
			nodes:  [][]Node{nodes(10, first, "stuck")},
			demand: tasks(15, oneCPU),
			adjust: func(in *Input) { in.MaxWorkers = 10 },
			want:   "terminate stuck 3",
		},
		"with no other type, stalled nodes keep their place in the queue": {
			types:  []Type{first},
			nodes:  [][]Node{nodes(3, first, "stuck")},
			demand: tasks(3, oneCPU),
			why:    "3 nodes unschedulable: 0/3 nodes are available",
		},
		"a node whose machine is coming is left alone": {
			types:  []Type{cpu, first},
			nodes:  [][]Node{nodes(1, first, "stuck", func(n *Node) { n.MachineComing = true })},
			demand: tasks(1, oneCPU),
			why:    "machine on its way",
		},
		"a node that has a machine gets its start timeout to pull its image": {
			types: []Type{cpu, first},
			nodes: [][]Node{
				nodes(1, first, "pending", func(n *Node) {
					n.Placed = true
					n.Since = noon.Add(-9 * time.Minute)
				}),
			},
			demand: tasks(1, oneCPU),
		},
		"a node that never joins is replaced": {
			types:  []Type{cpu},
			nodes:  [][]Node{nodes(1, cpu, "starting", func(n *Node) { n.Since = noon.Add(-10 * time.Minute) })},
			demand: tasks(1, oneCPU),
			want:   "launch cpu 1, terminate starting 1",
		},
		"a node whose process has left is replaced": {
			types:  []Type{cpu},
			nodes:  [][]Node{nodes(1, cpu, "idle", func(n *Node) { n.Member.Dead = true })},
			demand: tasks(1, oneCPU),
			want:   "launch cpu 1, terminate idle 1",
		},
		"a node that never finishes terminating takes no room": {
			types:  []Type{newType("cpu", oneCPU, between(1, 1))},
			nodes:  [][]Node{nodes(1, cpu, "busy", func(n *Node) { n.State = provider.Terminating })},
			demand: noDemand,
			want:   "launch cpu 1",
		},
	})
}

func TestSlicesAndUnfinishedDrains(t *testing.T) {
	slice := newType("tpu", Resources{"TPU": 4}, hosts(4), between(0, 2))
	checkPlans(t, map[string]planCase{
		"limits count slices": {
			types:  []Type{slice},
			demand: tasks(12, Resources{"TPU": 4}),
			want:   "launch tpu 2",
			why:    "4 × {TPU: 4}",
		},
		"a slice that has lost a host goes whole": {
			types: []Type{slice},
			nodes: [][]Node{
				nodes(3, slice, "busy", inSlice),
				nodes(1, slice, "dead", inSlice, func(n *Node) {
					n.State = provider.Exited
					n.WasMember = true
				}),
			},
			demand: noDemand,
			want:   "terminate busy 3, terminate dead 1",
		},
		"a busy slice stays if its lost host may have been drained by an earlier autoscaler": {
			types: []Type{slice},
			nodes: [][]Node{
				nodes(3, slice, "busy", inSlice),
				nodes(1, slice, "dead", inSlice, func(n *Node) { n.State = provider.Exited }),
			},
			demand: noDemand,
			why:    "1 worker draining but not yet free of work",
		},
		"force takes a worker that is stuck draining": {
			types:  []Type{newType("cpu", oneCPU, between(0, 0), forced)},
			nodes:  [][]Node{nodes(1, cpu, "busy", func(n *Node) { n.Member.Closing = true })},
			demand: noDemand,
			want:   "terminate busy 1",
		},
		"an old force does not make room for nodes made by hand": {
			types:  []Type{newType("cpu", oneCPU, between(2, 2), forced)},
			nodes:  [][]Node{nodes(2, cpu, "busy"), nodes(2, cpu, "idle", func(n *Node) { n.Manual = true })},
			demand: noDemand,
		},
		"a minimum that the cluster has no room for says so": {
			types:  []Type{cpu, newType("gpu", oneGPU, between(2, 2))},
			nodes:  [][]Node{nodes(10, cpu, "busy")},
			demand: noDemand,
			adjust: func(in *Input) { in.MaxWorkers = 10 },
			why:    "2 of its minimum of 2 have no room",
		},
		"a slice with one busy host is busy": {
			types:  []Type{slice},
			nodes:  [][]Node{nodes(3, slice, "expired", inSlice), nodes(1, slice, "busy", inSlice)},
			demand: noDemand,
		},
		"a slice whose last host refused its drain keeps that host's work": {
			types: []Type{slice},
			nodes: [][]Node{
				nodes(3, slice, "expired", inSlice, func(n *Node) {
					n.Phase = Drained
					n.Member.Dead = true
				}),
				nodes(1, slice, "busy", inSlice),
			},
			demand: noDemand,
		},
	})
}
