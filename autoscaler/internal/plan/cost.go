package plan

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// These weigh one resource against another where there are no prices. They are in the proportions of a cloud's rates.
const (
	cpuWeight         = 0.0316
	gibibyteWeight    = 0.00424
	acceleratorWeight = 0.95
	// tieWeight is small enough to decide only between equals: for fewer resources, and then for fewer workers.
	tieWeight = 1e-5
)

// setCosts gives each pool the cost that packing minimises, and orders the pools by it. A type without a price gets
// one in proportion to its resources.
func (p *planner) setCosts() {
	most := map[string]float64{}
	for _, pool := range p.pools {
		for name, amount := range pool.Resources {
			most[name] = max(most[name], amount)
		}
	}
	var prices, pricedWeights float64
	for _, pool := range p.pools {
		pool.cost = weigh(pool.Resources, most) * float64(pool.Hosts)
		if pool.WorkerPrice() > 0 && !pool.Head {
			prices += pool.WorkerPrice()
			pricedWeights += pool.cost
		}
	}
	rate := 1.0
	if prices > 0 {
		rate = prices / pricedWeights
	}
	for _, pool := range p.pools {
		pool.cost *= rate
		if pool.Price != nil {
			pool.cost = pool.WorkerPrice() + pool.cost*tieWeight
		}
		pool.cost += rate * cpuWeight * tieWeight
	}
	p.byCost = slices.Clone(p.pools)
	slices.SortStableFunc(p.byCost, func(a, b *pool) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.cost, b.cost))
	})
}

// weigh adds up a host's resources. The most that any type has of a resource of its own weighs as much as a CPU.
func weigh(resources, most Resources) float64 {
	sum := cpuWeight * tieWeight
	for _, name := range slices.Sorted(maps.Keys(resources)) { // A sum's last digits depend on its order.
		switch amount := resources[name]; {
		case amount <= 0 || name == "object_store_memory" || isDetected(name):
		case name == "CPU":
			sum += amount * cpuWeight
		case name == "memory":
			sum += amount / (1 << 30) * gibibyteWeight
		case slices.Contains(Accelerators, name):
			sum += amount * acceleratorWeight
		default:
			sum += amount / most[name] * cpuWeight
		}
	}
	return sum
}

// WorkerPrice returns the price of one worker, or 0 if that is not known.
func (t *Type) WorkerPrice() float64 {
	if t.Price == nil {
		return 0
	}
	return *t.Price * float64(t.Hosts)
}

// WorkersBudget returns what the workers may cost together. The head counts even while it is missing.
func (in *Input) WorkersBudget() float64 {
	if in.MaxPrice == nil {
		return math.Inf(1)
	}
	budget := *in.MaxPrice
	for i := range in.Nodes {
		if alive(&in.Nodes[i]) {
			budget -= in.Nodes[i].Surcharge
		}
	}
	for i := range in.Types {
		if t := &in.Types[i]; t.Head {
			budget -= t.WorkerPrice()
		}
	}
	return budget
}

// Affordable returns how many workers of a type a budget pays for.
func (t *Type) Affordable(budget float64) int {
	if t.WorkerPrice() == 0 {
		return math.MaxInt32
	}
	return times(max(budget, 0), t.WorkerPrice())
}
