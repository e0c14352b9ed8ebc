package plan

import (
	"fmt"
	"slices"

	"github.com/podscale/podscale/provider"
)

// keepWhatWouldReturn marks as needed those workers that are about to go as unneeded, if the plan after their removal
// would launch the same type again. Packing is a search whose result depends on the workers that there are, so without
// this a cluster could launch and remove a worker for ever.
func (p *planner) keepWhatWouldReturn(packed *packing) {
	if !p.Demand.Known || len(p.waiting)+len(p.gangs)+len(p.floors) == 0 {
		return
	}
	going := map[*pool][]*worker{}
	isGone := map[string]bool{}
	for _, pool := range p.pools {
		for _, w := range pool.supply {
			mayIdle := w.stage == idle && w.idleFor < pool.IdleTimeout
			if w.needed || !w.removable || w.inMinimum || w.outdated || w.stage == stalled || mayIdle {
				continue
			}
			going[pool] = append(going[pool], w)
			for _, host := range w.hosts {
				isGone[host.ID] = true
			}
		}
	}
	if len(going) == 0 {
		return
	}
	input := p.Input
	input.Nodes = slices.DeleteFunc(slices.Clone(p.Nodes), func(n Node) bool { return isGone[n.ID] })
	next := newPlanner(input)
	repacked, _ := next.packAll()
	for pool, workers := range going {
		returning := len(repacked.planned[next.byName[pool.Name]]) - len(packed.planned[pool])
		for _, w := range workers[:min(max(returning, 0), len(workers))] {
			w.needed = true
		}
	}
}

// dropWhatWouldGo drops the planned workers that the next plan would withdraw. That can happen only while demand is
// short of room, since what is left out may then change with the workers that are pending.
func (p *planner) dropWhatWouldGo(packed *packing) {
	if len(packed.shortfalls) == 0 {
		return
	}
	input := p.Input
	input.Nodes = slices.Clip(p.Nodes)
	isNew := map[string]bool{}
	for _, pool := range p.pools {
		for i := range packed.planned[pool] {
			id := fmt.Sprint("planned ", i, " of ", pool.Name)
			isNew[id] = true
			host := Node{ID: id, Slice: id, Type: pool.Name, Revision: pool.Revision, State: provider.Pending}
			host.Since = p.Now
			input.Nodes = append(input.Nodes, slices.Repeat([]Node{host}, pool.Hosts)...)
		}
	}
	if len(isNew) == 0 {
		return
	}
	next := newPlanner(input)
	repacked, _ := next.packAll()
	next.keepWhatWouldReturn(repacked)
	for pool, planned := range packed.planned {
		wouldGo := func(w *worker) bool { return isNew[w.hosts[0].ID] && !w.needed && !w.inMinimum }
		packed.planned[pool] = planned[:len(planned)-count(next.byName[pool.Name].supply, wouldGo)]
	}
}
