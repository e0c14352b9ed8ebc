package plan

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/podscale/podscale/provider"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func kind(name string, resources Resources, changes ...func(*Type)) Type {
	t := Type{Name: name, Resources: resources, Revision: "now", Max: 100, Hosts: 1, IdleTimeout: time.Minute, ScheduleTimeout: time.Minute, StartTimeout: 10 * time.Minute}
	for _, change := range changes {
		change(&t)
	}
	return t
}

func between(least, most int) func(*Type) { return func(t *Type) { t.Min, t.Max = least, most } }
func priority(n int) func(*Type)          { return func(t *Type) { t.Priority = n } }
func hosts(n int) func(*Type)             { return func(t *Type) { t.Hosts = n } }

var (
	oneCPU = Resources{"CPU": 1}
	oneGPU = Resources{"CPU": 1, "GPU": 1}
	cpu    = kind("cpu", oneCPU)
	gpu    = kind("gpu", Resources{"CPU": 8, "GPU": 1})
)

// nodes makes nodes that are named for their condition.
func nodes(n int, t Type, condition string, changes ...func(*Node)) []Node {
	var all []Node
	for i := range n {
		node := Node{ID: fmt.Sprint(condition, i), Type: t.Name, Revision: "now", State: provider.Running, Placed: true, Since: noon}
		switch condition {
		case "busy":
			node.Member = &Member{Total: t.Resources, Labels: t.Labels, Busy: true}
		case "idle", "sleepy":
			node.Member = &Member{Total: t.Resources, Available: t.Resources, Labels: t.Labels, IdleFor: map[string]time.Duration{"sleepy": time.Hour}[condition]}
		case "pending":
			node.State, node.Placed = provider.Pending, false
		case "stuck":
			node.State, node.Placed, node.Since = provider.Pending, false, noon.Add(-2*time.Minute)
			node.Fault = &provider.Fault{Kind: provider.Unschedulable, Message: "0/3 nodes are available"}
		}
		for _, change := range changes {
			change(&node)
		}
		all = append(all, node)
	}
	return all
}

func forced(t *Type)  { t.Force = true }
func old(n *Node)     { n.Revision = "before" }
func inSlice(n *Node) { n.Slice = "s" }

func tasks(n int, resources Resources) Demand {
	return Demand{Known: true, Waiting: []Request{{Resources: resources, Count: n}}}
}

func floor(n int, resources Resources) Demand {
	return Demand{Known: true, Floors: []Floor{{Source: "request", Requests: []Request{{Resources: resources, Count: n}}}}}
}

func group(requests ...Request) Demand {
	return Demand{Known: true, Gangs: []Gang{{Alternatives: [][]Request{requests}, Count: 1}}}
}

var quiet = Demand{Known: true}

// summary writes a plan's actions in a few words.
func summary(p Plan) string {
	counts := map[string]int{}
	for name, n := range p.Launches {
		counts["launch "+name] = n
	}
	for verb, removals := range map[string][]Removal{"drain ": p.Drains, "terminate ": p.Terminations} {
		for _, removal := range removals {
			for _, id := range removal.IDs {
				counts[verb+strings.TrimRight(id, "0123456789")]++
			}
		}
	}
	var parts []string
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(what, " ", counts[what]))
	}
	return strings.Join(parts, ", ")
}

