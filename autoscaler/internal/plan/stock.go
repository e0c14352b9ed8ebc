package plan

import (
	"math"
	"slices"

	"github.com/podscale/podscale/autoscaler/internal/mix"
)

// stock is the part of a packing that can be decided by numbers alone: the workers that are as good as new, and those
// that could be added. Its slices follow the order of planner.byCost.
type stock struct {
	// problem has a kind for each pool, with its room. Its Counts are the bundles to place.
	problem mix.Problem
	pools   []*pool
	// unused has each pool's workers on which all resources are free, the most valuable first.
	unused [][]*worker
	// canGrow says which pools may get new workers now.
	canGrow []bool
}

// newStock returns the stock for some shapes, with no counts yet, and the bins that are no part of it.
func (k *packing) newStock(shapes []*shape) (_ *stock, otherBins []*bin) {
	s := &stock{pools: k.byCost, problem: mix.Problem{Room: k.room, Budget: k.budget}}
	var selective []*shape
	for _, shape := range shapes {
		s.problem.Shapes = append(s.problem.Shapes, shape.needs)
		if len(shape.Selectors) > 0 {
			selective = append(selective, shape)
		}
	}
	position := map[*pool]int{}
	for i, pool := range s.pools {
		position[pool] = i
		s.problem.Kinds = append(s.problem.Kinds, k.kindOf(pool, shapes))
		s.canGrow = append(s.canGrow, !pool.hasStalled && !k.backingOff(pool))
	}
	s.unused = make([][]*worker, len(s.pools))
	for bins := k.bins; len(bins) > 0; {
		w := bins[0].worker
		bins = bins[len(w.bins):]
		if i := position[w.pool]; isLikeNew(w, s.problem.Kinds[i], selective) {
			s.unused[i] = append(s.unused[i], w)
		} else {
			otherBins = append(otherBins, w.bins...)
		}
	}
	return s, otherBins
}

func (k *packing) kindOf(pool *pool, shapes []*shape) mix.Kind {
	kind := mix.Kind{Cost: pool.cost, Price: pool.WorkerPrice(), Max: k.typeRoom(pool)}
	kind.Uses = make([]mix.Use, len(shapes))
	for _, b := range k.newBins(&worker{pool: pool}) {
		kind.Hosts = append(kind.Hosts, b.total)
	}
	for i, s := range shapes {
		switch {
		case slices.Contains(s.pools, pool):
			kind.Uses[i] = mix.Reason
		case !pool.Head && s.allows(pool.Labels):
			kind.Uses[i] = mix.Filler
		}
	}
	return kind
}

// isLikeNew reports whether a worker can hold exactly what a new one of its kind could.
func isLikeNew(w *worker, kind mix.Kind, selective []*shape) bool {
	if w.pool.Head || len(w.hosts) > 0 && w.hosts[0].Head || len(w.bins) != len(kind.Hosts) {
		return false
	}
	isClose := func(a, b float64) bool { return math.Abs(a-b) <= b*1e-12 }
	for i, b := range w.bins {
		differs := func(s *shape) bool { return s.allows(b.labels) != s.allows(w.pool.Labels) }
		if !slices.EqualFunc(b.free, kind.Hosts[i], isClose) || slices.ContainsFunc(selective, differs) {
			return false
		}
	}
	return true
}

// placeCheaply places bundles on the cheapest mix of workers that it finds, and returns how many of each shape remain.
// Workers that are partly used are filled first.
func (k *packing) placeCheaply(shapes []*shape) (left []int) {
	s, otherBins := k.newStock(shapes)
	least := smallest(shapes)
	for i, shape := range shapes {
		// In a large cluster most bins are full. Drop them now and then, so that later shapes need not look at them.
		if i%4 == 0 {
			otherBins = slices.DeleteFunc(otherBins, func(b *bin) bool { return least.Fits(b.free, 1) == 0 })
		}
		n := shape.Count
		if shape.Apart == "" {
			n = k.fill(shape, otherBins, n)
		}
		left = append(left, n)
	}
	s.problem.Counts = slices.Clone(left)
	for i, shape := range shapes {
		if shape.Apart != "" {
			s.problem.Counts[i] = 0
		}
	}
	for _, load := range s.settle(k.Solutions) {
		for range load.Workers {
			bins := k.takeFromStock(s, load.Kind)
			for _, item := range load.Items {
				k.assign(shapes[item.Shape], bins[item.Host], item.Count)
			}
		}
		load.Subtract(left)
	}
	return left
}

// takeFromStock returns the bins of a pool's next unused worker, or of a new one.
func (k *packing) takeFromStock(s *stock, kind int) []*bin {
	if len(s.unused[kind]) == 0 {
		return k.planWorker(s.pools[kind])
	}
	w := s.unused[kind][0]
	s.unused[kind] = s.unused[kind][1:]
	return w.bins
}
