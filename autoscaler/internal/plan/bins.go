package plan

import "cmp"

// bin is one host, as bin packing sees it. Its resource vectors are laid out by the planner's resourceIndex.
type bin struct {
	worker *worker
	labels map[string]string
	// groups has a key for each placement group that already has a bundle on this host.
	groups map[string]string
	// total is the host's capacity, and available is the part of it that running work does not use.
	total, available []float64
	// free is what packing has not used yet. It is reset to total for each floor, and to available for other demand.
	free []float64
}

// newBins returns one bin for each host of a worker. A host that has not joined yet gets the resources of its type.
func (p *planner) newBins(w *worker) []*bin {
	size := len(p.resources.names)
	hosts := cmp.Or(len(w.hosts), w.pool.Hosts)
	bins := make([]*bin, hosts)
	vectors := make([]float64, 3*size*hosts) // one allocation for all of the worker's vectors
	for i := range bins {
		b := &bin{
			worker:    w,
			labels:    w.pool.Labels,
			total:     vectors[:size],
			available: vectors[size : 2*size],
			free:      vectors[2*size : 3*size],
		}
		bins[i] = b
		vectors = vectors[3*size:]
		if i < len(w.hosts) && w.hosts[i].Member != nil {
			member := w.hosts[i].Member
			b.labels = member.Labels
			b.groups = member.Groups
			p.resources.fill(b.total, member.Total)
			p.resources.fill(b.available, member.Available)
		} else {
			p.resources.fill(b.total, w.pool.Resources)
			copy(b.available, b.total)
		}
		copy(b.free, b.total)
	}
	p.keepOneSliceResource(w, bins)
	return bins
}

// binsOf returns a worker's bins, which it creates at first use.
func (p *planner) binsOf(w *worker) []*bin {
	if w.bins == nil {
		w.bins = p.newBins(w)
	}
	return w.bins
}

// emptyWorker returns the nth planned worker of a pool, with nothing placed on it. Every round of packing reuses the
// same workers, to save allocations.
func (p *planner) emptyWorker(pool *pool, n int) *worker {
	if n == len(pool.reusable) {
		pool.reusable = append(pool.reusable, &worker{pool: pool, stage: unscheduled})
	}
	w := pool.reusable[n]
	w.spare = false
	w.needed, w.forFloor, w.inMinimum = false, false, len(pool.supply)+n < pool.Min
	for _, b := range p.binsOf(w) {
		copy(b.free, b.total)
	}
	return w
}