func TestPlans(t *testing.T) {
	first, slice := kind("first", oneCPU, priority(1)), kind("tpu", Resources{"TPU": 4}, hosts(4), between(0, 2))
	zoned := kind("zoned", oneCPU, func(t *Type) { t.Labels = map[string]string{"zone": "b"} })
	for name, c := range map[string]struct {
		types  []Type
		nodes  [][]Node
		demand Demand
		adjust func(*Input)
		want   string
		why    string
	}{
		"tasks are packed with the least waste": {
			types: []Type{cpu, kind("big", Resources{"CPU": 8})}, demand: tasks(19, oneCPU), want: "launch big 2, launch cpu 3"},
		"fractions share a node": {types: []Type{cpu}, demand: tasks(30, Resources{"CPU": 0.1}), want: "launch cpu 3"},
		"pending nodes and free resources are supply": {
			types: []Type{cpu}, nodes: [][]Node{nodes(2, cpu, "pending"), nodes(1, cpu, "sleepy"), nodes(4, cpu, "busy")}, demand: tasks(5, oneCPU), want: "launch cpu 2"},
		"a floor counts busy nodes too": {
			types: []Type{cpu}, nodes: [][]Node{nodes(4, cpu, "busy")}, demand: floor(5, oneCPU), want: "launch cpu 1"},
		"a floor keeps idle nodes": {types: []Type{cpu}, nodes: [][]Node{nodes(3, cpu, "sleepy")}, demand: floor(2, oneCPU), want: "drain sleepy 1"},
		"the minimum is launched, and kept": {
			types: []Type{kind("cpu", oneCPU, between(3, 5)), kind("kept", oneCPU, between(2, 2))},
			nodes: [][]Node{nodes(2, kind("kept", oneCPU), "sleepy")}, demand: quiet, want: "launch cpu 3"},
		"a GPU type is kept for GPU work, whatever its priority": {
			types: []Type{kind("cpu", oneCPU, between(0, 2)), kind("gpu", gpu.Resources, priority(9))}, demand: tasks(5, oneCPU),
			want: "launch cpu 2", why: "3 × {CPU: 1} (tasks and actors) has no room: cpu is at its maximum of 2"},
		"a GPU type does plain work if nothing else can": {types: []Type{gpu}, demand: tasks(9, oneCPU), want: "launch gpu 2"},
		"one GPU task grows only the GPU type":           {types: []Type{cpu, gpu}, demand: floor(1, oneGPU), want: "launch gpu 1"},
		"plain work spares a type with a resource of its own": {
			types: []Type{kind("special", Resources{"CPU": 1, "special": 1}), cpu}, demand: tasks(1, oneCPU), want: "launch cpu 1"},
		"demand that fits no type says so": {types: []Type{cpu}, demand: tasks(1, oneGPU), why: "fits no type: no worker type has {CPU: 1, GPU: 1}"},
		"a label selector picks the type": {
			types: []Type{cpu, zoned}, want: "launch zoned 2",
			demand: Demand{Known: true, Waiting: []Request{{Resources: oneCPU, Count: 2, Selectors: []Selector{{{Key: "zone", Values: []string{"a", "b"}}}}}}}},
		"a negated selector avoids it": {
			types: []Type{zoned, cpu}, nodes: [][]Node{nodes(1, zoned, "idle")}, want: "launch cpu 1",
			demand: Demand{Known: true, Waiting: []Request{{Count: 1, Selectors: []Selector{{{Key: "zone", Not: true, Values: []string{"b"}}}}}}}},
		"STRICT_SPREAD takes a node for each bundle": {
			types: []Type{kind("big", Resources{"CPU": 8})}, demand: group(Request{Resources: oneCPU, Count: 3, Apart: "pg"}), want: "launch big 3"},
		"STRICT_SPREAD avoids a node that has a bundle of the group": {
			types: []Type{cpu}, nodes: [][]Node{nodes(1, cpu, "idle", func(n *Node) { n.Member.Groups = map[string]string{"pg": ""} })},
			demand: group(Request{Resources: oneCPU, Count: 1, Apart: "pg"}), want: "launch cpu 1"},
		"a group that cannot be whole launches nothing": {
			types: []Type{kind("cpu", oneCPU, between(0, 2))}, demand: group(Request{Resources: oneCPU, Count: 3}), why: "(placement groups) has no room"},
		"the cluster's maximum holds over the types'": {
			types: []Type{cpu}, nodes: [][]Node{nodes(8, cpu, "pending")}, demand: tasks(15, oneCPU), adjust: func(in *Input) { in.MaxWorkers = 10 },
			want: "launch cpu 2", why: "the cluster is at its maximum of 10"},
		"upscaling_speed bounds what is pending": {
			types: []Type{cpu}, nodes: [][]Node{nodes(10, cpu, "busy"), nodes(4, cpu, "pending")}, demand: tasks(50, oneCPU),
			adjust: func(in *Input) { in.UpscalingSpeed = new(1.0) }, want: "launch cpu 6", why: "upscaling_speed allows 10"},
		"upscaling_speed does not hold a floor back": {
			types: []Type{cpu}, demand: floor(50, oneCPU), adjust: func(in *Input) { in.UpscalingSpeed = new(0.0) }, want: "launch cpu 50"},

		"of two busy workers and one idle, only the idle one goes": {
			types: []Type{kind("cpu", oneCPU, between(1, 1))}, nodes: [][]Node{nodes(2, cpu, "busy"), nodes(1, cpu, "idle")}, demand: quiet,
			want: "drain idle 1", why: "1 worker above the maximum of 1 may hold work"},
		"force takes busy workers too": {
			types: []Type{kind("cpu", oneCPU, between(1, 1), forced)},
			nodes: [][]Node{nodes(2, cpu, "busy"), nodes(1, cpu, "idle")}, demand: quiet, want: "terminate busy 1, terminate idle 1"},
		"when demand goes, pending nodes go at once and idle ones wait": {
			types: []Type{cpu}, nodes: [][]Node{nodes(2, cpu, "idle"), nodes(20, cpu, "pending")}, demand: quiet, want: "terminate pending 20"},
		"and the idle ones go after their timeout": {
			types: []Type{cpu}, nodes: [][]Node{nodes(2, cpu, "idle", func(n *Node) { n.Member.IdleFor = time.Minute })}, demand: quiet, want: "drain idle 2"},
		"a node whose process runs but has not joined may hold work": {
			types: []Type{kind("cpu", oneCPU, between(0, 0))}, nodes: [][]Node{nodes(1, cpu, "starting")}, demand: quiet},
		"nothing is removed while the head is unreachable": {
			types: []Type{cpu}, nodes: [][]Node{nodes(2, cpu, "starting", func(n *Node) { n.Since = noon.Add(-time.Hour) }), nodes(2, cpu, "pending")}},
		"Dask's target falls to 20 with 1 busy and 36 pending": {
			types: []Type{cpu}, nodes: [][]Node{nodes(1, cpu, "busy"), nodes(36, cpu, "pending")}, demand: floor(20, oneCPU), want: "terminate pending 17"},
		"Dask's demand dips, and its idle workers stay": {types: []Type{cpu}, nodes: [][]Node{nodes(10, cpu, "idle")}, demand: floor(2, oneCPU)},
		"a refused drain is not repeated at once, and is explained": {
			types: []Type{cpu}, demand: quiet, why: "1 node idle but kept, such as sleepy0: it holds results",
			nodes: [][]Node{nodes(1, cpu, "sleepy", func(n *Node) { n.Refusal, n.RetryDrain = "it holds results", noon.Add(time.Second) })}},
		"a node made by hand is supply, and is never removed": {
			types: []Type{kind("cpu", oneCPU, between(0, 0))}, demand: tasks(1, oneCPU), nodes: [][]Node{
				nodes(2, cpu, "sleepy", func(n *Node) { n.Manual = true }), nodes(1, cpu, "dead", func(n *Node) { n.Manual, n.State = true, provider.Exited })}},
		"the workers of a type that has left the file go when idle": {
			types: []Type{cpu}, nodes: [][]Node{nodes(1, gpu, "idle"), nodes(1, gpu, "busy")}, demand: quiet, want: "drain idle 1"},

		"the highest priority is tried first": {types: []Type{cpu, first}, demand: tasks(2, oneCPU), want: "launch first 2"},
		"a type that backs off gives way to the next": {
			types: []Type{cpu, first}, demand: tasks(2, oneCPU), want: "launch cpu 2", why: "backing off until 12:00:05 UTC: exceeded quota",
			adjust: func(in *Input) {
				in.Backoff["first"] = Backoff{}.After(Reason{Code: Quota, Message: "exceeded quota"}, noon, noon)
			}},
		"a type that stays unschedulable gives way, and its nodes are withdrawn": {
			types: []Type{cpu, first}, nodes: [][]Node{nodes(3, first, "stuck")}, demand: tasks(3, oneCPU), want: "launch cpu 3, terminate stuck 3"},
		"at the cluster's maximum it makes only as much room as the next type can use": {
			types: []Type{kind("cpu", oneCPU, between(0, 3)), first}, nodes: [][]Node{nodes(10, first, "stuck")}, demand: tasks(15, oneCPU),
			adjust: func(in *Input) { in.MaxWorkers = 10 }, want: "terminate stuck 3"},
		"with no other type they keep their place in the queue": {
			types: []Type{first}, nodes: [][]Node{nodes(3, first, "stuck")}, demand: tasks(3, oneCPU), why: "3 nodes unschedulable: 0/3 nodes are available"},
		"a node whose machine is coming is left alone": {
			types: []Type{cpu, first}, nodes: [][]Node{nodes(1, first, "stuck", func(n *Node) { n.MachineComing = true })}, demand: tasks(1, oneCPU), why: "machine on its way"},
		"and then has a limit of its own for its image": {
			types: []Type{cpu, first}, demand: tasks(1, oneCPU),
			nodes: [][]Node{nodes(1, first, "pending", func(n *Node) { n.Placed, n.Since = true, noon.Add(-9*time.Minute) })}},
		"a node that never joins is replaced": {
			types: []Type{cpu}, demand: tasks(1, oneCPU), want: "launch cpu 1, terminate starting 1",
			nodes: [][]Node{nodes(1, cpu, "starting", func(n *Node) { n.Since = noon.Add(-10 * time.Minute) })}},
		"so is one whose process has left": {
			types: []Type{cpu}, nodes: [][]Node{nodes(1, cpu, "idle", func(n *Node) { n.Member.Dead = true })}, demand: tasks(1, oneCPU), want: "launch cpu 1, terminate idle 1"},
		"a node that never finishes terminating takes no room": {
			types: []Type{kind("cpu", oneCPU, between(1, 1))}, nodes: [][]Node{nodes(1, cpu, "busy", func(n *Node) { n.State = provider.Terminating })},
			demand: quiet, want: "launch cpu 1"},

		"a new template replaces an idle worker, not a busy one": {
			types: []Type{kind("cpu", oneCPU, between(3, 3))}, nodes: [][]Node{nodes(2, cpu, "idle", old), nodes(1, cpu, "busy", old)}, demand: quiet, want: "drain idle 1"},
		"and waits for its successor before the next": {
			types: []Type{kind("cpu", oneCPU, between(3, 3))}, nodes: [][]Node{nodes(2, cpu, "idle", old), nodes(1, cpu, "pending")}, demand: quiet},
		"and stops while its successors fail": {
			types: []Type{cpu}, nodes: [][]Node{nodes(2, cpu, "idle", old)}, demand: quiet,
			adjust: func(in *Input) { in.Backoff["cpu"] = Backoff{Strikes: 1, Until: noon.Add(time.Minute)} }},

		"limits count slices": {types: []Type{slice}, demand: tasks(12, Resources{"TPU": 4}), want: "launch tpu 2", why: "4 × {TPU: 4}"},
		"a slice that has lost a host goes whole": {
			types: []Type{slice}, demand: quiet, want: "terminate busy 3, terminate dead 1",
			nodes: [][]Node{nodes(3, slice, "busy", inSlice), nodes(1, slice, "dead", inSlice, func(n *Node) { n.State, n.WasMember = provider.Exited, true })}},
		"but not with its work, if that host may have been drained by an earlier autoscaler": {
			types: []Type{slice}, demand: quiet, why: "1 worker draining but not yet free of work",
			nodes: [][]Node{nodes(3, slice, "busy", inSlice), nodes(1, slice, "dead", inSlice, func(n *Node) { n.State = provider.Exited })}},
		"force takes a worker that is stuck draining": {
			types: []Type{kind("cpu", oneCPU, between(0, 0), forced)}, nodes: [][]Node{nodes(1, cpu, "busy", func(n *Node) { n.Member.Closing = true })},
			demand: quiet, want: "terminate busy 1"},
		"an old force does not make room for nodes made by hand": {
			types: []Type{kind("cpu", oneCPU, between(2, 2), forced)}, demand: quiet,
			nodes: [][]Node{nodes(2, cpu, "busy"), nodes(2, cpu, "idle", func(n *Node) { n.Manual = true })}},
		"a minimum that the cluster has no room for says so": {
			types: []Type{cpu, kind("gpu", oneGPU, between(2, 2))}, nodes: [][]Node{nodes(10, cpu, "busy")}, demand: quiet,
			adjust: func(in *Input) { in.MaxWorkers = 10 }, why: "2 of its minimum of 2 have no room"},
		"a slice with one busy host is busy": {
			types: []Type{slice}, nodes: [][]Node{nodes(3, slice, "sleepy", inSlice), nodes(1, slice, "busy", inSlice)}, demand: quiet},
		"a slice whose last host refused its drain keeps that host's work": {
			types: []Type{slice}, demand: quiet,
			nodes: [][]Node{nodes(3, slice, "sleepy", inSlice, func(n *Node) { n.Step, n.Member.Dead = Drained, true }), nodes(1, slice, "busy", inSlice)}},
	} {
		t.Run(name, func(t *testing.T) {
			input := Input{Types: c.types, MaxWorkers: 1000, LaunchBudget: math.MaxInt, Nodes: slices.Concat(c.nodes...), Demand: c.demand, Backoff: map[string]Backoff{}, Now: noon}
			if c.adjust != nil {
				c.adjust(&input)
			}
			p := Make(input)
			if got := summary(p); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if why := fmt.Sprint(p.Reasons); !strings.Contains(why, c.why) {
				t.Errorf("the reasons %s lack %q", why, c.why)
			}
		})
	}
}

