package plan

import (
	"fmt"
	"math"
	"slices"
)

// prepareMerged returns the waiting shapes together with those of the gangs whose bundles are all alike and may share a
// host. If all of them can be placed, each such gang is whole, and they are packed better than one gang at a time.
//
// Any other gang is placed by first fit, as Ray does it. Ray might never find a tighter packing, and would then wait.
func (p *planner) prepareMerged() (merged []*shape, isMerged []bool) {
	merged, isMerged = slices.Clone(p.waiting), make([]bool, len(p.gangs))
	for i, alternatives := range p.gangs {
		needsFirstFit := func(s *shape) bool {
			return len(s.pools) == 0 || s.Apart != "" || s.text != alternatives[0][0].text
		}
		if len(alternatives) == 0 || slices.ContainsFunc(alternatives[0], needsFirstFit) {
			continue
		}
		isMerged[i] = true
		for _, s := range alternatives[0] {
			all := *s
			all.Count = min(s.Count*p.Demand.Gangs[i].Count, math.MaxInt32)
			all.ofGang = true
			merged = append(merged, &all)
		}
	}
	slices.SortStableFunc(merged, hardestFirst)
	return merged, isMerged
}

// placeGangs places the groups of each gang that is not to be skipped, until one does not fit.
func (k *packing) placeGangs(skip []bool) {
	for i, alternatives := range k.gangs {
		if skip != nil && skip[i] {
			continue
		}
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
		left := k.place(s, s.Count)
		if left > 0 {
			return s
		}
	}
	return nil
}
