package plan

import (
	"fmt"
	"math"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/podscale/podscale/autoscaler/internal/mix"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/seeded"
)

func TestMain(m *testing.M) {
	seeded.Rapid()
	os.Exit(m.Run())
}

func upTo(t *rapid.T, most int) int { return rapid.IntRange(0, most).Draw(t, "n") }

func anyResources(t *rapid.T, scale int) Resources {
	return Resources{
		"CPU":    float64(1+upTo(t, 2*scale)) / 2,
		"memory": float64(upTo(t, 2*scale)),
		"GPU":    float64(upTo(t, 3) / 3 * (1 + upTo(t, scale/2))),
	}
}

func anyRequests(t *rapid.T, apart string) []Request {
	var requests []Request
	for range 1 + upTo(t, 2) {
		requests = append(requests, Request{Resources: anyResources(t, 2), Count: 1 + upTo(t, 7), Apart: apart})
	}
	return requests
}

// anyWorkers draws the nodes of a few workers of the type with the given index.
func anyWorkers(t *rapid.T, nodeType Type, typeIndex int, frameworkKnown bool) []Node {
	conditions := rapid.SampledFrom([]string{"busy", "idle", "expired", "pending", "stuck", "starting"})
	var all []Node
	for w := range upTo(t, 5) {
		outdated := upTo(t, 5) == 0
		for h := range nodeType.Hosts {
			condition := conditions.Draw(t, "condition")
			node := nodes(1, nodeType, condition)[0]
			node.ID = fmt.Sprint(condition, typeIndex, w, h)
			node.Slice = fmt.Sprint(typeIndex, w)
			if outdated {
				old(&node)
			}
			if !frameworkKnown {
				node.Member = nil
			}
			all = append(all, node)
		}
	}
	return all
}

func anyInput(t *rapid.T) Input {
	in := Input{
		MaxWorkers:   upTo(t, 25),
		LaunchBudget: math.MaxInt,
		Demand:       Demand{Known: upTo(t, 9) > 0},
		Backoff:      map[string]Backoff{},
		Now:          noon,
		Solutions:    &mix.Cache{},
	}
	hasPrices := upTo(t, 1) == 1
	if hasPrices && upTo(t, 1) == 1 {
		in.MaxPrice = new(float64(1 + upTo(t, 40)))
	}
	for i := range 1 + upTo(t, 3) {
		most := upTo(t, 10)
		nodeType := newType(fmt.Sprint("type", i), anyResources(t, 6),
			between(min(most, upTo(t, 2)), most), priority(upTo(t, 1)), hosts(1+upTo(t, 4)/4))
		if hasPrices {
			nodeType.Price = new(float64(upTo(t, 20)) / 4)
		}
		nodeType.Spare = min(most, upTo(t, 7)/6*(1+upTo(t, 1)))
		in.Types = append(in.Types, nodeType)
		if upTo(t, 6) == 0 {
			in.Backoff[nodeType.Name] = Backoff{}.After(Reason{Code: Quota}, noon, noon)
		}
		in.Nodes = append(in.Nodes, anyWorkers(t, nodeType, i, in.Demand.Known)...)
	}
	if upTo(t, 1) == 1 {
		in.Demand.Waiting = anyRequests(t, "")
	}
	for i := range upTo(t, 2) {
		apart := ""
		if upTo(t, 1) == 1 {
			apart = fmt.Sprint("group", i)
		}
		gang := Gang{Alternatives: [][]Request{anyRequests(t, apart)[:1]}, Count: 1}
		in.Demand.Gangs = append(in.Demand.Gangs, gang)
	}
	for range upTo(t, 2) {
		in.Demand.Floors = append(in.Demand.Floors, Floor{Source: "request", Requests: anyRequests(t, "")})
	}
	return in
}

