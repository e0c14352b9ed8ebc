package plan

import (
	"cmp"
	"fmt"
	"slices"
)

// packing is one attempt to place all of the demand, by first fit.
type packing struct {
	*planner
	bins []*bin
	// roomy holds those of them that are not known to be full.
	roomy []*bin
	// reserve holds the bins of stalled workers, which are the last resort.
	reserve []*bin
	planned map[*pool][]*worker
	// room is what is left under the cluster's maximum, once stalled workers have made way.
	room  int
	apart map[apartKey]bool
	// undo holds the steps back, while a gang is being tried.
	undo    []func()
	trying  bool
	inFloor bool

	shortfalls []shortfall
	infeasible Demand
}

type apartKey struct {
	bin   *bin
	group string
}

// shortfall is demand that found no place.
type shortfall struct {
	what, source string
	blocked      *shape
}

// pack places the demand on the workers that exist and on those that are planned, and plans more where it must.
// The planned ones stand exactly where they will once they are pending, so that the next plan agrees with this one.
func (p *planner) pack(planned map[*pool]int) *packing {
	k := &packing{planner: p, planned: map[*pool][]*worker{}, apart: map[apartKey]bool{}, room: p.MaxWorkers}
	for _, head := range p.heads {
		k.bins = append(k.bins, p.existingBins(head)...)
	}
	for _, stage := range []stage{busy, idle, starting, placed, waiting, stalled} {
		for _, pool := range p.pools {
			for _, w := range pool.supply {
				if w.stage != stage {
					continue
				}
				if w.needed, w.forFloor = false, false; stage == stalled {
					k.reserve = append(k.reserve, p.existingBins(w)...)
				} else {
					k.bins = append(k.bins, p.existingBins(w)...)
				}
			}
			for i := 0; stage == waiting && i < planned[pool]; i++ {
				k.open(pool)
			}
		}
	}
	for _, pool := range p.pools {
		for i, w := range pool.supply {
			if w.needed = w.stage == stalled && (i < pool.Min || !w.removable); w.needed || w.stage != stalled {
				k.room--
			}
		}
	}
	k.placeAll()
	return k
}

func (k *packing) reset(to func(*bin) []float64) {
	k.roomy = append(k.roomy[:0], k.bins...)
	for _, bins := range [][]*bin{k.bins, k.reserve} {
		for _, b := range bins {
			copy(b.free, to(b))
		}
	}
}

func (k *packing) placeAll() {
	k.inFloor = true
	for i, shapes := range k.floors {
		k.reset(func(b *bin) []float64 { return b.total })
		if unfit := k.placeEach(shapes, k.Demand.Floors[i].Source); len(unfit) > 0 {
			k.infeasible.Floors = append(k.infeasible.Floors, Floor{Source: k.Demand.Floors[i].Source, Requests: unfit})
		}
	}
	k.inFloor = false
	k.reset(func(b *bin) []float64 { return b.available })
	for i, alternatives := range k.gangs {
		gang := k.Demand.Gangs[i]
		for ; gang.Count > 0; gang.Count-- {
			if blocked := k.placeGang(alternatives); blocked != nil {
				k.shortfalls = append(k.shortfalls, shortfall{fmt.Sprintf("%d × [%s]", gang.Count, DescribeGroup(gang)), SourceGangs, blocked})
				if k.nothingHolds(blocked) {
					k.infeasible.Gangs = append(k.infeasible.Gangs, gang)
				}
				break
			}
		}
	}
	k.infeasible.Waiting = k.placeEach(k.waiting, SourceWaiting)
}

// placeEach places as much as it can, and returns the requests that nothing could ever hold.
func (k *packing) placeEach(shapes []*shape, source string) (unfit []Request) {
	least := smallest(shapes)
	for i, s := range shapes {
		if i%4 == 0 { // in a large cluster most bins are full, and each shape would look at them all
			k.roomy = slices.DeleteFunc(k.roomy, func(b *bin) bool { return least.fits(b.free, 1) == 0 })
		}
		if left := k.place(s); left > 0 {
			k.shortfalls = append(k.shortfalls, shortfall{fmt.Sprintf("%d × %s", left, s.text), source, s})
			if k.nothingHolds(s) {
				unfit = append(unfit, s.Request)
			}
		}
	}
	return unfit
}

