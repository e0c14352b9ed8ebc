package gang

import (
	"cmp"
	"slices"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/provider"
)

// requeueInSeats has workers that wait by themselves replaced while their type has vacant seats. They could otherwise
// wait for ever for the quota that the gang keeps for those seats. It takes the last in line.
func requeueInSeats(p *pass.Pass) {
	var waiting []int
	for i, node := range p.Nodes {
		if node.InQueue() && node.Tags[provider.TagGang] == "" && !p.Input.Nodes[i].Manual {
			waiting = append(waiting, i)
		}
	}
	slices.SortStableFunc(waiting, func(a, b int) int { return p.Nodes[b].Created.Compare(p.Nodes[a].Created) })
	chosen, chosenOfType := map[string]bool{}, map[string]int{}
	for _, i := range waiting {
		node := &p.Input.Nodes[i]
		worker := cmp.Or(node.Slice, node.ID)
		if !chosen[worker] && chosenOfType[node.Type] < p.Gang.Vacant[node.Type] {
			chosen[worker] = true
			chosenOfType[node.Type]++
		}
		if chosen[worker] {
			node.Revision = "outside the gang"
		}
	}
}

// CountRemovals is the step after the planner that adds the members which this pass removes to [pass.Gang.Leaving].
type CountRemovals struct{}

// Run implements [pass.Step].
func (CountRemovals) Run(p *pass.Pass) {
	if len(p.Gang.Leaving) == 0 {
		return
	}
	staying := map[string]bool{}
	for i, node := range p.Nodes {
		staying[node.ID] = node.Tags[provider.TagGang] == p.Gang.Name && !isLeaving(p.Input.Nodes[i])
	}
	for _, removal := range slices.Concat(p.Plan.Drains, p.Plan.Terminations) {
		if _, hasSeats := p.Gang.Leaving[removal.Type]; hasSeats && staying[removal.IDs[0]] {
			p.Gang.Leaving[removal.Type]++
		}
	}
}
