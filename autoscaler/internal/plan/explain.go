package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/podscale/podscale/internal/price"
)

// maxObstacles is the most node types that one message about unmet demand names.
const maxObstacles = 3

// explain adds a reason to the plan.
func (p *planner) explain(nodeType string, code Code, format string, args ...any) {
	p.plan.Reasons = append(p.plan.Reasons, Reason{Type: nodeType, Code: code, Message: fmt.Sprintf(format, args...)})
}

// explainOnce adds a reason to the plan, unless the plan already has it.
func (p *planner) explainOnce(reason Reason) {
	if !slices.Contains(p.plan.Reasons, reason) {
		p.plan.Reasons = append(p.plan.Reasons, reason)
	}
}

// explainAll fills in the plan's tallies, and the reasons why workers are not running or demand is not met.
func (p *planner) explainAll(packed *packing) {
	if p.Demand.Known {
		p.plan.Infeasible = packed.infeasible
	}
	afterBackoffs := p.packWithoutBackoffs(packed)
	for _, pool := range p.pools {
		if p.backingOff(pool) {
			p.tally(pool, len(afterBackoffs.planned[pool]))
		} else {
			p.tally(pool, len(packed.planned[pool]))
		}
		p.explainStuckNodes(pool)
		p.explainBackoff(pool)
		packed.explainMissingSpares(pool)
	}
	for _, short := range packed.shortfalls {
		p.plan.Reasons = append(p.plan.Reasons, packed.shortfallReason(short))
	}
	if afterBackoffs == packed {
		return
	}
	// This demand will still be unmet when the back-offs have ended.
	for _, short := range afterBackoffs.shortfalls {
		p.explainOnce(afterBackoffs.shortfallReason(short))
	}
}

// packWithoutBackoffs continues a packing as if no type were backing off. It returns packed itself if that would
// change nothing.
func (p *planner) packWithoutBackoffs(packed *packing) *packing {
	if len(packed.shortfalls) == 0 || !slices.ContainsFunc(p.pools, p.backingOff) {
		return packed
	}
	planned := map[*pool]int{}
	for pool, workers := range packed.planned {
		planned[pool] = len(workers)
	}
	withoutBackoffs := *p
	withoutBackoffs.Backoff = nil
	return withoutBackoffs.pack(planned)
}

// tally counts a pool's workers, given the number of new ones that are planned.
func (p *planner) tally(pool *pool, planned int) {
	t := pool.tally
	t.Draining = pool.outgoing
	t.Wanted = max(pool.Min, min(pool.Max, len(pool.supply)+planned))
	for _, w := range pool.supply {
		switch {
		case w.stage == idle:
			t.Running++
			t.Idle++
		case w.stage == busy:
			t.Running++
		case w.stage == starting && !p.Demand.Known && w.hosts[0].WasMember:
			// The worker had joined before the framework stopped responding.
			t.Running++
		default:
			t.Pending++
		}
	}
}

func (p *planner) explainBackoff(pool *pool) {
	b := p.Backoff[pool.Name]
	switch {
	case p.backingOff(pool):
		p.explain(pool.Name, b.Code, "backing off until %s: %s", FormatTime(b.Until), b.Message)
	case b.Strikes > 0 && pool.tally.Running < pool.tally.Wanted:
		p.explain(pool.Name, Retrying, "to be tried again after this: %s", b.Message)
	}
}

// shortfallReason says why some demand could not be placed.
func (k *packing) shortfallReason(short shortfall) Reason {
	s := short.blocked
	reason := Reason{
		Code:    FitsNoType,
		Source:  short.source,
		Message: fmt.Sprintf("demand for %s (%s) ", short.what, short.source),
	}
	switch {
	case k.isInfeasible(s):
		reason.Message += "fits no type: no worker type has " + Describe(s.Request) + k.acceleratorHint(s.Request)
	case len(s.pools) == 0:
		reason.Message += "waits for a node that is in use, since it fits no type of worker"
	default:
		var obstacles []string
		for i, pool := range s.pools {
			code, obstacle := k.obstacle(pool)
			// Prefer the code of a back-off to that of a maximum: a back-off ends, so the demand may still be met.
			if i == 0 || isLimit(reason.Code) && (!isLimit(code) || code == AtPriceCap) {
				reason.Type = pool.Name
				reason.Code = code
			}
			if i < maxObstacles {
				obstacles = append(obstacles, obstacle)
			}
		}
		reason.Message += "has no room: " + strings.Join(slices.Compact(obstacles), "; ")
	}
	return reason
}

// obstacle says why a pool cannot grow.
func (k *packing) obstacle(pool *pool) (Code, string) {
	switch {
	case k.backingOff(pool):
		code := k.Backoff[pool.Name].Code
		return code, fmt.Sprintf("%s is backing off (%s)", pool.Name, code)
	case k.MaxPrice != nil && pool.Affordable(k.budget) < min(k.room, k.typeRoom(pool)):
		return AtPriceCap, k.describePriceCap(pool)
	case k.MaxWorkers < pool.Max || k.room <= 0 && k.typeRoom(pool) > 0:
		return AtMaximum, fmt.Sprintf("the cluster is at its maximum of %s", plural(k.MaxWorkers, "worker"))
	case pool.Capped:
		return AtMaximum, fmt.Sprintf("%s is at its maximum of %d, set by a scale call", pool.Name, pool.Max)
	}
	return AtMaximum, fmt.Sprintf("%s is at its maximum of %d", pool.Name, pool.Max)
}

func isLimit(code Code) bool { return code == AtMaximum || code == AtPriceCap }

func (p *planner) describePriceCap(pool *pool) string {
	return fmt.Sprintf("more of %s, at %s an hour each, would pass the max_price_per_hour of %s",
		pool.Name, price.Format(pool.WorkerPrice()), price.Format(*p.MaxPrice))
}
