package autoscaler

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

const requestSource = "request"

// memory is what the loop knows of a node beyond what is listed. Its times are this process's own,
// so that a clock that differs from the cluster's ends no wait early.
type memory struct {
	last      provider.Node
	listed    bool
	firstSeen time.Time
	since     time.Time
	seenAlive bool
	wasMember bool
	wasReady  bool
	handles   []string // of its processes that live

	step        plan.Step
	refusal     string
	refusals    int
	drainCause  plan.Code // set while a drain is under way, and once it is accepted
	retryAt     time.Time // after a drain that was refused
	terminateAt time.Time // after a termination that failed
	// accounted says that its going needs no explanation, or has had one.
	accounted, evacuated bool
}

// observe puts together all that the planner needs, and notes the nodes that were lost.
func (l *loop) observe(now time.Time) plan.Input {
	d, head := l.definition, currentHead(l.nodes)
	input := plan.Input{
		Types: d.planTypes(l.record.Pins), MaxWorkers: d.MaxWorkers, UpscalingSpeed: d.UpscalingSpeed,
		Backoff: l.backoff, Now: now, AwaitHead: l.mustAwaitHead(head), Nodes: make([]plan.Node, 0, len(l.nodes)),
	}
	types := map[string]*plan.Type{}
	for i := range input.Types {
		types[input.Types[i].Name] = &input.Types[i]
	}
	var members map[string]*framework.Member
	input.Demand, members = l.demand(now)
	var lost []casualty
	for _, node := range l.nodes {
		m := l.remember(node, now)
		planNode := l.planNode(node, m, types[node.Type()], members[node.ID], input.Demand.Known, now)
		planNode.Orphan = l.orphaned(node, head)
		if trouble, _ := plan.NodeFailure(&planNode, types[node.Type()], input.Demand.Known, now); trouble != nil && !planNode.Orphan {
			lost = append(lost, casualty{m, *trouble})
		}
		input.Nodes = append(input.Nodes, planNode)
	}
	for id, m := range l.memories {
		if !m.listed {
			if m.last.State = provider.Terminating; !l.orphaned(m.last, head) {
				lost = append(lost, casualty{m, lastWords(m.last)})
			}
			delete(l.memories, id)
		}
		m.listed = false
	}
	l.mourn(lost, now)
	input.Nodes = append(input.Nodes, l.promised(now)...)
	input.LaunchBudget = l.launchBudget(now)
	return input
}

// demand is the framework's, with the record's request as one more floor.
func (l *loop) demand(now time.Time) (plan.Demand, map[string]*framework.Member) {
	demand := plan.Demand{Known: l.definition.framework == nil}
	var members map[string]*framework.Member
	if snapshot, fresh := l.snapshot(now); fresh {
		demand, members = snapshot.Demand, snapshot.Members(l.nodes)
	}
	if len(l.record.Request) > 0 {
		floor := plan.Floor{Source: requestSource}
		for _, bundle := range l.record.Request {
			floor.Requests = append(floor.Requests, plan.Request{Resources: bundle.Resources, Count: bundle.Count})
		}
		demand.Floors = append(slices.Clone(demand.Floors), floor)
	}
	return demand, members
}

func (l *loop) remember(node provider.Node, now time.Time) *memory {
	m := l.memories[node.ID]
	if m == nil {
		m = &memory{firstSeen: now, since: now, accounted: node.Tags[provider.TagUnmade] != ""}
		if l.memories[node.ID] = m; !l.definition.operated() {
			l.pacer.notice(node, now)
		}
	}
	if node.Machine != m.last.Machine {
		m.since = now
	}
	m.last, m.listed, m.seenAlive = node, true, m.seenAlive || node.Alive()
	return m
}

func (l *loop) planNode(node provider.Node, m *memory, t *plan.Type, member *framework.Member, known bool, now time.Time) plan.Node {
	if l.definition.framework == nil && node.State == provider.Running {
		if !node.Ready && !m.wasMember {
			node.State = provider.Pending // with no framework it holds no work, so it need not be waited for
		} else if member = (&framework.Member{Member: plan.Member{IdleFor: now.Sub(node.Created)}}); t != nil {
			member.Total, member.Available, member.Labels = t.Resources, t.Resources, t.Labels
		}
	}
	result := plan.Node{
		ID: node.ID, Type: node.Type(), Slice: node.Tags[provider.TagSlice], Revision: node.Tags[tagRevision],
		State: node.State, Fault: node.Fault, Placed: node.Machine != "", MachineComing: node.MachineComing,
		Head: node.Role() == provider.Head, Manual: node.Tags[tagRevision] == "", Step: m.step,
	}
	launching := l.launches[node.Tags[provider.TagRequest]] != nil
	if l.definition.operated() && node.Tags[provider.TagRequest] == "" { // the operator made it by itself, or no launch has tagged it yet
		result.Manual, launching = t == nil, l.awaited(result.Type) > 0 && !m.wasMember
		if t != nil {
			result.Revision = t.Revision
		}
	}
	if m.handles = nil; member != nil {
		result.Member = &member.Member
	}
	if member != nil && !member.Dead {
		if b := l.backoff[result.Type]; !m.wasMember && !b.Code.IsDisruption() && m.firstSeen.After(b.Last) && !now.Before(b.Until) {
			delete(l.backoff, result.Type) // whatever kept its type from starting is over
		}
		m.handles, m.wasMember = member.Handles, true
		if member.Busy {
			m.refusal, m.refusals = "", 0
		}
	}
	// A worker's time to join does not run while there is no head to join.
	if m.wasMember && member != nil || !known && result.Placed && !result.Head {
		m.since = now
	}
	if launching && m.step == plan.Steady {
		result.Step = plan.Launching
	}
	result.Since, result.WasMember, result.Refusal, result.RetryDrain = m.since, m.wasMember, m.refusal, m.retryAt
	return result
}

func (l *loop) followNodes(ctx context.Context) {
	changed := func() {
		l.nodesStale.Store(true)
		nudge(l.nodeEvent)
	}
	for {
		err := l.provider.Watch(ctx, func(event provider.Event) {
			if event.Deleted && event.Node.Fault != nil { // a list may never show why it went
				l.post(func() { l.explainLoss(event.Node) })
			}
			changed()
		})
		if changed(); !pause.For(ctx, retryPause) {
			return
		}
		l.log.WithError(err).Debug("watching the nodes again")
	}
}

// shareTags keeps one map for the equal tags of a request's nodes. The loop changes none.
func shareTags(nodes []provider.Node) []provider.Node {
	latest := map[string]map[string]string{}
	for i, node := range nodes {
		if request := node.Tags[provider.TagRequest]; maps.Equal(node.Tags, latest[request]) {
			nodes[i].Tags = latest[request]
		} else {
			latest[request] = node.Tags
		}
	}
	return nodes
}
