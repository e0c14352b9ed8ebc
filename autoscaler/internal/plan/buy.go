package plan

import (
	"slices"

	"github.com/podscale/podscale/autoscaler/internal/mix"
)

// buy returns the cheapest loads for some counts, within some limits. owned, if set, counts workers that cost nothing.
//
// Priority wins over cost. So it takes the shapes whose best type has one priority, and only the types of that one.
// Other shapes fill the room that is left, and a shape whose types are used up goes on to the next priority.
func (c *chooser) buy(limits mix.Problem, counts, owned []int) (all []mix.Load) {
	limits.Kinds = slices.Clone(limits.Kinds)
	counts, owned = slices.Clone(counts), slices.Clone(owned)
	for {
		problem, pools := c.nextPurchase(limits, counts, owned)
		if problem.Counts == nil {
			return all
		}
		loads := slices.Clone(c.solutions.Solve(problem))
		if len(loads) == 0 {
			return all
		}
		for i, load := range loads {
			load.Subtract(counts)
			if problem.Kinds[load.Kind].Owned {
				owned[pools[load.Kind]] -= load.Workers
			} else {
				spend(&limits, pools[load.Kind], load.Workers)
			}
			loads[i].Kind = pools[load.Kind]
		}
		all = append(all, limits.TopUp(loads, counts)...)
	}
}

// nextPurchase returns the problem for the priority of the first shape that is left, with the pool of each of its
// kinds. If no new worker can be added for any shape, it has only the owned workers. It has no counts if none is left.
func (c *chooser) nextPurchase(limits mix.Problem, counts, owned []int) (_ mix.Problem, pools []int) {
	isOpen := func(i int) bool {
		return min(limits.Kinds[i].Max, limits.Room, c.pools[i].Affordable(limits.Budget)) > 0
	}
	problem := mix.Problem{Shapes: limits.Shapes, Room: limits.Room, Budget: limits.Budget}
	var first *pool
	for shape, n := range counts {
		if n == 0 {
			continue
		}
		var best *pool
		for i, kind := range limits.Kinds { // These are ordered by priority.
			if kind.Uses[shape] == mix.Reason && isOpen(i) {
				best = c.pools[i]
				break
			}
		}
		if first == nil {
			first = best
		}
		if problem.Counts == nil {
			problem.Counts = make([]int, len(counts))
		}
		if best == nil || best.Priority == first.Priority {
			problem.Counts[shape] = n
		}
	}
	for i, kind := range limits.Kinds {
		if owned != nil && owned[i] > 0 {
			problem.Kinds = append(problem.Kinds, asOwned(kind, owned[i]))
			pools = append(pools, i)
		}
		if first != nil && c.pools[i].Priority == first.Priority && isOpen(i) && !c.pools[i].Head {
			problem.Kinds = append(problem.Kinds, kind)
			pools = append(pools, i)
		}
	}
	return problem, pools
}

// asOwned returns a kind for workers that exist, which need no reason to hold a bundle.
func asOwned(kind mix.Kind, workers int) mix.Kind {
	kind.Owned = true
	kind.Max = workers
	kind.Uses = slices.Clone(kind.Uses)
	for i, use := range kind.Uses {
		if use == mix.Filler {
			kind.Uses[i] = mix.Reason
		}
	}
	return kind
}
