package plan

import (
	"fmt"
	"slices"
)

// packing is one attempt to place all of the demand on workers.
type packing struct {
	*planner
	// bins holds the hosts of the head and of all workers that are neither stalled nor spare, the most valuable first.
	bins []*bin
	// stalledBins holds the hosts of stalled workers. They are used only if no other worker can be added.
	stalledBins []*bin
	// planned holds the workers that would have to be launched.
	planned map[*pool][]*worker
	// room is how many more workers the cluster's maximum allows, if the stalled workers that are not needed go.
	room int
	// budget is the same for the cap on the price.
	budget float64
	// spares counts the spare workers that each pool has so far.
	spares map[*pool]int
	// setAside counts the workers that are left out as if they had gone.
	setAside map[*pool]int
	// antiAffinity records where the bundles of each [Request.Apart] group have been placed.
	antiAffinity map[groupOnBin]bool

	// inGang is set while a gang is being placed. undo then collects functions that reverse each step.
	inGang bool
	undo   []func()
	// inFloor is set while floors are being placed.
	inFloor bool

	shortfalls []shortfall
	infeasible Demand
}

type groupOnBin struct {
	bin   *bin
	group string
}

// shortfall is demand that could not be placed.
type shortfall struct {
	what, source string
	// blocked is the request for which there was no room.
	blocked *shape
}

// pack places the demand on the existing workers and on a given number of planned ones, and plans more if it must.
//
// The planned workers take the same position in the order of bins that they will have once they are pending. That
// makes the next plan agree with this one.
func (p *planner) pack(planned map[*pool]int) *packing {
	merged, isMerged := p.prepareMerged()
	k := p.packAs(planned, merged, isMerged)
	if slices.ContainsFunc(k.shortfalls, func(short shortfall) bool { return short.blocked.ofGang }) {
		return p.packAs(planned, p.waiting, nil)
	}
	return k
}

// packAs is pack, with the gangs that isMerged marks among the waiting shapes.
func (p *planner) packAs(planned map[*pool]int, waiting []*shape, isMerged []bool) *packing {
	k := &packing{
		planner:      p,
		planned:      map[*pool][]*worker{},
		antiAffinity: map[groupOnBin]bool{},
		spares:       map[*pool]int{},
		setAside:     map[*pool]int{},
		room:         p.MaxWorkers,
		budget:       p.WorkersBudget(),
	}
	for _, head := range p.heads {
		k.bins = append(k.bins, p.binsOf(head)...)
	}
	for _, stage := range []stage{busy, idle, starting, scheduled, unscheduled, stalled} {
		for _, pool := range p.byCost {
			k.addExisting(pool, stage)
			if stage == unscheduled {
				k.addPlanned(pool, planned[pool])
			}
		}
	}
	k.placeFloors()
	k.resetFree(func(b *bin) []float64 { return b.available })
	k.placeGangs(isMerged)
	k.infeasible.Waiting = k.placeEach(waiting, SourceWaiting)
	k.addSpares()
	return k
}

// addExisting adds the bins of a pool's workers that are at one stage, and counts those workers against the limits.
func (k *packing) addExisting(pool *pool, stage stage) {
	for i, w := range pool.supply {
		if w.stage != stage {
			continue
		}
		w.needed, w.forFloor, w.inMinimum = false, false, i < pool.Min
		if w.setAside {
			k.setAside[pool]++
			continue
		}
		switch isSpare := k.setAsideAsSpare(w); {
		case isSpare:
			k.reserve(pool, 1)
		case stage != stalled:
			k.bins = append(k.bins, k.binsOf(w)...)
			k.reserve(pool, 1)
		default:
			// A stalled worker gives up its room, unless the type's minimum needs it or it cannot be removed.
			k.stalledBins = append(k.stalledBins, k.binsOf(w)...)
			if w.inMinimum || !w.removable {
				w.needed = true
				k.reserve(pool, 1)
			}
		}
	}
}

func (k *packing) addPlanned(pool *pool, workers int) {
	for range workers {
		w := k.reserveWorker(pool)
		isSpare := k.setAsideAsSpare(w)
		if !isSpare {
			k.bins = append(k.bins, w.bins...)
		}
	}
}

// reserve counts some workers against the cluster's maximum and its cap on the price. A negative number frees them.
func (k *packing) reserve(pool *pool, workers int) {
	k.room -= workers
	k.budget -= pool.WorkerPrice() * float64(workers)
}

// hasRoomFor reports whether those two limits allow one more worker of a pool.
func (k *packing) hasRoomFor(pool *pool) bool { return k.room > 0 && pool.Affordable(k.budget) > 0 }

// resetFree sets the free resources of every bin to one of its other vectors.
func (k *packing) resetFree(to func(*bin) []float64) {
	for _, bins := range [][]*bin{k.bins, k.stalledBins} {
		for _, b := range bins {
			copy(b.free, to(b))
		}
	}
}

// placeFloors places each floor on the workers' total resources, independently of the other floors.
func (k *packing) placeFloors() {
	k.inFloor = true
	for i, shapes := range k.floors {
		source := k.Demand.Floors[i].Source
		k.resetFree(func(b *bin) []float64 { return b.total })
		infeasible := k.placeEach(shapes, source)
		if len(infeasible) > 0 {
			k.infeasible.Floors = append(k.infeasible.Floors, Floor{Source: source, Requests: infeasible})
		}
	}
	k.inFloor = false
}

// placeEach places as many bundles of each shape as it can, and returns the requests that could never be placed.
func (k *packing) placeEach(shapes []*shape, source string) (infeasible []Request) {
	if len(shapes) == 0 {
		return nil
	}
	remaining := k.placeCheaply(shapes)
	for i, s := range shapes {
		left := k.place(s, remaining[i])
		if left <= 0 {
			continue
		}
		what := fmt.Sprintf("%d × %s", left, s.text)
		k.shortfalls = append(k.shortfalls, shortfall{what: what, source: source, blocked: s})
		if k.isInfeasible(s) {
			infeasible = append(infeasible, s.Request)
		}
	}
	return infeasible
}

// isInfeasible reports whether a bundle fits neither a new worker of any type, nor any existing host even when empty.
func (k *packing) isInfeasible(s *shape) bool {
	couldHold := func(b *bin) bool { return s.needs.Fits(b.total, 1) > 0 && s.allows(b.labels) }
	return len(s.pools) == 0 && !slices.ContainsFunc(k.bins, couldHold)
}
