package plan

import (
	"cmp"
	"slices"
)

// place places some bundles of one shape by first fit, and returns the number for which it found no room. Stalled
// workers, and then new workers of their types, are the last resort.
func (k *packing) place(s *shape, bundles int) int {
	left := k.fill(s, k.bins, bundles)
	left = k.grow(s, left, false)
	left = k.fill(s, k.stalledBins, left)
	return k.grow(s, left, true)
}

// fill places up to left bundles on bins, in order, and returns the number that remain.
func (k *packing) fill(s *shape, bins []*bin, left int) int {
	for _, b := range bins {
		if left == 0 {
			break
		}
		n := s.needs.Fits(b.free, left)
		if n == 0 || !s.allows(b.labels) {
			continue
		}
		// This stalled worker has given up its room under the cluster's limits, and another has taken it.
		if b.worker.stage == stalled && !b.worker.needed && !k.hasRoomFor(b.worker.pool) {
			continue
		}
		if s.Apart != "" {
			if _, hasBundle := b.groups[s.Apart]; hasBundle || k.antiAffinity[groupOnBin{b, s.Apart}] {
				continue
			}
			n = 1
		}
		k.assign(s, b, n)
		left -= n
	}
	return left
}

// assign puts a number of bundles on a bin, and marks the bin's worker as needed.
func (k *packing) assign(s *shape, b *bin, bundles int) {
	w := b.worker
	if k.inGang {
		free := slices.Clone(b.free)
		needed := w.needed
		room, budget := k.room, k.budget
		k.undo = append(k.undo, func() {
			copy(b.free, free)
			delete(k.antiAffinity, groupOnBin{b, s.Apart})
			w.needed = needed
			k.room, k.budget = room, budget
		})
	}
	s.needs.Take(b.free, bundles)
	if s.Apart != "" {
		k.antiAffinity[groupOnBin{b, s.Apart}] = true
	}
	if w.stage == stalled && !w.needed {
		k.reserve(w.pool, 1)
	}
	w.needed = true
	w.forFloor = w.forFloor || k.inFloor
}

// grow plans new workers for up to left bundles, and returns the number that remain. It uses only the pools that have
// a stalled worker, or only those that have none, as stalledPools says.
func (k *packing) grow(s *shape, left int, stalledPools bool) int {
	for left > 0 && k.room > 0 {
		best, perWorker := k.bestPool(s, left, stalledPools)
		if best == nil {
			break
		}
		// This pool stays the best choice for as long as its new workers are filled completely.
		for n := max(1, left/perWorker); n > 0 && k.hasRoomFor(best) && k.typeRoom(best) > 0; n-- {
			bins := k.planWorker(best)
			left = k.fill(s, bins, left)
		}
	}
	return left
}

// typeRoom returns how many more workers a type's own maximum allows.
func (k *packing) typeRoom(pool *pool) int {
	return pool.Max - len(pool.supply) + k.setAside[pool] - len(k.planned[pool])
}

// bestPool chooses the pool to grow: by priority, then by the least cost for each bundle. It also returns
// how many of the bundles one new worker would hold.
func (k *packing) bestPool(s *shape, left int, stalledPools bool) (best *pool, perWorker int) {
	for _, pool := range s.pools {
		if pool.hasStalled != stalledPools || k.typeRoom(pool) <= 0 || k.backingOff(pool) || !k.hasRoomFor(pool) {
			continue
		}
		n := min(left, k.perHost(s, pool)*pool.Hosts)
		better := best == nil || cmp.Or(
			cmp.Compare(pool.Priority, best.Priority),
			cmp.Compare(best.cost/float64(perWorker), pool.cost/float64(n)),
		) > 0
		if better {
			best = pool
			perWorker = n
		}
	}
	return best, perWorker
}

// reserveWorker adds a new, empty worker to a pool. It is not among the bins yet.
func (k *packing) reserveWorker(pool *pool) *worker {
	w := k.emptyWorker(pool, len(k.planned[pool]))
	k.planned[pool] = append(k.planned[pool], w)
	k.reserve(pool, 1)
	return w
}

// planWorker adds a new, empty worker to a pool, and returns its bins.
func (k *packing) planWorker(pool *pool) []*bin {
	bins := k.reserveWorker(pool).bins
	k.bins = append(k.bins, bins...)
	if k.inGang {
		k.undo = append(k.undo, func() {
			k.bins = k.bins[:len(k.bins)-len(bins)]
			k.planned[pool] = k.planned[pool][:len(k.planned[pool])-1]
			k.reserve(pool, -1)
		})
	}
	return bins
}