// launched returns the input with a plan's launches as pending nodes.
func launched(in Input, p Plan) Input {
	in.Nodes = slices.Clone(in.Nodes)
	for _, nodeType := range in.Types {
		for range p.Launches[nodeType.Name] {
			slice := fmt.Sprint("new", len(in.Nodes), in.Now.UnixNano())
			added := nodes(nodeType.Hosts, nodeType, "pending", func(n *Node) {
				n.ID = slice + n.ID
				n.Slice = slice
			})
			in.Nodes = append(in.Nodes, added...)
		}
	}
	return in
}

// workersOf counts the workers of a type, or of all types if nodeType is empty.
func workersOf(in Input, nodeType string) int {
	seen := map[string]bool{}
	for _, node := range in.Nodes {
		if nodeType == "" || node.Type == nodeType {
			seen[node.Slice] = true
		}
	}
	return len(seen)
}

func priceOf(in Input) (sum float64) {
	for _, nodeType := range in.Types {
		sum += nodeType.WorkerPrice() * float64(workersOf(in, nodeType.Name))
	}
	return sum
}

func TestNoLaunchPassesAMaximumEvenBeforeAnyRemovalHasHappened(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := anyInput(t)
		p := Make(in)
		after := launched(in, p)
		for _, nodeType := range in.Types {
			if n := workersOf(after, nodeType.Name); p.Launches[nodeType.Name] > 0 && n > nodeType.Max {
				t.Fatalf("%s gets %d workers, above %d", nodeType.Name, n, nodeType.Max)
			}
		}
		if n := workersOf(after, ""); len(p.Launches) > 0 && n > in.MaxWorkers {
			t.Fatalf("the cluster gets %d workers, above %d", n, in.MaxWorkers)
		}
		if price := priceOf(after); in.MaxPrice != nil && price > priceOf(in) && price > *in.MaxPrice {
			t.Fatalf("the cluster gets a price of %v, above %v", price, *in.MaxPrice)
		}
	})
}

func TestNoRemovedNodeCouldHoldWork(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := anyInput(t)
		p := Make(in)
		goes := func(removals []Removal, n Node) bool {
			return slices.ContainsFunc(removals, func(r Removal) bool { return slices.Contains(r.IDs, n.ID) })
		}
		for _, node := range in.Nodes {
			if goes(p.Terminations, node) && node.State == provider.Running {
				t.Fatalf("%s is terminated with no drain", node.ID)
			}
			removed := goes(p.Drains, node) || goes(p.Terminations, node)
			for _, other := range in.Nodes {
				if removed && other.Slice == node.Slice && other.Member != nil && other.Member.Busy {
					t.Fatalf("%s goes, though %s is busy", node.ID, other.ID)
				}
			}
		}
	})
}

// The plan's removals are not applied here, because they free room that the next plan may rightly use.
func TestNothingMoreIsLaunchedOnceThePlanIsApplied(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := anyInput(t)
		p := Make(in)
		if again := Make(launched(in, p)); len(again.Launches) > 0 {
			t.Fatalf("after %q it wants %q", summary(p), summary(again))
		}
	})
}

// settled applies plans until one does nothing, and returns the input then. after changes the input after each.
func settled(t *rapid.T, in Input, after func(Input) Input) Input {
	var steps []string
	for p := Make(in); summary(p) != ""; p = Make(in) {
		steps = append(steps, summary(p))
		if len(steps) > 30 {
			t.Fatalf("it never rests: it goes on with %q, for %s", steps[len(steps)-2:], describe(in))
		}
		in = launched(in, p)
		in.Now = in.Now.Add(1)
		for _, removal := range slices.Concat(p.Drains, p.Terminations) {
			if i := slices.IndexFunc(in.Nodes, func(n Node) bool { return n.ID == removal.IDs[0] }); i >= 0 {
				slice := in.Nodes[i].Slice
				in.Nodes = slices.DeleteFunc(in.Nodes, func(n Node) bool { return n.Slice == slice })
			}
		}
		in = after(in)
	}
	return in
}

func TestRepeatedPlansConverge(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { settled(t, anyInput(t), func(in Input) Input { return in }) })
}

