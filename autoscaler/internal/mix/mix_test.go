package mix

import (
	"math"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/podscale/podscale/test/seeded"
)

func TestMain(m *testing.M) {
	seeded.Rapid()
	os.Exit(m.Run())
}

func anyProblem(t *rapid.T) Problem {
	upTo := func(most int) int { return rapid.IntRange(0, most).Draw(t, "n") }
	p := Problem{Room: upTo(30), Budget: float64(upTo(60))}
	for range 1 + upTo(3) {
		p.Shapes = append(p.Shapes, Shape{{0, float64(1+upTo(7)) / 2}, {1, float64(1 + upTo(7))}})
		p.Counts = append(p.Counts, upTo(12))
	}
	for range 1 + upTo(3) {
		price := float64(1 + upTo(9))
		kind := Kind{Cost: price, Price: price, Max: upTo(8), Owned: upTo(5) == 5}
		kind.Hosts = slices.Repeat([][]float64{{float64(upTo(16)), float64(upTo(32))}}, 1+upTo(4)/4)
		for range p.Shapes {
			kind.Uses = append(kind.Uses, Reason-Use(upTo(7)/3))
		}
		p.Kinds = append(p.Kinds, kind)
	}
	return p
}

func checkFits(t *rapid.T, p Problem, load Load) {
	kind := p.Kinds[load.Kind]
	for host, resources := range kind.Hosts {
		free := slices.Clone(resources)
		for _, item := range load.Items {
			if kind.Uses[item.Shape] == Never {
				t.Fatalf("%+v holds a shape that its kind must not", load)
			}
			for _, need := range p.Shapes[item.Shape] {
				if item.Host == host {
					free[need.Index] -= need.Amount * float64(item.Count)
				}
			}
		}
		if slices.Min(free) < 0 {
			t.Fatalf("%+v overfills host %d", load, host)
		}
	}
}

func TestASolutionFitsItsWorkersAndKeepsEveryLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := anyProblem(t)
		left, workers := slices.Clone(p.Counts), make([]int, len(p.Kinds))
		room, budget := p.Room, p.Budget
		for _, load := range p.Solve() {
			checkFits(t, p, load)
			load.Subtract(left)
			workers[load.Kind] += load.Workers
			kind := p.Kinds[load.Kind]
			if !kind.Owned {
				room -= load.Workers
				budget -= kind.Price * float64(load.Workers)
			}
			if workers[load.Kind] > kind.Max || room < 0 || budget < 0 || slices.Min(left) < 0 {
				t.Fatalf("after %+v: workers %v, room %d, budget %v, bundles %v", load, workers, room, budget, left)
			}
		}
	})
}

func TestWithNoLimitsEveryBundleThatHasAKindIsPlaced(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := anyProblem(t)
		p.Room, p.Budget = 1000, math.Inf(1)
		for i := range p.Kinds {
			p.Kinds[i].Max = 1000
		}
		left := slices.Clone(p.Counts)
		for _, load := range p.Solve() {
			load.Subtract(left)
		}
		for shape, n := range left {
			holds := func(k Kind) bool { return k.Uses[shape] == Reason && p.Shapes[shape].Fits(k.Hosts[0], 1) > 0 }
			if n > 0 && slices.ContainsFunc(p.Kinds, holds) {
				t.Fatalf("%d of shape %d are left", n, shape)
			}
		}
	})
}
