package plan

import "testing"

func TestAccelerators(t *testing.T) {
	const head = "TPU-v4-16-head"
	tpu := newType("tpu", Resources{"TPU": 4, head: 1}, hosts(2), func(t *Type) { t.SliceResource = head })
	joinedWithout := func(n *Node) { n.Member = &Member{Total: Resources{"TPU": 4}} }
	byLabel := tasks(1, oneGPU)
	byLabel.Waiting[0].Selectors = []Selector{{{Key: "ray.io/accelerator-type", Values: []string{"L4"}}}}
	checkPlans(t, map[string]planCase{
		"an unknown accelerator_type says what to add": {
			types:  []Type{gpu},
			demand: tasks(1, Resources{"GPU": 1, "accelerator_type:L4": 0.001}),
			why:    `add {"accelerator_type:L4": 1} to its resources`,
		},
		"an unknown TPU slice says what to add": {
			types:  []Type{gpu},
			demand: tasks(1, Resources{head: 1}),
			why:    `add {"TPU-v4-16-head": 1} to its resources`,
		},
		"an unknown accelerator's label says what to add": {
			types:  []Type{gpu},
			demand: byLabel,
			why:    `add {ray.io/accelerator-type: "L4"} to its labels`,
		},
		"an accelerator's name is no waste": {
			types: []Type{
				newType("plain", Resources{"CPU": 2, "GPU": 1}),
				newType("named", Resources{"CPU": 1, "GPU": 1, "accelerator_type:L4": 1}),
			},
			demand: tasks(1, oneGPU),
			want:   "launch named 1",
		},
		"each reservation gets a slice of its own": {
			types:  []Type{tpu},
			demand: tasks(3, Resources{head: 1}),
			want:   "launch tpu 3",
		},
		"a slice whose first host has yet to join holds one": {
			types:  []Type{tpu},
			nodes:  [][]Node{nodes(1, tpu, "idle", inSlice, joinedWithout), nodes(1, tpu, "pending", inSlice)},
			demand: tasks(2, Resources{head: 1}),
			want:   "launch tpu 1",
		},
		"a slice whose first host has joined holds no second": {
			types:  []Type{tpu},
			nodes:  [][]Node{nodes(1, tpu, "idle", inSlice), nodes(1, tpu, "pending", inSlice)},
			demand: tasks(2, Resources{head: 1}),
			want:   "launch tpu 1",
		},
	})
}
