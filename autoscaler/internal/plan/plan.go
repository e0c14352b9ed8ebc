// Package plan decides which nodes to launch and which to remove. It is pure: it reads no clock and does no I/O.
//
// It uses these terms:
//   - A worker is the unit that limits count and that plans launch or remove. It is one node, or a slice: a group of
//     nodes, called its hosts, that only work together.
//   - A bundle is a set of resources that must be on one host, such as those of a task.
//   - A gang is a group of bundles that are placed together or not at all, such as a Ray placement group.
//   - A floor is a set of bundles that the cluster must be large enough to hold, whatever is running on it.
//   - A worker is stalled if it has waited for a machine for longer than its type allows.
package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/mix"
)

// roundsThatMayShrink is the number of packing rounds that may drop planned workers. Later rounds only add workers,
// which guarantees that the rounds end.
const roundsThatMayShrink = 4

// planner holds the working state of one call to [Make].
type planner struct {
	Input
	plan   Plan
	pools  []*pool // by priority, then in the cluster file's order
	byCost []*pool // by priority, then the cheapest first
	byName map[string]*pool
	heads  []*worker

	// These hold Input.Demand, prepared for packing.
	resources resourceIndex
	waiting   []*shape
	gangs     [][][]*shape // by gang, then by alternative
	floors    [][]*shape
}

// Make decides what to do now.
func Make(input Input) Plan {
	p := newPlanner(input)
	packed, minimum := p.packAll()
	p.keepWhatWouldReturn(packed)
	p.dropWhatWouldGo(packed)
	p.removeUnneeded()
	p.launch(packed, minimum)
	p.removeOutdated()
	p.explainAll(packed)
	for _, pool := range p.pools {
		p.wakeAt(p.Backoff[pool.Name].Until)
	}
	return p.plan
}

func newPlanner(input Input) *planner {
	p := &planner{
		Input:     input,
		plan:      Plan{Launches: map[string]int{}, Tallies: map[string]*Tally{}},
		byName:    map[string]*pool{},
		resources: resourceIndex{index: map[string]int{}, everywhere: input.Demand.Everywhere},
	}
	p.Solutions = cmp.Or(p.Solutions, &mix.Cache{})
	for i := range input.Types {
		p.addPool(&input.Types[i])
	}
	slices.SortStableFunc(p.pools, func(a, b *pool) int { return cmp.Compare(b.Priority, a.Priority) })
	p.groupWorkers()
	p.setCosts()
	return p
}

// packAll removes what is above the limits, and packs the demand. It also returns the new workers of the minimums.
func (p *planner) packAll() (_ *packing, minimum map[*pool]int) {
	p.removeSurplus()
	minimum = p.planMinimums()
	p.prepareDemand()
	return p.replaceDearIdle(p.packWithSpares(minimum), minimum), minimum
}

func (p *planner) addPool(t *Type) {
	added := &pool{Type: t, tally: &Tally{}}
	p.pools = append(p.pools, added)
	p.byName[t.Name] = added
	p.plan.Tallies[t.Name] = added.tally
}

// wakeAt asks for a new plan no later than t. It ignores a time that is not in the future, such as the zero time.
func (p *planner) wakeAt(t time.Time) {
	if t.After(p.Now) && (p.plan.Wake.IsZero() || t.Before(p.plan.Wake)) {
		p.plan.Wake = t
	}
}

func (p *planner) backingOff(pool *pool) bool { return p.Now.Before(p.Backoff[pool.Name].Until) }

// planMinimums returns how many new workers each pool needs to reach its minimum, as far as the cluster has room.
func (p *planner) planMinimums() map[*pool]int {
	minimum := map[*pool]int{}
	room, budget := p.MaxWorkers, p.WorkersBudget()
	for _, pool := range p.pools {
		n := count(pool.supply, func(w *worker) bool { return w.stage != stalled })
		room -= n
		budget -= pool.WorkerPrice() * float64(n)
	}
	for _, pool := range p.pools {
		missing := pool.Min - len(pool.supply)
		n := min(missing, room, pool.Affordable(budget))
		if noRoom := missing - max(room, 0); noRoom > 0 {
			p.explain(pool.Name, AtMaximum, "%d of its minimum of %d have no room: the cluster is at its maximum of %s",
				noRoom, pool.Min, plural(p.MaxWorkers, "worker"))
		} else if missing > max(n, 0) {
			p.explain(pool.Name, AtPriceCap, "%d of its minimum of %d have no room: %s",
				missing-n, pool.Min, p.describePriceCap(pool))
		}
		if n > 0 && !p.backingOff(pool) {
			minimum[pool] = n
			room -= n
			budget -= pool.WorkerPrice() * float64(n)
		}
	}
	return minimum
}

func (p *planner) prepareDemand() {
	p.waiting = p.prepareShapes(p.Demand.Waiting)
	for _, floor := range p.Demand.Floors {
		p.floors = append(p.floors, p.prepareShapes(floor.Requests))
	}
	for _, gang := range p.Demand.Gangs {
		var alternatives [][]*shape
		for _, requests := range gang.Alternatives {
			alternatives = append(alternatives, p.prepareShapes(requests))
		}
		p.gangs = append(p.gangs, alternatives)
	}
}

// packUntilStable finds the new workers that the minimums and the demand call for. Each round packs with the workers
// that the round before it planned, until a round plans exactly the workers that it was given.
func (p *planner) packUntilStable(minimum map[*pool]int) *packing {
	planned := minimum
	for round := 0; ; round++ {
		packed := p.pack(planned)
		next := maps.Clone(minimum)
		for pool, workers := range packed.planned {
			n := len(workers)
			if round < roundsThatMayShrink {
				n = count(workers, func(w *worker) bool { return w.needed })
			}
			if n > next[pool] {
				next[pool] = n
			}
		}
		if maps.Equal(planned, next) && !grew(packed, planned) {
			return packed
		}
		planned = next
	}
}

// grew reports whether a packing planned more workers for some pool than it was given.
func grew(packed *packing, planned map[*pool]int) bool {
	for pool, workers := range packed.planned {
		if len(workers) > planned[pool] {
			return true
		}
	}
	return false
}
