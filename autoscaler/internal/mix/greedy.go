package mix

import (
	"math"
	"slices"
)

// allowance is what remains of a problem's limits.
type allowance struct {
	// ofKind has the number of workers that each kind has left.
	ofKind []int
	room   int
	budget float64
}

// allows returns how many more workers of a kind there may be.
func (s *solver) allows(a *allowance, index int) int {
	n, kind := a.ofKind[index], &s.Kinds[index]
	if kind.Owned {
		return n
	}
	if kind.Price > 0 {
		n = int(min(float64(n), a.budget/kind.Price+tolerance))
	}
	return min(n, a.room)
}

// spend takes some workers off an allowance. A negative number gives them back.
func (s *solver) spend(a *allowance, index, workers int) {
	a.ofKind[index] -= workers
	if kind := &s.Kinds[index]; !kind.Owned {
		a.room -= workers
		a.budget -= kind.Price * float64(workers)
	}
}

// offer is a way to fill one worker. It has no items if there is none.
type offer struct {
	kind  int
	items []Item
	// yield is the value that it holds for its cost.
	yield float64
}

// greedy adds the worker with the best yield, again and again, until no bundle or no allowance is left.
func (s *solver) greedy(counts []int, values []float64, a allowance) []Load {
	counts = slices.Clone(counts)
	a.ofKind = slices.Clone(a.ofKind)
	offers := make([]offer, len(s.Kinds))
	for kind := range offers {
		offers[kind] = s.makeOffer(kind, counts, values, &a)
	}
	var loads, shortcut []Load
	cost, shortcutCost := 0.0, math.Inf(1)
	for {
		// Towards the end, one larger worker for all the rest can beat several with a better yield.
		if last, ok := s.oneForAll(counts, &a); ok && isLess(cost+s.costs[last.Kind], shortcutCost) {
			shortcut, shortcutCost = append(slices.Clip(loads), last), cost+s.costs[last.Kind]
		}
		best := s.bestOffer(offers, counts, values, &a)
		if best == nil {
			break
		}
		// The last of several equal workers is a step of its own, so that the shortcut can replace it.
		workers := max(1, repeats(best.items, counts, s.allows(&a, best.kind))-1)
		load := Load{Kind: best.kind, Workers: workers, Items: best.items}
		load.Subtract(counts)
		s.spend(&a, load.Kind, workers)
		loads = append(loads, load)
		cost += s.costs[load.Kind] * float64(workers)
	}
	if shortcut != nil && (isLess(shortcutCost, cost) || slices.Max(counts) > 0) {
		return shortcut
	}
	return loads
}

// bestOffer returns the offer with the best yield, or nil. Yields mostly fall as bundles run out, so it renews an offer
// that can no longer be taken only once that is the best.
func (s *solver) bestOffer(offers []offer, counts []int, values []float64, a *allowance) *offer {
	for {
		best := -1
		for i, o := range offers {
			if len(o.items) > 0 && (best < 0 || isLess(offers[best].yield, o.yield)) {
				best = i
			}
		}
		if best < 0 {
			return nil
		}
		if o := &offers[best]; repeats(o.items, counts, min(1, s.allows(a, o.kind))) > 0 {
			return o
		}
		offers[best] = s.makeOffer(best, counts, values, a)
	}
}

// makeOffer fills a worker of a kind, and then moves its load to the cheapest kind that holds it.
func (s *solver) makeOffer(kind int, counts []int, values []float64, a *allowance) offer {
	if s.allows(a, kind) <= 0 {
		return offer{}
	}
	items := s.fill(kind, counts, values)
	if len(s.Kinds[kind].Hosts) == 1 && len(items) > 0 {
		kind, _ = s.cheapestFor(items, a, kind)
	}
	value := 0.0
	for _, item := range items {
		value += values[item.Shape] * float64(item.Count)
	}
	return offer{kind: kind, items: items, yield: value / s.costs[kind]}
}

