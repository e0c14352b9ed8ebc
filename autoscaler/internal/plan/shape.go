package plan

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// accelerators names the resources that reserve a node type for work that needs them, as long as other types can do
// the rest.
var accelerators = []string{"GPU", "TPU", "neuron_cores", "HPU", "NPU"}

func hasAccelerator(resources Resources) bool {
	return slices.ContainsFunc(accelerators, func(name string) bool { return resources[name] > 0 })
}

// resourceIndex assigns a position in a vector to each resource that the demand names. Packing looks at each node many
// times, and vectors are much faster than maps.
type resourceIndex struct {
	names []string
	index map[string]int
	// everywhere is [Demand.Everywhere].
	everywhere Resources
}

// add returns the position of a resource, and assigns one if the resource is new.
func (s *resourceIndex) add(name string) int {
	i, known := s.index[name]
	if !known {
		i = len(s.names)
		s.index[name] = i
		s.names = append(s.names, name)
	}
	return i
}

// fill writes a host's resources into a vector, on top of those that every node has.
func (s *resourceIndex) fill(vector []float64, resources Resources) {
	for name, amount := range s.everywhere {
		if i, indexed := s.index[name]; indexed {
			vector[i] = amount
		}
	}
	if len(s.names) <= 2*len(resources) { // Lookups are much faster than ranging over a map.
		for i, name := range s.names {
			if amount, has := resources[name]; has {
				vector[i] = amount
			}
		}
		return
	}
	for name, amount := range resources {
		if i, indexed := s.index[name]; indexed {
			vector[i] = amount
		}
	}
}

// need is an amount of the resource at one position of a vector.
type need struct {
	index  int
	amount float64
}

// shape is a request that has been prepared for packing.
type shape struct {
	Request
	// text is the result of [Describe].
	text  string
	needs []need
	// pools lists the types whose new workers may be launched for this request.
	pools []*pool
}

// prepareShapes converts requests to shapes, in the order in which they should be placed.
func (p *planner) prepareShapes(requests []Request) []*shape {
	var shapes []*shape
	for _, request := range requests {
		s := &shape{Request: request, text: Describe(request)}
		for _, name := range slices.Sorted(maps.Keys(request.Resources)) {
			index := p.resources.add(name)
			if amount := request.Resources[name]; amount > 0 {
				s.needs = append(s.needs, need{index, amount})
			}
		}
		s.pools = p.poolsFor(s)
		shapes = append(shapes, s)
	}
	slices.SortStableFunc(shapes, hardestFirst)
	return shapes
}

// poolsFor returns the worker types that could hold a bundle. Types with accelerators are included only if no other
// type could.
func (p *planner) poolsFor(s *shape) []*pool {
	var pools []*pool
	for _, pool := range p.pools {
		if !pool.Head && pool.Revision != "" && s.allows(pool.Labels) && p.perHost(s, pool) > 0 {
			pools = append(pools, pool)
		}
	}
	plain := slices.DeleteFunc(slices.Clone(pools), func(pool *pool) bool { return hasAccelerator(pool.Resources) })
	if len(plain) > 0 {
		return plain
	}
	return pools
}

// hardestFirst sorts the most constrained and the largest shapes first, so that the small ones then fill the gaps.
func hardestFirst(a, b *shape) int {
	return cmp.Or(
		trueFirst(hasAccelerator(a.Resources), hasAccelerator(b.Resources)),
		cmp.Compare(len(a.pools), len(b.pools)),
		cmp.Compare(b.Resources["GPU"], a.Resources["GPU"]),
		cmp.Compare(b.Resources["CPU"], a.Resources["CPU"]),
		cmp.Compare(b.Resources["memory"], a.Resources["memory"]),
		cmp.Compare(a.text, b.text),
	)
}

// smallest returns a shape that needs the minimum of each resource over all shapes. A bin that cannot hold it cannot
// hold any of them.
func smallest(shapes []*shape) *shape {
	least := &shape{}
	for i, s := range shapes {
		if i == 0 {
			least.needs = slices.Clone(s.needs)
		}
		for j, common := range least.needs {
			least.needs[j].amount = 0
			if k := slices.IndexFunc(s.needs, func(n need) bool { return n.index == common.index }); k >= 0 {
				least.needs[j].amount = min(common.amount, s.needs[k].amount)
			}
		}
	}
	least.needs = slices.DeleteFunc(least.needs, func(n need) bool { return n.amount == 0 })
	return least
}

// allows reports whether a host with these labels satisfies at least one of the shape's selectors, or there are none.
func (s *shape) allows(labels map[string]string) bool {
	if len(s.Selectors) == 0 {
		return true
	}
	return slices.ContainsFunc(s.Selectors, func(selector Selector) bool { return selector.matches(labels) })
}

func (s Selector) matches(labels map[string]string) bool {
	for _, term := range s {
		value, set := labels[term.Key]
		listed := set && slices.Contains(term.Values, value)
		if listed == term.Not {
			return false
		}
	}
	return true
}

// times returns how many times amount fits into free, with a tolerance for floating-point error.
func times(free, amount float64) int {
	return int(min(free/amount+1e-9, math.MaxInt32))
}

// fits returns how many bundles, up to limit, a vector of free resources has room for.
func (s *shape) fits(free []float64, limit int) int {
	for _, need := range s.needs {
		if free[need.index] < need.amount*(1-1e-9) {
			return 0
		}
		limit = min(limit, times(free[need.index], need.amount))
	}
	return limit
}

// perHost returns how many bundles an empty host of a type can hold.
func (p *planner) perHost(s *shape, pool *pool) int {
	limit := math.MaxInt32
	if s.Apart != "" {
		limit = 1
	}
	for _, need := range s.needs {
		name := p.resources.names[need.index]
		limit = min(limit, times(cmp.Or(pool.Resources[name], p.resources.everywhere[name]), need.amount))
	}
	return limit
}

// utilization returns the fraction of a new worker that some bundles would use, averaged over its resources. Memory
// that the bundles do not ask for is not counted as waste, nor is the name of an accelerator, but any other unused
// resource is.
func utilization(s *shape, pool *pool, bundles int) float64 {
	sum := 0.0
	kinds := 0
	for name, amount := range pool.Resources {
		asked := s.Resources[name]
		isMemory := name == "memory" || name == "object_store_memory"
		if amount > 0 && (asked > 0 || !isMemory && !isDetected(name)) {
			sum += asked * float64(bundles) / (amount * float64(pool.Hosts))
			kinds++
		}
	}
	// The last digits of the sum depend on the map's random order. Round them off, so that they cannot decide a tie.
	return math.Round(sum/float64(max(kinds, 1))*1e6) / 1e6
}
