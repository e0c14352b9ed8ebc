package plan

import (
	"slices"

	"github.com/podscale/podscale/autoscaler/internal/mix"
)

// largestRefill is the most shapes times pools for which the workers that exist are filled by a search.
const largestRefill = 1000

// choice is one way to place a stock's bundles.
type choice struct {
	loads []mix.Load
	// used counts the workers of each pool that hold something.
	used []int
	// score is compared in order: the value of the bundles that are left out, and the cost of the new, of the pending
	// and of the idle workers that it needs.
	score [4]float64
}

func (c choice) isBetter(other choice) bool {
	for i, own := range c.score {
		if theirs := other.score[i]; own < theirs*(1-1e-9) || theirs < own*(1-1e-9) {
			return own < theirs
		}
	}
	return false
}

// settle returns the loads that the next plan will choose too, once the new workers among them are pending.
func (s *stock) settle(solutions *mix.Cache) []mix.Load {
	if !slices.ContainsFunc(s.problem.Counts, func(n int) bool { return n > 0 }) {
		return nil
	}
	pending := make([]int, len(s.pools))
	for round := 0; ; round++ {
		chosen := newChooser(s, pending, solutions).choose()
		next := make([]int, len(s.pools))
		for i, used := range chosen.used {
			next[i] = max(used-len(s.unused[i]), 0)
			if round >= roundsThatMayShrink {
				next[i] = max(next[i], pending[i])
			}
		}
		if slices.Equal(next, pending) {
			return chosen.loads
		}
		pending = next
	}
}

// chooser compares ways to place a stock's bundles, as if some new workers were pending already.
type chooser struct {
	*stock
	solutions *mix.Cache
	pending   []int
	// owned counts each pool's unused and pending workers.
	owned []int
	// limits is the stock's problem, with the room that the pending workers leave.
	limits mix.Problem
}

func newChooser(s *stock, pending []int, solutions *mix.Cache) *chooser {
	c := &chooser{stock: s, solutions: solutions, pending: pending, limits: s.problem}
	c.limits.Kinds = slices.Clone(s.problem.Kinds)
	for i, n := range pending {
		c.owned = append(c.owned, len(s.unused[i])+n)
		if !s.canGrow[i] {
			c.limits.Kinds[i].Max = 0
		}
		c.limits.Kinds[i].Max = max(c.limits.Kinds[i].Max, 0)
		spend(&c.limits, i, n)
	}
	return c
}

// spend takes some new workers off a problem's limits. A negative number gives them back.
func spend(problem *mix.Problem, kind, workers int) {
	problem.Kinds[kind].Max -= workers
	problem.Room -= workers
	problem.Budget -= problem.Kinds[kind].Price * float64(workers)
}

// choose returns the best of three ways. No one of them can always find again what it has chosen before.
func (c *chooser) choose() choice {
	best, _ := c.judge(c.byFirstFit())
	if slices.Max(c.owned) == 0 || best.score == [4]float64{} {
		return best
	}
	ways := [][]mix.Load{c.fromScratch()}
	if len(c.problem.Shapes)*len(c.pools) <= largestRefill {
		ways = append(ways, c.buy(c.limits, c.problem.Counts, c.owned))
	}
	for _, loads := range ways {
		if other, withinLimits := c.judge(loads); withinLimits && other.isBetter(best) {
			best = other
		}
	}
	return best
}

// byFirstFit fills the workers that there are, the most valuable first, and adds new ones for the rest.
func (c *chooser) byFirstFit() []mix.Load {
	var empty []mix.Load
	for stage := busy; stage <= unscheduled; stage++ {
		for i, workers := range c.unused {
			n := count(workers, func(w *worker) bool { return w.stage == stage })
			if stage == unscheduled {
				n += c.pending[i]
			}
			empty = append(empty, mix.Load{Kind: i, Workers: n})
		}
	}
	counts := slices.Clone(c.problem.Counts)
	loads := c.problem.TopUp(empty, counts)
	return append(loads, c.buy(c.limits, counts, nil)...)
}

// fromScratch chooses as if there were no worker yet. For workers that were launched for this same demand, it finds the
// very loads that they were chosen for.
func (c *chooser) fromScratch() []mix.Load {
	limits := c.limits
	limits.Kinds = slices.Clone(limits.Kinds)
	for i, n := range c.owned {
		spend(&limits, i, -n)
	}
	return c.buy(limits, c.problem.Counts, nil)
}

// judge scores some loads. Each pool's loads go to its unused workers in order, then to pending and to new ones.
func (c *chooser) judge(loads []mix.Load) (_ choice, withinLimits bool) {
	result := choice{loads: loads, used: make([]int, len(c.pools))}
	counts := slices.Clone(c.problem.Counts)
	for _, load := range loads {
		load.Subtract(counts)
		result.used[load.Kind] += load.Workers
	}
	for shape, n := range counts {
		if n > 0 {
			result.score[0] += c.problem.Value(shape) * float64(n)
		}
	}
	room, budget := c.limits.Room, c.limits.Budget
	for i, used := range result.used {
		pool, added := c.pools[i], max(used-c.owned[i], 0)
		if added > 0 && added > min(room, pool.Affordable(budget), c.limits.Kinds[i].Max) {
			return result, false
		}
		room -= added
		budget -= pool.WorkerPrice() * float64(added)
		existing := c.unused[i][:min(used, len(c.unused[i]))]
		result.score[1] += pool.cost * float64(added)
		result.score[2] += pool.cost * float64(used-added-len(existing))
		for _, w := range existing {
			switch {
			case w.stage == busy || w.needed || w.inMinimum:
			case w.stage == idle:
				result.score[3] += pool.cost
			default:
				result.score[2] += pool.cost
			}
		}
	}
	return result, true
}
