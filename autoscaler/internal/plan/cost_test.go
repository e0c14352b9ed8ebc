package plan

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

var (
	small = newType("small", Resources{"CPU": 4}, costs(1))
	large = newType("large", Resources{"CPU": 16}, costs(3))
)

func cappedAt(price float64) func(*Input) { return func(in *Input) { in.MaxPrice = &price } }

func renamed(suffix string) func(*Node) { return func(n *Node) { n.ID = n.Type + suffix + n.ID } }

func TestPrices(t *testing.T) {
	both := []Type{small, large}
	head := newType("head", nil, costs(2), between(0, 0), func(t *Type) { t.Head = true })
	checkPlans(t, map[string]planCase{
		"the cheapest mix": {types: both, demand: tasks(36, oneCPU), want: "launch large 2, launch small 1"},
		"one large worker for less than the small ones": {
			types: both, demand: floor(13, oneCPU), want: "launch large 1",
		},
		"priority wins over price": {
			types:  []Type{newType("small", Resources{"CPU": 4}, costs(9), priority(1)), large},
			demand: tasks(16, oneCPU), want: "launch small 4",
		},
		"a free type is used up first": {
			types:  []Type{large, newType("own", Resources{"CPU": 4}, costs(0), between(0, 2))},
			demand: tasks(24, oneCPU), want: "launch large 1, launch own 2",
		},
		"a slice costs as much as all of its hosts": {
			types:  []Type{newType("slice", Resources{"CPU": 4}, costs(1), hosts(4)), large},
			demand: tasks(16, oneCPU), want: "launch large 1",
		},
		"a gang gets the cheapest mix too": {
			types: both, demand: group(Request{Resources: Resources{"CPU": 4}, Count: 5}),
			want: "launch large 1, launch small 1",
		},
		"a gang of several shapes gets the workers that Ray's own packing needs": {
			types: []Type{newType("ten", Resources{"CPU": 10})}, want: "launch ten 3",
			demand: group(
				Request{Resources: Resources{"CPU": 4}, Count: 2}, Request{Resources: Resources{"CPU": 3}, Count: 4}),
		},
		"the cap counts the workers of a type that has left the file": {
			types: []Type{small}, demand: tasks(40, oneCPU), adjust: cappedAt(5), want: "launch small 2",
			nodes: [][]Node{nodes(1, large, "busy", func(n *Node) { n.Surcharge = 3 })},
		},
		"few workers are large ones": {
			types:  []Type{small, newType("large", Resources{"CPU": 16}, costs(5))},
			demand: tasks(32, oneCPU), adjust: func(in *Input) { in.MaxWorkers = 2 }, want: "launch large 2",
		},
		"the cap binds, and counts the head": {
			types: []Type{head, small}, demand: tasks(40, oneCPU), adjust: cappedAt(5),
			want: "launch small 3",
			why:  "more of small, at 1.00 an hour each, would pass the max_price_per_hour of 5.00",
		},
		"a gang that the cap cannot hold gets nothing": {
			types: []Type{small}, demand: group(Request{Resources: Resources{"CPU": 4}, Count: 4}),
			adjust: cappedAt(3), why: "max_price_per_hour",
		},
		"above the cap, the dearest idle worker goes": {
			types: both, demand: noDemand, adjust: cappedAt(3),
			nodes: [][]Node{nodes(2, small, "idle"), nodes(1, large, "idle", renamed("-"))},
			want:  "drain large-idle 1",
		},
		"above the cap, busy workers stay": {
			types: both, nodes: [][]Node{nodes(2, large, "busy")}, demand: noDemand, adjust: cappedAt(4),
			why: "2.00 above its max_price_per_hour",
		},
		"of two idle workers, a floor keeps the cheaper": {
			types: both, demand: floor(1, oneCPU),
			nodes: [][]Node{nodes(1, small, "expired"), nodes(1, large, "expired", renamed("-"))},
			want:  "drain large-expired 1",
		},
	})
}

func TestReplacingADearIdleWorker(t *testing.T) {
	both, dear := []Type{small, large}, nodes(1, large, "expired")
	checkPlans(t, map[string]planCase{
		"the cheaper one starts first": {
			types: both, nodes: [][]Node{dear}, demand: floor(1, oneCPU), want: "launch small 1",
		},
		"it stays while that is pending": {
			types: both, nodes: [][]Node{dear, nodes(1, small, "pending")}, demand: floor(1, oneCPU),
		},
		"it goes once that has joined": {
			types: both, nodes: [][]Node{dear, nodes(1, small, "idle")}, demand: floor(1, oneCPU),
			want: "drain expired 1",
		},
		"not before its idle timeout": {
			types: both, nodes: [][]Node{nodes(1, large, "idle")}, demand: floor(1, oneCPU),
		},
		"not in a queue": {
			types: []Type{small, large}, nodes: [][]Node{dear}, demand: floor(1, oneCPU),
			adjust: func(in *Input) { in.Types[0].Queued = true },
		},
		"never a busy one": {types: both, nodes: [][]Node{nodes(1, large, "busy")}, demand: floor(1, oneCPU)},
		"not past the cap": {types: both, nodes: [][]Node{dear}, demand: floor(1, oneCPU), adjust: cappedAt(3.5)},
	})
}

func TestSpareWorkers(t *testing.T) {
	kept := newType("cpu", oneCPU, spares(2), between(0, 4))
	types := []Type{kept}
	checkPlans(t, map[string]planCase{
		"with no demand":     {types: types, demand: noDemand, want: "launch cpu 2"},
		"above the demand":   {types: types, demand: tasks(1, oneCPU), want: "launch cpu 3"},
		"within the maximum": {types: types, demand: tasks(3, oneCPU), want: "launch cpu 4", why: "lacks 1 of its 2"},
		"past the idle timeout": {
			types: types, nodes: [][]Node{nodes(3, kept, "expired")}, demand: noDemand, want: "drain expired 1",
		},
		"one that is taken is replaced": {
			types: types, nodes: [][]Node{nodes(1, kept, "busy"), nodes(1, kept, "idle")}, demand: noDemand,
			want: "launch cpu 1",
		},
		"one goes at once if demand needs its room": {
			types: []Type{kept, gpu}, nodes: [][]Node{nodes(1, kept, "idle")}, demand: tasks(1, oneGPU),
			adjust: func(in *Input) { in.MaxWorkers = 1 }, want: "drain idle 1",
		},
		"an idle minimum counts as spare": {
			types: []Type{newType("cpu", oneCPU, spares(2), between(1, 4))}, demand: noDemand, want: "launch cpu 2",
		},
	})
}

func TestWithoutPricesTheOrderOfTheTypesDoesNotChangeWhatIsLaunched(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := Input{MaxWorkers: 1000, LaunchBudget: 1000, Now: noon}
		in.Demand = Demand{Known: true, Waiting: anyRequests(t, "")}
		for range 1 + upTo(t, 3) {
			resources := anyResources(t, 6)
			name := Describe(Request{Resources: resources})
			if !slices.ContainsFunc(in.Types, func(other Type) bool { return other.Name == name }) {
				in.Types = append(in.Types, newType(name, resources))
			}
		}
		first := Make(in)
		slices.Reverse(in.Types)
		if second := Make(in); !maps.Equal(first.Launches, second.Launches) {
			t.Fatalf("it launches %q, and in reverse %q", summary(first), summary(second))
		}
	})
}