func TestDemandThatWaitsForABackoffIsWantedAndOnlyHopelessPastTheLimits(t *testing.T) {
	for cpus, want := range map[int]string{7: "launch small 2; wanted 2 and 5; quota", 100: "launch small 2; wanted 2 and 10; quota at-maximum"} {
		p := Make(Input{
			Types: []Type{kind("small", oneCPU, between(0, 2), priority(1)), kind("cpu", oneCPU, between(0, 10))}, MaxWorkers: 99, LaunchBudget: math.MaxInt,
			Now: noon, Demand: floor(cpus, oneCPU), Backoff: map[string]Backoff{"cpu": Backoff{}.After(Reason{Code: Quota}, noon, noon)},
		})
		got := fmt.Sprintf("%s; wanted %d and %d;", summary(p), p.Tallies["small"].Wanted, p.Tallies["cpu"].Wanted)
		for _, reason := range p.Reasons {
			if reason.Source != "" {
				got += " " + string(reason.Code)
			}
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAPlanAsksToBeWokenForTheNextTimeout(t *testing.T) {
	p := Make(Input{Types: []Type{cpu}, MaxWorkers: 9, Demand: quiet, Now: noon, Nodes: nodes(1, cpu, "idle", func(n *Node) { n.Member.IdleFor = 20 * time.Second })})
	if want := noon.Add(40 * time.Second); !p.Wake.Equal(want) {
		t.Errorf("got %v, want %v", p.Wake, want)
	}
}

func TestBackoffDoublesOnRepeatsButNotForNodesThatFellTogether(t *testing.T) {
	for code, want := range map[Code]string{
		Code(provider.Preempted): "[0s 5s 10s 20s 40s 1m20s 2m40s 5m0s]",
		Code(provider.ImagePull): "[5s 10s 20s 40s 1m20s 2m40s 5m0s 5m0s]",
		Quota:                    "[5s 10s 20s 30s 30s 30s 30s 30s]",
	} {
		var b Backoff
		var waits []time.Duration
		for now := noon; len(waits) < 8; now = b.Until.Add(time.Second) {
			began := now.Add(-time.Millisecond)
			b = b.After(Reason{Code: code}, began, now).After(Reason{Code: code}, began, now)
			waits = append(waits, b.Until.Sub(now))
		}
		if got := fmt.Sprint(waits); got != want {
			t.Errorf("%s: got %s, want %s", code, got, want)
		}
		if much := b.Until.Add(time.Hour); b.After(Reason{Code: code}, much, much).Strikes != 1 {
			t.Errorf("%s: an hour later it is still a repeat", code)
		}
	}
}
