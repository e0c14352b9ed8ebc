package plan

import "cmp"

// bin is one host with what is still free on it.
type bin struct {
	worker *worker
	labels map[string]string
	groups map[string]string
	total  []float64
	// free has room for what is available now, and then serves each floor in turn.
	available, free []float64
}

func (p *planner) binsOf(w *worker) []*bin {
	size := len(p.space.names)
	hosts := cmp.Or(len(w.hosts), w.pool.Hosts)
	bins, vectors := make([]*bin, hosts), make([]float64, 3*size*hosts)
	for i := range bins {
		b := &bin{worker: w, labels: w.pool.Labels, total: vectors[:size], available: vectors[size : 2*size], free: vectors[2*size : 3*size]}
		vectors, bins[i] = vectors[3*size:], b
		if i < len(w.hosts) && w.hosts[i].Member != nil {
			member := w.hosts[i].Member
			b.labels, b.groups = member.Labels, member.Groups
			p.space.fill(b.total, member.Total)
			p.space.fill(b.available, member.Available)
		} else {
			p.space.fill(b.total, w.pool.Resources)
			copy(b.available, b.total)
		}
		copy(b.free, b.total)
	}
	return bins
}

func (p *planner) existingBins(w *worker) []*bin {
	if w.bins == nil {
		w.bins = p.binsOf(w)
	}
	return w.bins
}

// blankWorker returns the nth new worker of a pool, with nothing on it. Each round of packing uses the same ones.
func (p *planner) blankWorker(pool *pool, n int) *worker {
	if n == len(pool.blanks) {
		pool.blanks = append(pool.blanks, &worker{pool: pool, stage: waiting})
	}
	w := pool.blanks[n]
	w.needed, w.forFloor = false, false
	for _, b := range p.existingBins(w) {
		copy(b.free, b.total)
	}
	return w
}
