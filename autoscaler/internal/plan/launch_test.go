package plan

import (
	"testing"

	"github.com/podscale/podscale/provider"
)

func TestLaunches(t *testing.T) {
	zoned := newType("zoned", oneCPU, func(t *Type) { t.Labels = map[string]string{"zone": "b"} })
	checkPlans(t, map[string]planCase{
		"tasks are packed with the least waste": {
			types:  []Type{cpu, newType("big", Resources{"CPU": 8})},
			demand: tasks(19, oneCPU),
			want:   "launch big 2, launch cpu 3",
		},
		"fractions share a node": {
			types:  []Type{cpu},
			demand: tasks(30, Resources{"CPU": 0.1}),
			want:   "launch cpu 3",
		},
		"pending nodes and free resources are supply": {
			types:  []Type{cpu},
			nodes:  [][]Node{nodes(2, cpu, "pending"), nodes(1, cpu, "expired"), nodes(4, cpu, "busy")},
			demand: tasks(5, oneCPU),
			want:   "launch cpu 2",
		},
		"a floor counts busy nodes too": {
			types:  []Type{cpu},
			nodes:  [][]Node{nodes(4, cpu, "busy")},
			demand: floor(5, oneCPU),
			want:   "launch cpu 1",
		},
		"a floor keeps idle nodes": {
			types:  []Type{cpu},
			nodes:  [][]Node{nodes(3, cpu, "expired")},
			demand: floor(2, oneCPU),
			want:   "drain expired 1",
		},
		"the minimum is launched, and kept": {
			types:  []Type{newType("cpu", oneCPU, between(3, 5)), newType("kept", oneCPU, between(2, 2))},
			nodes:  [][]Node{nodes(2, newType("kept", oneCPU), "expired")},
			demand: noDemand,
			want:   "launch cpu 3",
		},
		"a GPU type is kept for GPU work, whatever its priority": {
			types:  []Type{newType("cpu", oneCPU, between(0, 2)), newType("gpu", gpu.Resources, priority(9))},
			demand: tasks(5, oneCPU),
			want:   "launch cpu 2",
			why:    "3 × {CPU: 1} (tasks and actors) has no room: cpu is at its maximum of 2",
		},
		"a node that has gone keeps its place while its request may be repeated": {
			types: []Type{newType("cpu", oneCPU, between(2, 2))},
			nodes: [][]Node{nodes(1, cpu, "evicted", func(n *Node) {
				n.State = provider.Terminating
				n.Phase = Launching
			})},
			want: "launch cpu 1",
			why:  "launches wait for workers that are going to make room",
		},
		"a GPU type does plain work if nothing else can": {
			types:  []Type{gpu},
			demand: tasks(9, oneCPU),
			want:   "launch gpu 2",
		},
		"one GPU task grows only the GPU type": {
			types:  []Type{cpu, gpu},
			demand: floor(1, oneGPU),
			want:   "launch gpu 1",
		},
		"plain work spares a type with a resource of its own": {
			types:  []Type{newType("special", Resources{"CPU": 1, "special": 1}), cpu},
			demand: tasks(1, oneCPU),
			want:   "launch cpu 1",
		},
		"demand that fits no type says so": {
			types:  []Type{cpu},
			demand: tasks(1, oneGPU),
			why:    "fits no type: no worker type has {CPU: 1, GPU: 1}",
		},
		"a label selector picks the type": {
			types: []Type{cpu, zoned},
			demand: Demand{Known: true, Waiting: []Request{{
				Resources: oneCPU,
				Count:     2,
				Selectors: []Selector{{{Key: "zone", Values: []string{"a", "b"}}}},
			}}},
			want: "launch zoned 2",
		},
		"a negated selector avoids the type": {
			types: []Type{zoned, cpu},
			nodes: [][]Node{nodes(1, zoned, "idle")},
			demand: Demand{Known: true, Waiting: []Request{{
				Count:     1,
				Selectors: []Selector{{{Key: "zone", Not: true, Values: []string{"b"}}}},
			}}},
			want: "launch cpu 1",
		},
		"STRICT_SPREAD takes a node for each bundle": {
			types:  []Type{newType("big", Resources{"CPU": 8})},
			demand: group(Request{Resources: oneCPU, Count: 3, Apart: "pg"}),
			want:   "launch big 3",
		},
		"STRICT_SPREAD avoids a node that has a bundle of the group": {
			types: []Type{cpu},
			nodes: [][]Node{
				nodes(1, cpu, "idle", func(n *Node) { n.Member.Groups = map[string]string{"pg": ""} }),
			},
			demand: group(Request{Resources: oneCPU, Count: 1, Apart: "pg"}),
			want:   "launch cpu 1",
		},
		"a group that cannot be whole launches nothing": {
			types:  []Type{newType("cpu", oneCPU, between(0, 2))},
			demand: group(Request{Resources: oneCPU, Count: 3}),
			why:    "(placement groups) has no room",
		},
		"the cluster's maximum holds over the types'": {
			types:  []Type{cpu},
			nodes:  [][]Node{nodes(8, cpu, "pending")},
			demand: tasks(15, oneCPU),
			adjust: func(in *Input) { in.MaxWorkers = 10 },
			want:   "launch cpu 2",
			why:    "the cluster is at its maximum of 10",
		},
		"upscaling_speed bounds what is pending": {
			types:  []Type{cpu},
			nodes:  [][]Node{nodes(10, cpu, "busy"), nodes(4, cpu, "pending")},
			demand: tasks(50, oneCPU),
			adjust: func(in *Input) { in.UpscalingSpeed = new(1.0) },
			want:   "launch cpu 6",
			why:    "upscaling_speed allows 10",
		},
		"upscaling_speed does not hold a floor back": {
			types:  []Type{cpu},
			demand: floor(50, oneCPU),
			adjust: func(in *Input) { in.UpscalingSpeed = new(0.0) },
			want:   "launch cpu 50",
		},
	})
}
