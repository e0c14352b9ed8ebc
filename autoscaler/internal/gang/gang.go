// Package gang has a queue admit the head, the minimum of workers and a job's driver together.
//
// Each head starts a gang of its own, and its members end with it. A gang cannot change, so one that still waits is
// replaced when other seats are wanted. Once it is admitted, a new worker takes the seat of one that has gone, and any
// further workers queue by themselves.
package gang

import (
	"slices"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/provider"
)

// stuckAfter is how long after its deadline a terminating member stops holding up its replacement.
const stuckAfter = 15 * time.Second

// Step sets [pass.Observed.Gang], and tells the planner what follows from it. It runs after the head's gate.
type Step struct {
	Nodes *tracker.Nodes
}

// Run implements [pass.Step].
func (s Step) Run(p *pass.Pass) {
	var name string
	if p.Head != nil {
		name = p.Head.Tags[provider.TagGang]
	}
	others := markOrphans(p, name)
	if p.Spec.Gang {
		p.Gang.HeadTags = wantedSeats(p, others).tags()
	}
	if name == "" {
		p.Input.AwaitHead = p.Input.AwaitHead || p.Spec.Gang && p.Head == nil
		return
	}
	head := p.Head
	p.Gang.Outdated = head.InQueue() && head.Tags[tagSeats] != p.Gang.HeadTags[tagSeats]
	if p.Gang.Outdated || head.ID == p.Record.ReplaceHead || s.Nodes.State(head.ID).Phase == plan.Leaving {
		p.Input.AwaitHead = true
		return
	}
	stored := seatsOf(head)
	p.Gang.Name = name
	p.Gang.Size = head.Tags[provider.TagGangSize]
	p.Gang.HasDriver = stored.Driver
	countSeats(p, stored)
	requeueInSeats(p)
	if head.InQueue() {
		// The head starts only once all seats are filled. Workers for anything else would hold quota that it may need.
		isOtherHead := func(node provider.Node) bool { return node.Role() == provider.Head && node.ID != head.ID }
		p.Input.AwaitHead = slices.ContainsFunc(p.Nodes, isOtherHead)
		p.Input.Demand.Floors = nil
		for i := range p.Input.Types {
			p.Input.Types[i].Spare = 0
		}
	}
}

// markOrphans marks the members of other gangs than the head's. It counts the live workers of no gang, by type.
func markOrphans(p *pass.Pass, name string) (others map[string]int) {
	others = map[string]int{}
	for i, node := range p.Nodes {
		planned := &p.Input.Nodes[i]
		switch gang := node.Tags[provider.TagGang]; {
		case planned.Head:
		case gang != "":
			planned.Orphan = planned.Orphan || gang != name
		case node.Alive() && !planned.Orphan:
			others[node.Type()]++
		}
	}
	return others
}

// countSeats finds the seats that new workers can take, and marks the members that the minimums keep.
func countSeats(p *pass.Pass, stored seats) {
	p.Gang.Vacant = map[string]int{}
	p.Gang.Leaving = map[string]int{}
	for _, t := range p.Input.Types {
		own, hasSeats := stored.Types[t.Name]
		if !hasSeats {
			continue
		}
		var seated, leaving int
		for i, node := range p.Nodes {
			if node.Type() != t.Name || node.Tags[provider.TagGang] != p.Gang.Name {
				continue
			}
			seated++
			p.Input.Nodes[i].Seated = own.Workers <= t.Min
			// The queue deletes a replacement that comes while the old member still exists.
			stuckAt := node.Deadline.Add(stuckAfter)
			if isLeaving(p.Input.Nodes[i]) && (node.Deadline.IsZero() || p.Now.Before(stuckAt)) {
				leaving++
				if !node.Deadline.IsZero() {
					p.WakeAt(stuckAt)
				}
			}
		}
		if own.Hosts == t.Hosts && own.Footprint == p.Spec.Type(t.Name).Admission.Footprint {
			p.Gang.Vacant[t.Name] = own.Workers - (seated+t.Hosts-1)/t.Hosts
			p.Gang.Leaving[t.Name] = (leaving + t.Hosts - 1) / t.Hosts
		}
	}
}

func isLeaving(node plan.Node) bool {
	hasLeft := node.Member != nil && (node.Member.Dead || node.Member.Closing)
	return hasLeft || node.Phase != plan.Steady || node.State == provider.Terminating || node.State == provider.Exited
}
