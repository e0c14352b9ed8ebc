package mix

import (
	"math"
	"math/rand/v2"
	"slices"
)

const (
	// valueRounds is the most times that the values are corrected.
	valueRounds = 10
	// A few workers are packed anew until that has failed failuresPerLoad times in a row for each load, or
	// mostFailures times.
	failuresPerLoad = 20
	mostFailures    = 100
	// mostWork bounds the search to a few milliseconds. It counts the shapes and the kinds that are looked at.
	mostWork = 200_000
	// ownedShare is the part of its cost that an owned worker counts for, so that as few of them as possible are used.
	ownedShare = 1e-3
)

// solver holds the working state of one call to [Problem.Solve].
type solver struct {
	*Problem
	// costs is what a worker of each kind counts for in the current search.
	costs []float64
	// firstValues has each shape's [Problem.Value].
	firstValues []float64
	work        int

	// These are reused, to save allocations.
	free, total []float64
	candidates  []int
	rest        []Item
}

// solution is some loads, with their cost and the value of the bundles that they leave out.
type solution struct {
	loads         []Load
	cost, leftOut float64
}

func (s solution) isBetter(other solution) bool {
	return isLess(s.leftOut, other.leftOut) || !isLess(other.leftOut, s.leftOut) && isLess(s.cost, other.cost)
}

// Solve returns workers that hold as many of the bundles as the limits allow, at the least cost that it finds.
func (p *Problem) Solve() []Load {
	if len(p.Kinds) == 0 || len(p.Shapes) == 0 {
		return nil
	}
	s := &solver{Problem: p, total: make([]float64, len(p.Kinds[0].Hosts[0]))}
	for shape := range p.Shapes {
		s.firstValues = append(s.firstValues, p.Value(shape))
	}
	best := s.correctValues(0)
	// The cheapest workers are often small ones. If there is no room for enough of those, larger ones must be favoured.
	for _, surcharge := range []float64{1.0 / 16, 1.0 / 4, 1, 64} {
		if best.leftOut == 0 || s.allowanceAfter(best.loads).room > 0 || s.work > mostWork && surcharge <= 1 {
			continue
		}
		if other := s.correctValues(surcharge); other.isBetter(best) {
			best = other
		}
	}
	s.setCosts(0)
	return s.repack(best.loads)
}

// setCosts adds a multiple of the highest cost to that of each new worker.
func (s *solver) setCosts(surcharge float64) {
	highest := 0.0
	for _, kind := range s.Kinds {
		highest = max(highest, kind.Cost)
	}
	s.costs = s.costs[:0]
	for _, kind := range s.Kinds {
		cost := kind.Cost + surcharge*highest
		if kind.Owned {
			cost = kind.Cost * ownedShare
		}
		s.costs = append(s.costs, cost)
	}
}

func (s *solver) allowanceAfter(loads []Load) allowance {
	a := allowance{room: s.Room, budget: s.Budget}
	for _, kind := range s.Kinds {
		a.ofKind = append(a.ofKind, kind.Max)
	}
	for _, load := range loads {
		s.spend(&a, load.Kind, load.Workers)
	}
	return a
}

// judge returns the solution that some loads are for some counts.
func (s *solver) judge(loads []Load, counts []int) solution {
	result := solution{loads: loads}
	counts = slices.Clone(counts)
	for _, load := range loads {
		load.Subtract(counts)
		cost := s.Kinds[load.Kind].Cost * float64(load.Workers)
		if s.Kinds[load.Kind].Owned {
			cost *= ownedShare
		}
		result.cost += cost
	}
	for shape, count := range counts {
		result.leftOut += s.firstValues[shape] * float64(count)
	}
	return result
}

// correctValues returns the best of several greedy solutions. Each has the values that the one before it has paid.
func (s *solver) correctValues(surcharge float64) (best solution) {
	s.setCosts(surcharge)
	values := s.firstValues
	for round := 0; round == 0 || round < valueRounds && s.work < mostWork/2; round++ {
		found := s.judge(s.greedy(s.Counts, values, s.allowanceAfter(nil)), s.Counts)
		if round == 0 || found.isBetter(best) {
			best = found
		}
		paid := s.paid(found.loads, values)
		if len(s.Shapes) == 1 || slices.EqualFunc(paid, values, isAboutEqual) {
			break
		}
		values = paid
	}
	return best
}

// paid returns what a bundle of each shape pays, if each worker's cost is split by the values of what it holds.
func (s *solver) paid(loads []Load, values []float64) []float64 {
	paid, placed := make([]float64, len(values)), make([]int, len(values))
	for _, load := range loads {
		held := 0.0
		for _, item := range load.Items {
			held += values[item.Shape] * float64(item.Count)
		}
		for _, item := range load.Items {
			bundles := item.Count * load.Workers
			paid[item.Shape] += s.Kinds[load.Kind].Cost * values[item.Shape] * float64(bundles) / held
			placed[item.Shape] += bundles
		}
	}
	for shape, bundles := range placed {
		if bundles == 0 {
			paid[shape] = values[shape]
		} else {
			paid[shape] /= float64(bundles)
		}
	}
	return paid
}

// repack takes a few workers at a time, and packs their bundles anew, with values and costs that are a little off so
// that the greedy rule chooses differently. It keeps what really costs no more.
func (s *solver) repack(loads []Load) []Load {
	if len(s.Shapes) == 1 && len(s.Kinds) == 1 {
		return loads
	}
	random := rand.New(rand.NewPCG(1, 2))
	costs := slices.Clone(s.costs)
	counts, values := make([]int, len(s.Shapes)), make([]float64, len(s.Shapes))
	for failures := 0; failures < min(failuresPerLoad*len(loads), mostFailures) && s.work < mostWork; failures++ {
		kept, taken := takeSome(loads, 2+random.IntN(4), random)
		clear(counts)
		for _, load := range taken {
			Load{Workers: -1, Items: load.Items}.Subtract(counts)
		}
		for shape, count := range counts {
			if count > 0 {
				values[shape] = s.firstValues[shape] * math.Exp(random.NormFloat64()/3)
			}
		}
		for kind, cost := range costs {
			s.costs[kind] = cost * (0.8 + 0.4*random.Float64())
		}
		s.work += len(loads)
		found := s.judge(s.greedy(counts, values, s.allowanceAfter(kept)), counts)
		before := s.judge(taken, counts)
		if !before.isBetter(found) {
			loads = slices.Concat(kept, found.loads)
		}
		if found.isBetter(before) {
			failures = 0
		}
	}
	return loads
}

// takeSome takes a number of single workers out of some loads.
func takeSome(loads []Load, workers int, random *rand.Rand) (kept, taken []Load) {
	kept = slices.Clone(loads)
	for len(taken) < workers && len(kept) > 0 {
		i := random.IntN(len(kept))
		taken = append(taken, Load{Kind: kept[i].Kind, Workers: 1, Items: kept[i].Items})
		kept[i].Workers--
		if kept[i].Workers == 0 {
			kept = slices.Delete(kept, i, i+1)
		}
	}
	return kept, taken
}