// joined returns the input with every node as a member that has been idle for some time.
func joined(in Input, idleFor time.Duration) Input {
	in.Nodes = slices.Clone(in.Nodes)
	for i := range in.Nodes {
		node := &in.Nodes[i]
		resources := in.Types[slices.IndexFunc(in.Types, func(t Type) bool { return t.Name == node.Type })].Resources
		node.State = provider.Running
		node.Placed = true
		node.Member = &Member{Total: resources, Available: resources, IdleFor: idleFor}
	}
	return in
}

func TestANewClustersPlanStandsWhileItsWorkersStartAndJoinAndLaterGetsOnlyCheaper(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := anyInput(t)
		in.Nodes = nil
		in.Demand.Known = true
		p := Make(in)
		pending := launched(in, p)
		for stage, next := range []Input{pending, joined(pending, 0)} {
			if again := summary(Make(next)); again != "" {
				t.Fatalf("after %q it wants %q at stage %d, for %s", summary(p), again, stage, describe(in))
			}
		}
		expire := func(in Input) Input { return joined(in, time.Hour) }
		last := settled(t, expire(pending), expire)
		if !last.Now.Equal(noon) && priceOf(last) >= priceOf(pending) {
			t.Fatalf("after %q, replacements take the price from %v to %v", summary(p), priceOf(pending), priceOf(last))
		}
	})
}

// Package mix checks each worker's load. This checks the totals of what is really launched.
func TestAPlanCoversItsDemandOrSaysWhyNot(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := anyInput(t)
		in.Nodes = nil
		p := Make(in)
		covers := func(source string, requests []Request) {
			if slices.ContainsFunc(p.Reasons, func(r Reason) bool { return r.Source == source }) {
				return
			}
			for _, name := range []string{"CPU", "memory", "GPU"} {
				var lack float64
				for _, request := range requests {
					lack += request.Resources[name] * float64(request.Count)
				}
				for _, nodeType := range in.Types {
					lack -= nodeType.Resources[name] * float64(p.Launches[nodeType.Name]*nodeType.Hosts)
				}
				if lack > 0 {
					t.Fatalf("%q lacks %v %s for %s, and gives no reason", summary(p), lack, name, source)
				}
			}
		}
		covers(SourceWaiting, in.Demand.Waiting)
		for _, floor := range in.Demand.Floors {
			covers(floor.Source, floor.Requests)
		}
		for _, gang := range in.Demand.Gangs {
			covers(SourceGangs, gang.Alternatives[0])
		}
	})
}

// BenchmarkLargePlan plans for 10,000 nodes of 50 priced types, with 100,000 requests in 100 shapes.
func BenchmarkLargePlan(b *testing.B) {
	in := Input{MaxWorkers: provider.MaxNodes, LaunchBudget: math.MaxInt, Demand: noDemand, Now: noon}
	for i := range 50 {
		resources := Resources{
			"CPU":    float64(8 + 2*i),
			"memory": float64((16 + 4*i) << 30),
			"GPU":    float64(i % 5 / 4 * 4),
		}
		nodeType := newType(fmt.Sprint("type", i), resources, between(0, 1000), costs(float64(8+2*i+i%7)/20))
		in.Types = append(in.Types, nodeType)
		for condition, n := range map[string]int{"busy": 180, "idle": 10, "pending": 10} {
			in.Nodes = append(in.Nodes, nodes(n, nodeType, condition, func(n *Node) { n.ID += nodeType.Name })...)
		}
	}
	for i := range 100 {
		resources := Resources{"CPU": float64(1 + i%8), "memory": float64((1 + i) << 26), "GPU": float64(i % 10 / 9)}
		in.Demand.Waiting = append(in.Demand.Waiting, Request{Count: 1000, Resources: resources})
	}
	for b.Loop() {
		if len(Make(in).Launches) == 0 {
			b.Fatal("nothing was launched")
		}
	}
}
