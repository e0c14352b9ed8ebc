package tracker

import (
	"slices"
	"strings"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/provider"
)

// Nodes is the step that updates the state of each node, and describes the nodes to the planner.
type Nodes struct {
	backoffs Backoffs
	states   map[string]*NodeState
	// vanished has the nodes that the previous pass listed and the latest one did not.
	vanished []*NodeState
}

// NewNodes returns a tracker that knows no node yet.
func NewNodes(backoffs Backoffs) *Nodes {
	return &Nodes{backoffs: backoffs, states: map[string]*NodeState{}}
}

// State returns the state of a node. Once the step has run, each node of the pass has one.
func (n *Nodes) State(id string) *NodeState { return n.states[id] }

// Run sets the planner's nodes, in the order of the pass's nodes.
func (n *Nodes) Run(p *pass.Pass) {
	types := typesByName(p.Input.Types)
	var members map[string]*framework.Member
	if p.Snapshot != nil {
		members = p.Snapshot.Members(p.Nodes)
	}
	headToFollow := HeadToFollow(p)
	p.Input.Nodes = make([]plan.Node, 0, len(p.Nodes))
	for i, node := range p.Nodes {
		if n.states[node.ID] == nil {
			p.NewNodes = append(p.NewNodes, &p.Nodes[i])
		}
		state := n.track(node, p.Now)
		member := members[node.ID]
		if p.Spec.Framework == nil && node.State == provider.Running {
			if node.Ready || state.WasMember {
				member = idleMember(types[node.Type()], p.Now.Sub(node.Created))
			} else {
				// Without a framework the node holds no work, so it can be withdrawn like a pending one.
				node.State = provider.Pending
			}
		}
		n.trackMembership(p, state, member)
		planned := planNode(node, state, member, headToFollow)
		planned.Unbarrable = p.Spec.Framework != nil && !state.Barrable()
		planned.Surcharge = p.Spec.Surcharge(node)
		if !planned.Manual && p.Spec.QueueChanged(node) {
			planned.Revision = "of another queue"
		}
		p.Input.Nodes = append(p.Input.Nodes, planned)
	}
	n.forgetUnlisted()
}

func (n *Nodes) track(node provider.Node, now time.Time) *NodeState {
	state := n.states[node.ID]
	if state == nil {
		// An unmade node stands for a pod that an operator has yet to create, so it is no loss when it goes.
		state = &NodeState{FirstSeen: now, waitingSince: now, Explained: node.Tags[provider.TagUnmade] != ""}
		n.states[node.ID] = state
	}
	switch {
	case node.InQueue():
		// No timeout runs in a queue. This orders the nodes as the queue does, so the last in line goes first.
		state.waitingSince = node.Created
	case node.Machine != state.Last.Machine, state.Last.InQueue():
		state.waitingSince = now
	}
	state.fault.observe(node.Fault, now)
	state.Last = node
	state.listed = true
	state.seenAlive = state.seenAlive || node.Alive()
	state.WasReady = state.WasReady || node.Ready
	return state
}

// trackMembership takes in what the framework reports of a node. member is nil if it reports nothing.
func (n *Nodes) trackMembership(p *pass.Pass, state *NodeState, member *framework.Member) {
	state.Handles = nil
	if member != nil && !member.Dead {
		if !state.WasMember {
			n.backoffs.recordJoin(state.Last.Type(), state.FirstSeen, p.Now)
			// The pause after a withdrawal that failed does not hold up the first drain.
			state.Drain.RetryAt = time.Time{}
			state.Drain.Refusals = 0
		}
		state.WasMember = true
		state.Withdrawal.SparedSince = time.Time{}
		state.Handles = member.Handles
		if member.Busy {
			state.Drain.Refusal = ""
			state.Drain.Refusals = 0
		}
	}
	// A worker's time to join does not run while there is no head to join.
	isViewWhole := p.Input.Demand.Known && p.RecoveringUntil.IsZero()
	cannotJoin := !isViewWhole && state.Last.Machine != "" && state.Last.Role() != provider.Head
	if cannotJoin || state.WasMember && member != nil {
		state.waitingSince = p.Now
	}
}

func (n *Nodes) forgetUnlisted() {
	n.vanished = nil
	for id, state := range n.states {
		if !state.listed {
			n.vanished = append(n.vanished, state)
			delete(n.states, id)
		}
		state.listed = false
	}
	slices.SortFunc(n.vanished, func(a, b *NodeState) int { return strings.Compare(a.Last.ID, b.Last.ID) })
}

// idleMember describes a ready node of a cluster with no framework. Such a node is idle for all of its life.
func idleMember(t *plan.Type, age time.Duration) *framework.Member {
	member := &framework.Member{Member: plan.Member{IdleFor: age}}
	if t != nil {
		member.Total = t.Resources
		member.Available = t.Resources
		member.Labels = t.Labels
	}
	return member
}

func planNode(node provider.Node, state *NodeState, member *framework.Member, headToFollow string) plan.Node {
	revision := node.Tags[spec.TagRevision]
	result := plan.Node{
		ID:            node.ID,
		Type:          node.Type(),
		Slice:         node.Tags[provider.TagSlice],
		Revision:      revision,
		State:         node.State,
		Fault:         node.Fault,
		FaultSince:    state.fault.since,
		Placed:        node.Machine != "",
		MachineComing: node.MachineComing,
		Head:          node.Role() == provider.Head,
		Manual:        revision == "",
		Orphan:        isOrphan(node, headToFollow),
		Since:         state.waitingSince,
		WasMember:     state.WasMember,
		Phase:         state.Phase,
		Refusal:       state.Drain.Refusal,
		RetryDrain:    state.Drain.RetryAt,
	}
	if state.Last.State == provider.Pending && result.Placed {
		result.UncreatedSince = node.Created
	}
	if member != nil {
		result.Member = &member.Member
	}
	return result
}

func typesByName(types []plan.Type) map[string]*plan.Type {
	byName := make(map[string]*plan.Type, len(types))
	for i := range types {
		byName[types[i].Name] = &types[i]
	}
	return byName
}
