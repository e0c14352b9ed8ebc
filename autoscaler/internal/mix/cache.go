package mix

import (
	"reflect"
	"slices"
)

// cacheSize is more than the number of problems in a usual plan.
const cacheSize = 32

// Cache remembers the latest solutions, since one pass mostly has the problems of the pass before it.
// Its zero value is ready, and it changes no result.
type Cache struct {
	entries []entry
}

type entry struct {
	problem Problem
	loads   []Load
}

// Solve is [Problem.Solve]. The caller must change neither the problem's slices nor the result afterwards.
func (c *Cache) Solve(p Problem) []Load {
	for _, e := range slices.Backward(c.entries) {
		if slices.Equal(e.problem.Counts, p.Counts) && reflect.DeepEqual(e.problem, p) {
			return e.loads
		}
	}
	loads := p.Solve()
	if len(c.entries) == cacheSize {
		c.entries = slices.Delete(c.entries, 0, 1)
	}
	c.entries = append(c.entries, entry{p, loads})
	return loads
}
