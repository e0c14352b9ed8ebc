package plan

import (
	"fmt"
	"slices"
)

// packing is one attempt to place all of the demand on workers, by first fit.
type packing struct {
	*planner
	// bins holds the hosts of the head and of all workers that are not stalled, in the order in which they are filled.
	bins []*bin
	// notFull is bins without those that are known to be full.
	notFull []*bin
	// stalledBins holds the hosts of stalled workers. They are used only if no other worker can be added.
	stalledBins []*bin
	// planned holds the workers that would have to be launched.
	planned map[*pool][]*worker
	// room is how many more workers the cluster's maximum allows, if the stalled workers that are not needed go.
	room int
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
	k := &packing{
		planner:      p,
		planned:      map[*pool][]*worker{},
		antiAffinity: map[groupOnBin]bool{},
		room:         p.MaxWorkers,
	}
	for _, head := range p.heads {
		k.bins = append(k.bins, p.binsOf(head)...)
	}
	for _, stage := range []stage{busy, idle, starting, scheduled, unscheduled, stalled} {
		for _, pool := range p.pools {
			k.addExisting(pool, stage)
			if stage == unscheduled {
				for range planned[pool] {
					k.planWorker(pool)
				}
			}
		}
	}
	k.placeFloors()
	k.resetFree(func(b *bin) []float64 { return b.available })
	k.placeGangs()
	k.infeasible.Waiting = k.placeEach(k.waiting, SourceWaiting)
	return k
}

// addExisting adds the bins of a pool's workers that are at one stage, and counts those workers against the maximum.
func (k *packing) addExisting(pool *pool, stage stage) {
	for i, w := range pool.supply {
		if w.stage != stage {
			continue
		}
		w.needed, w.forFloor = false, false
		if stage != stalled {
			k.bins = append(k.bins, k.binsOf(w)...)
			k.room--
			continue
		}
		// A stalled worker gives up its room, unless the type's minimum needs it or it cannot be removed.
		k.stalledBins = append(k.stalledBins, k.binsOf(w)...)
		if i < pool.Min || !w.removable {
			w.needed = true
			k.room--
		}
	}
}

// resetFree sets the free resources of every bin to one of its other vectors.
func (k *packing) resetFree(to func(*bin) []float64) {
	k.notFull = append(k.notFull[:0], k.bins...)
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

// placeGangs places the groups of each gang, until one does not fit.
func (k *packing) placeGangs() {
	for i, alternatives := range k.gangs {
		gang := k.Demand.Gangs[i]
		for ; gang.Count > 0; gang.Count-- {
			blocked := k.placeGang(alternatives)
			if blocked == nil {
				continue
			}
			what := fmt.Sprintf("%d × [%s]", gang.Count, DescribeGroup(gang))
			k.shortfalls = append(k.shortfalls, shortfall{what: what, source: SourceGangs, blocked: blocked})
			if k.isInfeasible(blocked) {
				k.infeasible.Gangs = append(k.infeasible.Gangs, gang)
			}
			break
		}
	}
}

// placeEach places as many bundles of each shape as it can, and returns the requests that could never be placed.
func (k *packing) placeEach(shapes []*shape, source string) (infeasible []Request) {
	least := smallest(shapes)
	for i, s := range shapes {
		// In a large cluster most bins are full. Drop them now and then, so that later shapes need not look at them.
		if i%4 == 0 {
			k.notFull = slices.DeleteFunc(k.notFull, func(b *bin) bool { return least.fits(b.free, 1) == 0 })
		}
		left := k.place(s)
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
	couldHold := func(b *bin) bool { return s.fits(b.total, 1) > 0 && s.allows(b.labels) }
	return len(s.pools) == 0 && !slices.ContainsFunc(k.bins, couldHold)
}

// placeGang places all bundles of the first alternative that fits. If none fits, it changes nothing and returns a
// request for which there was no room, preferring one that some node type could hold.
func (k *packing) placeGang(alternatives [][]*shape) (blocked *shape) {
	k.inGang = true
	defer func() {
		k.inGang = false
		k.undo = nil
	}()
	for _, shapes := range alternatives {
		unplaced := k.placeUntilBlocked(shapes)
		if unplaced == nil {
			return nil
		}
		for _, undo := range slices.Backward(k.undo) {
			undo()
		}
		k.undo = nil
		if blocked == nil || len(blocked.pools) == 0 {
			blocked = unplaced
		}
	}
	return blocked
}

// placeUntilBlocked places shapes in order, and returns the first that did not fit completely, or nil.
func (k *packing) placeUntilBlocked(shapes []*shape) *shape {
	for _, s := range shapes {
		left := k.place(s)
		if left > 0 {
			return s
		}
	}
	return nil
}
