package plan

import "slices"

// leastSaving is the share of their price that replacing some workers must save.
const leastSaving = 0.1

// replaceDearIdle returns a packing in which cheaper workers take over from those that have been idle past their
// timeout, and that only the demand's size keeps. Those stay until the cheaper ones have joined. If that saves too
// little, or there is no room for both, it returns a packing like the given one.
func (p *planner) replaceDearIdle(packed *packing, minimum map[*pool]int) *packing {
	candidates, wasNeeded := p.replaceable()
	if len(wasNeeded) == 0 || len(packed.shortfalls) > 0 {
		return packed
	}
	costBefore := p.neededCost(packed)
	setAside := func(aside bool) {
		for _, w := range candidates {
			w.setAside = aside
		}
	}
	setAside(true)
	cheaper := p.packUntilStable(minimum)
	setAside(false)
	costAfter := p.neededCost(cheaper)

	// A candidate stands in for a new worker of its own type.
	var going []*worker
	goingCost := 0.0
	for _, w := range candidates {
		if planned := cheaper.planned[w.pool]; len(planned) > minimum[w.pool] {
			cheaper.planned[w.pool] = planned[:len(planned)-1]
			w.needed = true
			continue
		}
		if wasNeeded[w] {
			going = append(going, w)
			goingCost += w.pool.cost
			cheaper.reserve(w.pool, 1)
		}
	}
	adds := false
	for _, planned := range cheaper.planned {
		adds = adds || len(planned) > 0
	}
	hasRoom := !adds || cheaper.room >= 0 && cheaper.budget >= -1e-9
	if len(going) == 0 || len(cheaper.shortfalls) > 0 || !hasRoom || costBefore-costAfter < leastSaving*goingCost {
		return p.packUntilStable(minimum)
	}
	mustStay := adds || p.needsAPendingWorker()
	for _, w := range going {
		w.needed = mustStay
	}
	return cheaper
}

// replaceable returns the priced workers that are past their idle timeout, and which of them the last packing needs.
// It includes the others so that the cheaper packing depends on the demand alone, and is found again in later passes.
func (p *planner) replaceable() (workers []*worker, needed map[*worker]bool) {
	// In a queue, the cheaper workers could wait for ever for the quota that the dear ones hold.
	if !p.Demand.Known || slices.ContainsFunc(p.Types, func(t Type) bool { return t.Queued }) {
		return nil, nil
	}
	needed = map[*worker]bool{}
	for _, pool := range p.pools {
		for _, w := range pool.supply {
			isKeptAnyway := w.inMinimum || w.spare || w.hosts[0].Seated
			if pool.WorkerPrice() == 0 || w.stage != idle || !w.removable || isKeptAnyway {
				continue
			}
			if timeLeft := pool.IdleTimeout - w.idleFor; timeLeft > 0 {
				p.wakeAt(p.Now.Add(timeLeft))
				continue
			}
			workers = append(workers, w)
			if w.needed {
				needed[w] = true
			}
		}
	}
	return workers, needed
}

// neededCost adds up the cost of the workers that the last packing needs, and that could otherwise go.
func (p *planner) neededCost(packed *packing) (cost float64) {
	for _, pool := range p.pools {
		n := count(pool.supply, func(w *worker) bool { return w.needed && w.stage != busy && !w.inMinimum })
		cost += pool.cost * float64(n+len(packed.planned[pool]))
	}
	return cost
}

func (p *planner) needsAPendingWorker() bool {
	for _, pool := range p.pools {
		if count(pool.supply, func(w *worker) bool { return w.needed && w.stage > idle && !w.spare }) > 0 {
			return true
		}
	}
	return false
}
