package plan

import (
	"fmt"
	"slices"

	"github.com/podscale/podscale/provider"
)

// rollShare is the inverse of the share of a type that a rolling replacement takes away at once.
const rollShare = 4

func (p *planner) terminate(w *worker, cause Code) {
	removal := Removal{Type: w.pool.Name, Cause: cause}
	for _, host := range w.hosts {
		if host.State != provider.Terminating {
			removal.IDs = append(removal.IDs, host.ID)
		}
	}
	if len(removal.IDs) > 0 {
		p.plan.Terminations = append(p.plan.Terminations, removal)
	}
}

// remove drains the hosts of a removable worker that have joined. If none has, it terminates the worker.
func (p *planner) remove(w *worker, cause Code) {
	removal := Removal{Type: w.pool.Name, Cause: cause}
	for _, host := range w.hosts {
		if host.Member != nil {
			removal.IDs = append(removal.IDs, host.ID)
		}
	}
	if len(removal.IDs) == 0 {
		p.terminate(w, cause)
		return
	}
	p.plan.Drains = append(p.plan.Drains, removal)
}

// cull offers a pool's workers to take, the least worth keeping first, and drops from its supply those that it took.
func (pool *pool) cull(take func(w *worker, left int) bool) {
	left := len(pool.supply)
	for i, w := range slices.Backward(pool.supply) {
		if take(w, left) {
			pool.supply[i], left = nil, left-1
			pool.going++
		}
	}
	pool.supply = slices.DeleteFunc(pool.supply, func(w *worker) bool { return w == nil })
}

// removeSurplus brings each type, and then the cluster, down to its maximum.
func (p *planner) removeSurplus() {
	total := 0
	for _, pool := range p.pools {
		// Force outlasts its call, so nodes that are made by hand later must not push busy workers over the maximum.
		manual := count(pool.supply, func(w *worker) bool { return w.manual })
		if pool.Force && len(pool.supply)-manual+len(pool.lingering) > pool.Max {
			for _, w := range pool.lingering {
				p.terminate(w, Surplus)
			}
		} else if n := len(pool.lingering); n > 0 {
			p.explain(pool.Name, Busy, "%s draining but not yet free of work, such as %s", plural(n, "worker"), pool.lingering[0].hosts[0].ID)
		}
		pool.cull(func(w *worker, left int) bool {
			switch {
			case pool.Force && left-manual > pool.Max && !w.manual && !w.has(Launching):
				p.terminate(w, Surplus)
			case left > pool.Max && w.removable:
				p.remove(w, Surplus)
			default:
				return false
			}
			return true
		})
		total += len(pool.supply)
		if over := min(len(pool.supply)-pool.Max, count(pool.supply, func(w *worker) bool { return !w.manual && w.hosts[0].Refusal == "" })); over > 0 {
			p.explain(pool.Name, Busy, "%s above the maximum of %d may hold work, and will go once idle", plural(over, "worker"), pool.Max)
		}
	}
	for _, floor := range []stage{placed, idle} {
		for _, pool := range slices.Backward(p.pools) {
			pool.cull(func(w *worker, left int) bool {
				take := total > p.MaxWorkers && left > pool.Min && w.removable && w.stage >= floor
				if take {
					p.remove(w, Surplus)
					total--
				}
				return take
			})
		}
	}
}

// removeUnneeded removes what packing found no use for: pending workers at once, idle ones after their timeout.
func (p *planner) removeUnneeded() {
	if !p.Demand.Known {
		return
	}
	for _, pool := range p.pools {
		pool.cull(func(w *worker, left int) bool {
			if w.needed || !w.removable || left <= pool.Min {
				return false
			}
			switch {
			case w.stage == stalled:
				p.remove(w, Stalled)
			case w.stage != idle:
				p.remove(w, Unneeded)
			case p.due(p.Now.Add(pool.IdleTimeout - w.idleFor)):
				p.remove(w, Idle)
			default:
				return false
			}
			return true
		})
	}
}

// roll removes workers of an earlier template. It takes a few at a time, and none while
// their successors fail, so that a mistake in the new template does not empty the cluster.
func (p *planner) roll() {
	for _, pool := range p.pools {
		unavailable := pool.going + p.plan.Launches[pool.Name] + count(pool.supply, func(w *worker) bool { return w.stage > idle && !w.outdated })
		budget := max(1, len(pool.supply)/rollShare) - unavailable
		if p.backingOff(pool) || len(pool.supply)+pool.going < pool.Min {
			budget = 0
		}
		pool.cull(func(w *worker, _ int) bool {
			take := w.outdated && w.removable && (w.stage > idle || budget > 0)
			if take {
				if p.remove(w, Outdated); w.stage == idle {
					budget--
				}
			}
			return take
		})
	}
}

func count(workers []*worker, matches func(*worker) bool) int {
	n := 0
	for _, w := range workers {
		if matches(w) {
			n++
		}
	}
	return n
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