// fill returns what an empty worker of a kind is to hold.
func (s *solver) fill(index int, counts []int, values []float64) (items []Item) {
	kind := &s.Kinds[index]
	for host, resources := range kind.Hosts {
		s.free = append(s.free[:0], resources...)
		items = s.fillHost(items, host, kind, Reason, counts, values)
		if len(items) > 0 {
			items = s.fillHost(items, host, kind, Filler, counts, values)
		}
	}
	Load{Workers: -1, Items: items}.Subtract(counts)
	return items
}

// fillHost fills s.free with bundles of one use, and takes them off counts. It takes the shape with the most value for
// the shares of the free room that it needs. Those shares change as the host fills, so it takes only some at a time.
func (s *solver) fillHost(items []Item, host int, kind *Kind, use Use, counts []int, values []float64) []Item {
	candidates := s.candidates[:0]
	for shape, count := range counts {
		if count > 0 && kind.Uses[shape] == use {
			candidates = append(candidates, shape)
		}
	}
	s.candidates = candidates
	if filled, done := s.fillExactly(items, host, candidates, counts, values); done {
		return filled
	}
	for {
		s.work += len(candidates) + 1
		best, bestDensity, fitting := -1, -1.0, candidates[:0]
		for _, shape := range candidates {
			share := shareOf(s.Shapes[shape], s.free)
			if share < 0 || counts[shape] == 0 {
				continue
			}
			fitting = append(fitting, shape)
			if density := values[shape] / (share + tolerance); density > bestDensity {
				best, bestDensity = shape, density
			}
		}
		if best < 0 {
			return items
		}
		candidates = fitting
		n := max(1, s.Shapes[best].Fits(s.free, math.MaxInt32))
		if len(candidates) > 1 {
			n = (n + 2) / 3
		}
		n = min(n, counts[best])
		s.Shapes[best].Take(s.free, n)
		counts[best] -= n
		items = addItem(items, Item{host, best, n})
	}
}

// shareOf adds up the shares of some free resources that a bundle needs. It is negative if the bundle does not fit.
func shareOf(shape Shape, free []float64) (sum float64) {
	for _, need := range shape {
		if free[need.Index] < need.Amount*(1-tolerance) {
			return -1
		}
		sum += need.Amount / free[need.Index]
	}
	return sum
}

func addItem(items []Item, item Item) []Item {
	for i := len(items) - 1; i >= 0 && items[i].Host == item.Host; i-- {
		if items[i].Shape == item.Shape {
			items[i].Count += item.Count
			return items
		}
	}
	return append(items, item)
}

// oneForAll returns the cheapest worker of one host that holds all bundles, if there is one.
func (s *solver) oneForAll(counts []int, a *allowance) (Load, bool) {
	s.rest = s.rest[:0]
	for shape, count := range counts {
		if count > 0 {
			s.rest = append(s.rest, Item{Shape: shape, Count: count})
		}
	}
	kind, found := s.cheapestFor(s.rest, a, -1)
	if !found {
		return Load{}, false
	}
	return Load{Kind: kind, Workers: 1, Items: slices.Clone(s.rest)}, true
}

// cheapestFor returns the cheapest kind of one host that holds some items. best is one that is known to, or -1.
func (s *solver) cheapestFor(items []Item, a *allowance, best int) (_ int, found bool) {
	clear(s.total)
	for _, item := range items {
		s.Shapes[item.Shape].Take(s.total, -item.Count)
	}
	s.work += len(s.Kinds)
	for index := range s.Kinds {
		isCheaper := best < 0 || isLess(s.costs[index], s.costs[best])
		if isCheaper && holds(&s.Kinds[index], s.total, items) && s.allows(a, index) > 0 {
			best = index
		}
	}
	return best, best >= 0
}

// holds reports whether a kind has one host, and may be added for items that need a total of resources.
func holds(kind *Kind, total []float64, items []Item) (hasReason bool) {
	if len(kind.Hosts) > 1 {
		return false
	}
	for i, amount := range total {
		if kind.Hosts[0][i] < amount*(1-tolerance/1000) {
			return false
		}
	}
	for _, item := range items {
		if kind.Uses[item.Shape] == Never {
			return false
		}
		hasReason = hasReason || kind.Uses[item.Shape] == Reason
	}
	return hasReason
}
