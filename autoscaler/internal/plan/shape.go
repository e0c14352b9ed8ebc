package plan

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/podscale/podscale/autoscaler/internal/mix"
)

// Accelerators names the resources that reserve a node type for work that needs them, as long as other types can do
// the rest.
var Accelerators = []string{"GPU", "TPU", "neuron_cores", "HPU", "NPU"}

func hasAccelerator(resources Resources) bool {
	return slices.ContainsFunc(Accelerators, func(name string) bool { return resources[name] > 0 })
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

// shape is a request that has been prepared for packing.
type shape struct {
	Request
	// text is the result of [Describe].
	text  string
	needs mix.Shape
	// pools lists the types whose new workers may be launched for this request.
	pools []*pool
	// ofGang marks the bundles of a gang that are placed among those that wait.
	ofGang bool
}

// prepareShapes converts requests to shapes, in the order in which they should be placed.
func (p *planner) prepareShapes(requests []Request) []*shape {
	var shapes []*shape
	for _, request := range requests {
		s := &shape{Request: request, text: Describe(request)}
		for _, name := range slices.Sorted(maps.Keys(request.Resources)) {
			index := p.resources.add(name)
			if amount := request.Resources[name]; amount > 0 {
				s.needs = append(s.needs, mix.Need{Index: index, Amount: amount})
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

// smallest returns the minimum of each resource over all shapes. A bin that cannot hold that cannot hold any of them.
func smallest(shapes []*shape) mix.Shape {
	least := slices.Clone(shapes[0].needs)
	for _, s := range shapes {
		for j, common := range least {
			least[j].Amount = 0
			if k := slices.IndexFunc(s.needs, func(n mix.Need) bool { return n.Index == common.Index }); k >= 0 {
				least[j].Amount = min(common.Amount, s.needs[k].Amount)
			}
		}
	}
	return slices.DeleteFunc(least, func(n mix.Need) bool { return n.Amount == 0 })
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

// perHost returns how many bundles an empty host of a type can hold.
func (p *planner) perHost(s *shape, pool *pool) int {
	limit := math.MaxInt32
	if s.Apart != "" {
		limit = 1
	}
	for _, need := range s.needs {
		name := p.resources.names[need.Index]
		limit = min(limit, times(cmp.Or(pool.Resources[name], p.resources.everywhere[name]), need.Amount))
	}
	return limit
}
