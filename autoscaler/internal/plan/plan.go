package plan

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/podscale/podscale/provider"
)

const (
	// Packing is repeated until it agrees with itself. After a few rounds it may only grow, so that it ends.
	roundsThatMayShrink = 4
	// leastPending is Ray's floor under upscaling_speed.
	leastPending = 5
)

type planner struct {
	Input
	plan   Plan
	pools  []*pool // by priority, then in the file's order
	byName map[string]*pool
	heads  []*worker

	space   space
	waiting []*shape
	gangs   [][][]*shape
	floors  [][]*shape
}

// Make decides what to do now.
func Make(input Input) Plan {
	p := &planner{
		Input: input, plan: Plan{Launches: map[string]int{}, Tallies: map[string]*Tally{}},
		byName: map[string]*pool{}, space: space{index: map[string]int{}, everywhere: input.Demand.Everywhere},
	}
	for i := range input.Types {
		p.addPool(&input.Types[i])
	}
	slices.SortStableFunc(p.pools, func(a, b *pool) int { return cmp.Compare(b.Priority, a.Priority) })
	p.gather()
	p.removeSurplus()
	packed, minimum := p.settle()
	p.removeUnneeded()
	p.launch(packed, minimum)
	p.roll()
	p.explainAll(packed)
	return p.plan
}

func (p *planner) addPool(t *Type) {
	added := &pool{Type: t, tally: &Tally{}}
	p.pools, p.byName[t.Name], p.plan.Tallies[t.Name] = append(p.pools, added), added, added.tally
}

// due reports whether a time has come, and else asks to be woken then.
func (p *planner) due(t time.Time) bool {
	if !t.After(p.Now) {
		return true
	}
	if p.plan.Wake.IsZero() || t.Before(p.plan.Wake) {
		p.plan.Wake = t
	}
	return false
}

func (p *planner) backingOff(pool *pool) bool { return !p.due(p.Backoff[pool.Name].Until) }

// settle finds the new workers that the minimums and the demand call for. It returns those of the minimums too.
func (p *planner) settle() (*packing, map[*pool]int) {
	minimum, room := map[*pool]int{}, p.MaxWorkers
	for _, pool := range p.pools {
		room -= count(pool.supply, func(w *worker) bool { return w.stage != stalled })
	}
	for _, pool := range p.pools {
		if short := pool.Min - len(pool.supply) - max(room, 0); short > 0 {
			p.explain(pool.Name, AtMaximum, "%d of its minimum of %d have no room: the cluster is at its maximum of %s", short, pool.Min, plural(p.MaxWorkers, "worker"))
		}
		if n := min(pool.Min-len(pool.supply), room); n > 0 && !p.backingOff(pool) {
			minimum[pool], room = n, room-n
		}
	}
	p.prepareDemand()
	planned := minimum
	for round := 0; ; round++ {
		packed, next := p.pack(planned), maps.Clone(minimum)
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
			return packed, minimum
		}
		planned = next
	}
}

func grew(packed *packing, planned map[*pool]int) bool {
	for pool, workers := range packed.planned {
		if len(workers) > planned[pool] {
			return true
		}
	}
	return false
}

func (p *planner) prepareDemand() {
	p.waiting = p.shapes(p.Demand.Waiting)
	for _, floor := range p.Demand.Floors {
		p.floors = append(p.floors, p.shapes(floor.Requests))
	}
	for _, gang := range p.Demand.Gangs {
		var alternatives [][]*shape
		for _, requests := range gang.Alternatives {
			alternatives = append(alternatives, p.shapes(requests))
		}
		p.gangs = append(p.gangs, alternatives)
	}
}

// launch takes as many of the planned workers as may start now. Those on their way out still take up room.
func (p *planner) launch(packed *packing, minimum map[*pool]int) {
	room, budget, nodeRoom := p.MaxWorkers, p.LaunchBudget, provider.MaxNodes-len(p.heads)
	for _, pool := range p.pools {
		room -= len(pool.supply) + pool.going
		nodeRoom -= (len(pool.supply) + pool.going) * pool.Hosts
	}
	// Minimums come first, so that another type's demand cannot take their room.
	for _, onlyMinimum := range []bool{true, false} {
		for _, pool := range p.pools {
			launched, wanted := p.plan.Launches[pool.Name], minimum[pool]
			if !onlyMinimum {
				wanted = p.withinSpeed(pool, packed.planned[pool], wanted)
			}
			n := min(wanted-launched, room, nodeRoom/pool.Hosts, pool.Max-len(pool.supply)-pool.going-launched)
			if n < wanted-launched {
				p.explainOnce(pool.Name, Paced, "launches wait for workers that are going to make room")
			}
			switch {
			case n <= 0:
				continue
			case p.AwaitHead:
				p.explainOnce(pool.Name, AwaitingHead, "workers start once the head is there for them to join")
				continue
			case n*pool.Hosts > budget:
				n, p.plan.Paced = budget/pool.Hosts, true
				p.explainOnce(pool.Name, Paced, "launch_rate holds back the rest of its workers")
			}
			if n > 0 {
				p.plan.Launches[pool.Name], room, budget, nodeRoom = launched+n, room-n, budget-n*pool.Hosts, nodeRoom-n*pool.Hosts
			}
		}
	}
}

// withinSpeed applies upscaling_speed. As in Ray, minimums and floors are exempt.
func (p *planner) withinSpeed(pool *pool, planned []*worker, minimum int) int {
	if p.UpscalingSpeed == nil {
		return len(planned)
	}
	running := count(pool.supply, func(w *worker) bool { return w.stage <= idle })
	allowed := max(leastPending, int(min(math.Ceil(*p.UpscalingSpeed*float64(running)), provider.MaxNodes)))
	n := max(allowed-(len(pool.supply)-running), minimum, count(planned, func(w *worker) bool { return w.forFloor }))
	if n < len(planned) {
		p.explain(pool.Name, Paced, "upscaling_speed allows %d pending at a time", allowed)
	}
	return min(n, len(planned))
}
