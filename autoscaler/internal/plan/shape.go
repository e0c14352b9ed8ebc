package plan

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// accelerators are the resources whose nodes are kept for work that needs them.
var accelerators = []string{"GPU", "TPU", "neuron_cores", "HPU", "NPU"}

func hasAccelerator(resources Resources) bool {
	return slices.ContainsFunc(accelerators, func(name string) bool { return resources[name] > 0 })
}

// space gives each resource that is asked for a place in a vector, since packing looks at each node many times.
type space struct {
	names      []string
	index      map[string]int
	everywhere Resources
}

func (s *space) fill(vector []float64, resources Resources) {
	for name, amount := range s.everywhere {
		if i, asked := s.index[name]; asked {
			vector[i] = amount
		}
	}
	if len(s.names) <= 2*len(resources) { // looking up is much faster than ranging over a map
		for i, name := range s.names {
			if amount, has := resources[name]; has {
				vector[i] = amount
			}
		}
		return
	}
	for name, amount := range resources {
		if i, asked := s.index[name]; asked {
			vector[i] = amount
		}
	}
}

type need struct {
	index  int
	amount float64
}

// shape is a request made ready for packing.
type shape struct {
	Request
	text  string
	needs []need
	// pools could hold it, and are allowed to.
	pools []*pool
}

func (p *planner) shapes(requests []Request) []*shape {
	var shapes []*shape
	for _, request := range requests {
		s := &shape{Request: request, text: Describe(request)}
		for _, name := range slices.Sorted(maps.Keys(request.Resources)) {
			if _, known := p.space.index[name]; !known {
				p.space.index[name], p.space.names = len(p.space.names), append(p.space.names, name)
			}
			if amount := request.Resources[name]; amount > 0 {
				s.needs = append(s.needs, need{p.space.index[name], amount})
			}
		}
		for _, pool := range p.pools {
			if !pool.Head && pool.Revision != "" && s.allows(pool.Labels) && p.perHost(s, pool) > 0 {
				s.pools = append(s.pools, pool)
			}
		}
		if plain := slices.DeleteFunc(slices.Clone(s.pools), func(pool *pool) bool { return hasAccelerator(pool.Resources) }); len(plain) > 0 {
			s.pools = plain
		}
		shapes = append(shapes, s)
	}
	// The choosiest and largest go first; the small ones then fill the gaps.
	slices.SortStableFunc(shapes, func(a, b *shape) int {
		return cmp.Or(trueFirst(hasAccelerator(a.Resources), hasAccelerator(b.Resources)), cmp.Compare(len(a.pools), len(b.pools)),
			cmp.Compare(b.Resources["GPU"], a.Resources["GPU"]), cmp.Compare(b.Resources["CPU"], a.Resources["CPU"]),
			cmp.Compare(b.Resources["memory"], a.Resources["memory"]), cmp.Compare(a.text, b.text))
	})
	return shapes
}

// smallest returns a shape that fits wherever any of some shapes does.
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

func (s *shape) allows(labels map[string]string) bool {
	return len(s.Selectors) == 0 || slices.ContainsFunc(s.Selectors, func(selector Selector) bool {
		return !slices.ContainsFunc(selector, func(term Term) bool {
			value, set := labels[term.Key]
			return (set && slices.Contains(term.Values, value)) == term.Not
		})
	})
}

// times is how often an amount fits, forgiving the rounding of fractions.
func times(free, amount float64) int {
	return int(min(free/amount+1e-9, math.MaxInt32))
}

// fits is how many bundles, up to most, a vector of free resources has room for.
func (s *shape) fits(free []float64, most int) int {
	for _, need := range s.needs {
		if free[need.index] < need.amount*(1-1e-9) {
			return 0
		}
		most = min(most, times(free[need.index], need.amount))
	}
	return most
}

// perHost is how many bundles an empty host of a type holds.
func (p *planner) perHost(s *shape, pool *pool) int {
	most := math.MaxInt32
	if s.Apart != "" {
		most = 1
	}
	for _, need := range s.needs {
		name := p.space.names[need.index]
		most = min(most, times(cmp.Or(pool.Resources[name], p.space.everywhere[name]), need.amount))
	}
	return most
}

// use is the share of a new worker that some bundles would occupy. Spare memory is no waste; anything else is.
func use(s *shape, pool *pool, bundles int) float64 {
	sum, kinds := 0.0, 0
	for name, amount := range pool.Resources {
		if asked := s.Resources[name]; amount > 0 && (asked > 0 || name != "memory" && name != "object_store_memory") {
			sum, kinds = sum+asked*float64(bundles)/(amount*float64(pool.Hosts)), kinds+1
		}
	}
	return math.Round(sum/float64(max(kinds, 1))*1e6) / 1e6 // a sum in map order must not decide a tie
}
