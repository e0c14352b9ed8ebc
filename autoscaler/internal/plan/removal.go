package plan

import (
	"slices"

	"github.com/podscale/podscale/internal/price"
	"github.com/podscale/podscale/provider"
)

// rolloutDivisor limits a rolling replacement to a quarter of a type's workers at a time.
const rolloutDivisor = 4

// terminate plans to delete a worker's hosts without draining them.
func (p *planner) terminate(w *worker, cause Code, urgency Urgency) {
	removal := Removal{Type: w.pool.Name, Cause: cause, Urgency: urgency}
	for _, host := range w.hosts {
		if host.State != provider.Terminating {
			removal.IDs = append(removal.IDs, host.ID)
		}
		if alive(host) && host.Member == nil && host.Phase != Drained {
			removal.Unjoined = append(removal.Unjoined, host.ID)
		}
	}
	if len(removal.IDs) > 0 {
		p.plan.Terminations = append(p.plan.Terminations, removal)
	}
}

// remove plans to drain those hosts of a removable worker that have joined. If none has, it withdraws the worker.
func (p *planner) remove(w *worker, cause Code) {
	removal := Removal{Type: w.pool.Name, Cause: cause}
	for _, host := range w.hosts {
		if host.Member != nil {
			removal.IDs = append(removal.IDs, host.ID)
		}
	}
	if len(removal.IDs) == 0 {
		p.terminate(w, cause, Optional)
		return
	}
	p.plan.Drains = append(p.plan.Drains, removal)
}

// shrink calls tryRemove for each worker in a pool's supply, the least valuable first, with the number of workers that
// remain. A worker for which it returns true moves from the supply to the outgoing count.
func (pool *pool) shrink(tryRemove func(w *worker, remaining int) bool) {
	remaining := len(pool.supply)
	for i, w := range slices.Backward(pool.supply) {
		removed := tryRemove(w, remaining)
		if removed {
			pool.supply[i] = nil
			pool.outgoing++
			remaining--
		}
	}
	pool.supply = slices.DeleteFunc(pool.supply, func(w *worker) bool { return w == nil })
}

// removeSurplus brings each type, and then the whole cluster, down to its maximum.
func (p *planner) removeSurplus() {
	total := 0
	for _, pool := range p.pools {
		p.removeAboveTypeMaximum(pool)
		total += len(pool.supply)
	}
	// Workers with no process go before idle ones, and in each round the types of lowest priority go first.
	// Among those, the dearest do.
	for _, fromStage := range []stage{scheduled, idle} {
		for _, pool := range slices.Backward(p.byCost) {
			pool.shrink(func(w *worker, remaining int) bool {
				if total <= p.MaxWorkers || remaining <= pool.Min || !w.removable || w.stage < fromStage {
					return false
				}
				p.remove(w, Surplus)
				total--
				return true
			})
		}
	}
	p.removeAbovePriceCap()
}

// removeAbovePriceCap removes workers in the same order while the cluster costs more than its cap.
func (p *planner) removeAbovePriceCap() {
	excess := -p.WorkersBudget()
	for _, pool := range p.pools {
		excess += pool.WorkerPrice() * float64(len(pool.supply))
	}
	const tolerance = 1e-9
	if excess <= tolerance {
		return
	}
	for _, fromStage := range []stage{scheduled, idle} {
		for _, pool := range slices.Backward(p.byCost) {
			pool.shrink(func(w *worker, remaining int) bool {
				stays := !w.removable || w.stage < fromStage || remaining <= pool.Min
				if excess <= tolerance || pool.WorkerPrice() == 0 || stays {
					return false
				}
				p.remove(w, Surplus)
				excess -= pool.WorkerPrice()
				return true
			})
		}
	}
	if excess > tolerance {
		p.explain("", AtPriceCap, "the cluster is %s above its max_price_per_hour of %s, with workers that may hold "+
			"work, were made by hand or are a minimum", price.Format(excess), price.Format(*p.MaxPrice))
	}
}

func (p *planner) removeAboveTypeMaximum(pool *pool) {
	// Force stays in effect after its scale call. Manual nodes do not count towards it, so that creating one later
	// does not get a busy worker terminated.
	manual := count(pool.supply, func(w *worker) bool { return w.manual })
	if pool.Force && len(pool.supply)-manual+len(pool.stillDraining) > pool.Max {
		for _, w := range pool.stillDraining {
			p.terminate(w, Surplus, Forced)
		}
	} else if n := len(pool.stillDraining); n > 0 {
		p.explain(pool.Name, Busy, "%s draining but not yet free of work, such as %s",
			plural(n, "worker"), pool.stillDraining[0].hosts[0].ID)
	}
	pool.shrink(func(w *worker, remaining int) bool {
		switch {
		case pool.Force && remaining-manual > pool.Max && !w.manual && !w.hasPhase(Launching):
			p.terminate(w, Surplus, Forced)
		case remaining > pool.Max && w.removable:
			p.remove(w, Surplus)
		default:
			return false
		}
		return true
	})
	// Manual workers never go, and a refused drain has a reason of its own.
	mayGo := count(pool.supply, func(w *worker) bool { return !w.manual && w.hosts[0].Refusal == "" })
	if over := min(len(pool.supply)-pool.Max, mayGo); over > 0 {
		p.explain(pool.Name, Busy, "%s above the maximum of %d may hold work, and will go once idle",
			plural(over, "worker"), pool.Max)
	}
}

// removeUnneeded removes the workers on which packing placed nothing: pending ones at once, and idle ones after their
// idle timeout.
func (p *planner) removeUnneeded() {
	if !p.Demand.Known {
		return
	}
	for _, pool := range p.pools {
		pool.shrink(func(w *worker, remaining int) bool {
			if w.needed || !w.removable || remaining <= pool.Min || w.hosts[0].Seated {
				return false
			}
			switch w.stage {
			case stalled:
				p.remove(w, Stalled)
			case idle:
				if timeLeft := pool.IdleTimeout - w.idleFor; timeLeft > 0 && pool.sparesToGo <= 0 {
					p.wakeAt(p.Now.Add(timeLeft))
					return false
				}
				pool.sparesToGo--
				p.remove(w, Idle)
			default:
				p.remove(w, Unneeded)
			}
			return true
		})
	}
}

// removeOutdated removes workers that were created from an earlier template. It removes only a few idle ones at a time,
// and none while their replacements fail, so that a mistake in the new template does not empty the cluster.
func (p *planner) removeOutdated() {
	for _, pool := range p.pools {
		// The stages after idle are those of workers that have not joined yet.
		notJoined := count(pool.supply, func(w *worker) bool { return w.stage > idle && !w.outdated && !w.manual })
		unavailable := pool.outgoing + p.plan.Launches[pool.Name] + notJoined
		budget := max(1, len(pool.supply)/rolloutDivisor) - unavailable
		if p.backingOff(pool) || len(pool.supply)+pool.outgoing < pool.Min {
			budget = 0
		}
		pool.shrink(func(w *worker, _ int) bool {
			if !w.outdated || !w.removable || w.stage <= idle && budget <= 0 {
				return false
			}
			p.remove(w, Outdated)
			if w.stage == idle {
				budget--
			}
			return true
		})
	}
}
