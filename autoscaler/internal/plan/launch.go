package plan

import (
	"math"

	"github.com/podscale/podscale/provider"
)

// minPendingAllowed is how many workers of a type may be pending however low upscaling_speed is. Ray uses this value.
const minPendingAllowed = 5

// launchLimits is what remains of the cluster-wide limits while a plan's launches are chosen.
type launchLimits struct {
	workers int     // under Input.MaxWorkers
	nodes   int     // under provider.MaxNodes
	budget  int     // nodes under Input.LaunchBudget
	price   float64 // under Input.MaxPrice
}

// launch adds to the plan as many of the planned workers as may start now. Outgoing workers still count against the
// maximums.
func (p *planner) launch(packed *packing, minimum map[*pool]int) {
	left := launchLimits{workers: p.MaxWorkers, nodes: provider.MaxNodes - len(p.heads), budget: p.LaunchBudget}
	left.price = p.WorkersBudget()
	for _, pool := range p.pools {
		existing := len(pool.supply) + pool.outgoing
		left.workers -= existing
		left.nodes -= existing * pool.Hosts
		left.price -= pool.WorkerPrice() * float64(existing)
	}
	// Minimums come first, so that another type's demand cannot take their room.
	for _, pool := range p.pools {
		p.launchUpTo(pool, minimum[pool], &left)
	}
	for _, pool := range p.pools {
		wanted := p.applyUpscalingSpeed(pool, packed.planned[pool], minimum[pool])
		p.launchUpTo(pool, wanted, &left)
	}
}

// launchUpTo raises a pool's launches towards wanted, as far as the limits allow, and subtracts them from the limits.
func (p *planner) launchUpTo(pool *pool, wanted int, left *launchLimits) {
	explain := func(code Code, message string) { p.explainOnce(Reason{Type: pool.Name, Code: code, Message: message}) }
	launched := p.plan.Launches[pool.Name]
	typeRoom := pool.Max - len(pool.supply) - pool.outgoing - launched
	n := min(wanted-launched, left.workers, left.nodes/pool.Hosts, typeRoom, pool.Affordable(left.price))
	if n < wanted-launched {
		explain(Paced, "launches wait for workers that are going to make room")
	}
	switch {
	case n <= 0:
		return
	case p.AwaitHead:
		p.plan.AwaitsHead = true
		explain(AwaitingHead, "workers start once the head is there for them to join")
		return
	case n*pool.Hosts > left.budget:
		n = left.budget / pool.Hosts
		p.plan.Paced = true
		explain(Paced, "launch_rate holds back the rest of its workers")
	}
	if n > 0 {
		p.plan.Launches[pool.Name] += n
		left.workers -= n
		left.nodes -= n * pool.Hosts
		left.budget -= n * pool.Hosts
		left.price -= pool.WorkerPrice() * float64(n)
	}
}

// applyUpscalingSpeed returns how many of a pool's planned workers upscaling_speed lets start, and adds a reason if
// that is not all of them. As in Ray, the workers for minimums and floors are exempt.
func (p *planner) applyUpscalingSpeed(pool *pool, planned []*worker, minimum int) int {
	if p.UpscalingSpeed == nil {
		return len(planned)
	}
	running := count(pool.supply, func(w *worker) bool { return w.stage <= idle })
	pending := len(pool.supply) - running
	forFloors := count(planned, func(w *worker) bool { return w.forFloor })
	allowed := max(minPendingAllowed, int(min(math.Ceil(*p.UpscalingSpeed*float64(running)), provider.MaxNodes)))
	n := max(allowed-pending, minimum, forFloors)
	if n < len(planned) {
		p.explain(pool.Name, Paced, "upscaling_speed allows %d pending at a time", allowed)
	}
	return min(n, len(planned))
}
