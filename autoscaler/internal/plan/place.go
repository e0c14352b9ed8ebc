package plan

import (
	"cmp"
	"slices"
)

// place places the bundles of one shape, and returns the number for which it found no room. Stalled workers, and then
// new workers of their types, are the last resort.
func (k *packing) place(s *shape) int {
	left := k.fill(s, k.notFull, s.Count)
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
		n := s.fits(b.free, left)
		if n == 0 || !s.allows(b.labels) {
			continue
		}
		// This stalled worker has given up its room under the cluster's maximum, and another has taken it.
		if b.worker.stage == stalled && !b.worker.needed && k.room <= 0 {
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
		room := k.room
		k.undo = append(k.undo, func() {
			copy(b.free, free)
			delete(k.antiAffinity, groupOnBin{b, s.Apart})
			w.needed = needed
			k.room = room
		})
	}
	for _, need := range s.needs {
		b.free[need.index] -= need.amount * float64(bundles)
	}
	if s.Apart != "" {
		k.antiAffinity[groupOnBin{b, s.Apart}] = true
	}
	if w.stage == stalled && !w.needed {
		k.room--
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
		for n := max(1, left/perWorker); n > 0 && k.room > 0 && k.typeRoom(best) > 0; n-- {
			bins := k.planWorker(best)
			left = k.fill(s, bins, left)
		}
	}
	return left
}

// typeRoom returns how many more workers a type's own maximum allows.
func (k *packing) typeRoom(pool *pool) int { return pool.Max - len(pool.supply) - len(k.planned[pool]) }

// bestPool chooses the pool to grow: by priority, then by the least waste, then by the fewest workers. It also returns
// how many of the bundles one new worker would hold.
func (k *packing) bestPool(s *shape, left int, stalledPools bool) (best *pool, perWorker int) {
	var bestUtilization float64
	for _, pool := range s.pools {
		if pool.hasStalled != stalledPools || k.typeRoom(pool) <= 0 || k.backingOff(pool) {
			continue
		}
		n := min(left, k.perHost(s, pool)*pool.Hosts)
		used := utilization(s, pool, n)
		better := best == nil || cmp.Or(
			cmp.Compare(pool.Priority, best.Priority),
			cmp.Compare(used, bestUtilization),
			cmp.Compare(n, perWorker),
		) > 0
		if better {
			best = pool
			perWorker = n
			bestUtilization = used
		}
	}
	return best, perWorker
}

// planWorker adds a new, empty worker to a pool, and returns its bins.
func (k *packing) planWorker(pool *pool) []*bin {
	w := k.emptyWorker(pool, len(k.planned[pool]))
	bins := w.bins
	k.bins = append(k.bins, bins...)
	k.notFull = append(k.notFull, bins...)
	k.planned[pool] = append(k.planned[pool], w)
	k.room--
	if k.inGang {
		k.undo = append(k.undo, func() {
			k.bins = k.bins[:len(k.bins)-len(bins)]
			k.notFull = k.notFull[:len(k.notFull)-len(bins)]
			k.planned[pool] = k.planned[pool][:len(k.planned[pool])-1]
			k.room++
		})
	}
	return bins
}
