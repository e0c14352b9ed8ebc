package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// AcceleratorTypePrefix begins the name of the resource by which Ray asks for one model of accelerator.
const AcceleratorTypePrefix = "accelerator_type:"

// isDetected reports whether a resource is one that Ray gives a running node by itself, for its accelerator.
func isDetected(name string) bool {
	return strings.HasPrefix(name, AcceleratorTypePrefix) ||
		strings.HasPrefix(name, "TPU-") && strings.HasSuffix(name, "-head")
}

// acceleratorHint says what the file must state for a type to be launched for a request, if the request asks for an
// accelerator that no type is known to have. Otherwise it returns "".
func (p *planner) acceleratorHint(request Request) string {
	for _, name := range slices.Sorted(maps.Keys(request.Resources)) {
		has := func(pool *pool) bool { return !pool.Head && pool.Resources[name] > 0 }
		if isDetected(name) && !slices.ContainsFunc(p.pools, has) {
			return fmt.Sprintf("; if a type has this accelerator, add {%q: 1} to its resources", name)
		}
	}
	const label = "ray.io/accelerator-type"
	for _, term := range slices.Concat(request.Selectors...) {
		has := func(pool *pool) bool { return !pool.Head && Selector{term}.matches(pool.Labels) }
		if term.Key == label && len(term.Values) > 0 && !slices.ContainsFunc(p.pools, has) {
			return fmt.Sprintf("; if a type has this accelerator, add {%s: %q} to its labels", label, term.Values[0])
		}
	}
	return ""
}

// keepOneSliceResource takes a type's [Type.SliceResource] from the hosts of a worker that have not joined, except
// from one if no host that has joined has it.
func (p *planner) keepOneSliceResource(w *worker, bins []*bin) {
	if w.pool.SliceResource == "" {
		return
	}
	index, asked := p.resources.index[w.pool.SliceResource]
	if !asked {
		return
	}
	found := slices.ContainsFunc(w.hosts, func(host *Node) bool {
		return host.Member != nil && host.Member.Total[w.pool.SliceResource] > 0
	})
	for i, b := range bins {
		if i < len(w.hosts) && w.hosts[i].Member != nil {
			continue
		}
		if found {
			b.total[index], b.available[index], b.free[index] = 0, 0, 0
		}
		found = true
	}
}