func (k *packing) nothingHolds(s *shape) bool {
	return len(s.pools) == 0 && !slices.ContainsFunc(k.bins, func(b *bin) bool { return s.fits(b.total, 1) > 0 && s.allows(b.labels) })
}

// placeGang places one of the alternatives whole, or changes nothing and returns the bundle that stood in the way.
func (k *packing) placeGang(alternatives [][]*shape) (blocked *shape) {
	k.trying = true
	defer func() { k.trying, k.undo = false, nil }()
	for _, shapes := range alternatives {
		i := slices.IndexFunc(shapes, func(s *shape) bool { return k.place(s) > 0 })
		if i < 0 {
			return nil
		}
		for _, stepBack := range slices.Backward(k.undo) {
			stepBack()
		}
		if k.undo = nil; blocked == nil || len(blocked.pools) == 0 {
			blocked = shapes[i]
		}
	}
	return blocked
}

// place returns the number of bundles for which it found no room.
func (k *packing) place(s *shape) int {
	left := k.fill(s, k.roomy, s.Count)
	left = k.grow(s, left, false)
	left = k.fill(s, k.reserve, left)
	return k.grow(s, left, true)
}

func (k *packing) fill(s *shape, bins []*bin, left int) int {
	for _, b := range bins {
		if left == 0 {
			break
		}
		n := s.fits(b.free, left)
		if n == 0 || !s.allows(b.labels) || b.worker.stage == stalled && !b.worker.needed && k.room <= 0 {
			continue
		}
		if s.Apart != "" {
			if _, there := b.groups[s.Apart]; there || k.apart[apartKey{b, s.Apart}] {
				continue
			}
			n = 1
		}
		k.take(s, b, n)
		left -= n
	}
	return left
}

func (k *packing) take(s *shape, b *bin, bundles int) {
	w := b.worker
	if k.trying {
		free, needed, room := slices.Clone(b.free), w.needed, k.room
		k.undo = append(k.undo, func() {
			copy(b.free, free)
			delete(k.apart, apartKey{b, s.Apart})
			w.needed, k.room = needed, room
		})
	}
	for _, need := range s.needs {
		b.free[need.index] -= need.amount * float64(bundles)
	}
	if s.Apart != "" {
		k.apart[apartKey{b, s.Apart}] = true
	}
	if w.stage == stalled && !w.needed {
		k.room--
	}
	w.needed, w.forFloor = true, w.forFloor || k.inFloor
}

// grow plans new workers for a request, from the types that have stalled or from those that have not.
func (k *packing) grow(s *shape, left int, stalled bool) int {
	for left > 0 && k.room > 0 {
		best, holds := k.bestPool(s, left, stalled)
		if best == nil {
			break
		}
		// The choice holds for as long as the workers are filled.
		for n := max(1, left/holds); n > 0 && k.room > 0 && k.typeRoom(best) > 0; n-- {
			left = k.fill(s, k.open(best), left)
		}
	}
	return left
}

func (k *packing) typeRoom(pool *pool) int { return pool.Max - len(pool.supply) - len(k.planned[pool]) }

// bestPool goes by priority, then by the least waste, then by the fewest workers.
func (k *packing) bestPool(s *shape, left int, stalled bool) (best *pool, holds int) {
	var bestUse float64
	for _, pool := range s.pools {
		if pool.stalled != stalled || k.typeRoom(pool) <= 0 || k.backingOff(pool) {
			continue
		}
		n := min(left, k.perHost(s, pool)*pool.Hosts)
		share := use(s, pool, n)
		if best == nil || cmp.Or(cmp.Compare(pool.Priority, best.Priority), cmp.Compare(share, bestUse), cmp.Compare(n, holds)) > 0 {
			best, holds, bestUse = pool, n, share
		}
	}
	return best, holds
}

func (k *packing) open(pool *pool) []*bin {
	w := k.blankWorker(pool, len(k.planned[pool]))
	bins := w.bins
	k.bins, k.planned[pool], k.room = append(k.bins, bins...), append(k.planned[pool], w), k.room-1
	if k.roomy = append(k.roomy, bins...); k.trying {
		k.undo = append(k.undo, func() {
			k.roomy = k.roomy[:len(k.roomy)-len(bins)]
			k.bins, k.planned[pool], k.room = k.bins[:len(k.bins)-len(bins)], k.planned[pool][:len(k.planned[pool])-1], k.room+1
		})
	}
	return bins
}
