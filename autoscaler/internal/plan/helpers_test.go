package plan

import (
	"encoding/json"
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

func newType(name string, resources Resources, changes ...func(*Type)) Type {
	t := Type{
		Name:            name,
		Resources:       resources,
		Revision:        "now",
		Max:             100,
		Hosts:           1,
		IdleTimeout:     time.Minute,
		ScheduleTimeout: time.Minute,
		StartTimeout:    10 * time.Minute,
	}
	for _, change := range changes {
		change(&t)
	}
	return t
}

func between(least, most int) func(*Type) { return func(t *Type) { t.Min, t.Max = least, most } }
func priority(n int) func(*Type)          { return func(t *Type) { t.Priority = n } }
func hosts(n int) func(*Type)             { return func(t *Type) { t.Hosts = n } }
func costs(price float64) func(*Type)     { return func(t *Type) { t.Price = &price } }
func spares(n int) func(*Type)            { return func(t *Type) { t.Spare = n } }

var (
	oneCPU = Resources{"CPU": 1}
	oneGPU = Resources{"CPU": 1, "GPU": 1}
	cpu    = newType("cpu", oneCPU)
	gpu    = newType("gpu", Resources{"CPU": 8, "GPU": 1})
)

// nodes returns n nodes of a type, whose ids start with their condition. A node is "busy", "idle", "expired" (idle
// past its timeout), "pending" or "stuck" (unschedulable past its timeout). Any other condition gives a node that
// runs but has not joined.
func nodes(n int, t Type, condition string, changes ...func(*Node)) []Node {
	var all []Node
	for i := range n {
		node := Node{
			ID:       fmt.Sprint(condition, i),
			Type:     t.Name,
			Revision: "now",
			State:    provider.Running,
			Placed:   true,
			Since:    noon,
		}
		switch condition {
		case "busy":
			node.Member = &Member{Total: t.Resources, Labels: t.Labels, Busy: true}
		case "idle":
			node.Member = &Member{Total: t.Resources, Available: t.Resources, Labels: t.Labels}
		case "expired":
			node.Member = &Member{Total: t.Resources, Available: t.Resources, Labels: t.Labels, IdleFor: time.Hour}
		case "pending":
			node.State = provider.Pending
			node.Placed = false
		case "stuck":
			node.State = provider.Pending
			node.Placed = false
			node.Since = noon.Add(-2 * time.Minute)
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
	requests := []Request{{Resources: resources, Count: n}}
	return Demand{Known: true, Floors: []Floor{{Source: "request", Requests: requests}}}
}

func group(requests ...Request) Demand {
	return Demand{Known: true, Gangs: []Gang{{Alternatives: [][]Request{requests}, Count: 1}}}
}

var noDemand = Demand{Known: true}

// summary describes a plan's actions, such as "drain idle 1, launch cpu 2". Launches are counted by type, and
// removals by the nodes' condition.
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

// planCase is one input to the planner, with the plan that it must give.
type planCase struct {
	types  []Type
	nodes  [][]Node
	demand Demand
	adjust func(*Input)
	// want is the summary of the plan's actions, and why is a text that its reasons must contain.
	want, why string
}

func checkPlans(t *testing.T, cases map[string]planCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			input := Input{
				Types:        c.types,
				MaxWorkers:   1000,
				LaunchBudget: math.MaxInt,
				Nodes:        slices.Concat(c.nodes...),
				Demand:       c.demand,
				Backoff:      map[string]Backoff{},
				Now:          noon,
			}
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

func describe(in Input) string {
	workers := map[string]int{}
	for _, t := range in.Types {
		workers[t.Name] = workersOf(in, t.Name)
	}
	in.Nodes = nil
	text, _ := json.Marshal(in)
	return fmt.Sprint(workers, string(text))
}
