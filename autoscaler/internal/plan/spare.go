package plan

import "slices"

// packWithSpares packs the demand beside the spare workers. If demand is short of the workers or the room that a type's
// spares take, that type has only the spares that the demand leaves over.
func (p *planner) packWithSpares(minimum map[*pool]int) *packing {
	packed := p.packUntilStable(minimum)
	anyYields := false
	for _, pool := range p.pools {
		pool.sparesYield = pool.Spare > 0 && packed.sparesAreInTheWay(pool)
		anyYields = anyYields || pool.sparesYield
	}
	if !anyYields {
		return packed
	}
	packed = p.packUntilStable(minimum)
	for _, pool := range p.pools {
		if pool.sparesYield && packed.sparesAreInTheWay(pool) {
			pool.sparesToGo = pool.Spare
		}
	}
	return packed
}

func (k *packing) sparesAreInTheWay(own *pool) bool {
	// This must not depend on the room that is left, which changes with the spares themselves.
	allMaximums := 0
	for _, pool := range k.pools {
		allMaximums += pool.Max
	}
	sharesLimit := k.MaxPrice != nil || k.MaxWorkers < allMaximums
	lacksSharedRoom := func(other *pool) bool { return sharesLimit && k.typeRoom(other) > 0 && !k.backingOff(other) }
	return slices.ContainsFunc(k.shortfalls, func(short shortfall) bool {
		s := short.blocked
		if s.allows(own.Labels) && k.perHost(s, own) > 0 && (len(s.pools) == 0 || slices.Contains(s.pools, own)) {
			return true
		}
		return slices.ContainsFunc(s.pools, lacksSharedRoom)
	})
}

// setAsideAsSpare keeps a worker out of the packing if its type lacks a spare. The demand thus gets the types that suit
// it best, and a spare that the framework then uses is replaced by the worker that was launched.
func (k *packing) setAsideAsSpare(w *worker) bool {
	w.spare = false
	return !w.pool.sparesYield && k.takeAsSpare(w)
}

func (k *packing) takeAsSpare(w *worker) bool {
	if w.stage != busy && !w.manual && k.spares[w.pool] < w.pool.Spare {
		k.spares[w.pool]++
		w.spare, w.needed = true, true
	}
	return w.spare
}

// addSpares finds the spare workers that are still missing, among the workers and in the room that the demand has left.
func (k *packing) addSpares() {
	for _, pool := range k.byCost {
		if k.spares[pool] == pool.Spare || pool.sparesYield && k.sparesAreInTheWay(pool) {
			continue
		}
		for _, w := range slices.Concat(pool.supply, k.planned[pool]) {
			if !w.needed && !w.setAside && w.stage != stalled {
				k.takeAsSpare(w)
			}
		}
		for k.spares[pool] < pool.Spare && k.typeRoom(pool) > 0 && k.hasRoomFor(pool) && !k.backingOff(pool) {
			k.takeAsSpare(k.reserveWorker(pool))
		}
	}
}

func (k *packing) explainMissingSpares(pool *pool) {
	missing := pool.Spare - k.spares[pool]
	if missing <= 0 || k.backingOff(pool) {
		return
	}
	obstacle := "waiting demand comes first"
	if k.typeRoom(pool) <= 0 || !k.hasRoomFor(pool) {
		_, obstacle = k.obstacle(pool)
	}
	k.explain(pool.Name, NoSpare, "it lacks %d of its %s: %s", missing, plural(pool.Spare, "spare worker"), obstacle)
}
