package tracker

import (
	"fmt"
	"slices"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/provider"
)

// maxLosses is how many losses the status keeps.
const maxLosses = 20

// Loss is a node that failed or went away although podscale had not removed it. It is stored in the status.
type Loss struct {
	Node    string    `json:"node"`
	Type    string    `json:"type"`
	Code    string    `json:"code"`
	Message string    `json:"message"`
	At      time.Time `json:"at"`
	// NoLog says why the node's log could not be stored.
	NoLog string `json:"noLog,omitempty"`
	// FoundNow marks a loss that only a preview has seen. It is never stored.
	FoundNow bool `json:"-"`
}

// NewLoss is a lost node as it was last seen, with the reason why it went.
type NewLoss struct {
	Node   provider.Node
	Reason plan.Reason
}

// Losses is the step that records each lost node once, and updates its type's back-off. It runs after [Nodes].
type Losses struct {
	nodes    *Nodes
	backoffs Backoffs
	recent   []Loss
	untaken  []NewLoss
	preview  bool
	// seenDeleted has the latest lost nodes that were seen being deleted while nothing was wrong with them.
	seenDeleted []string
}

// NewLosses returns the step, with no loss recorded.
func NewLosses(nodes *Nodes, backoffs Backoffs) *Losses {
	return &Losses{nodes: nodes, backoffs: backoffs}
}

// Recent returns a copy of the latest losses, oldest first.
func (l *Losses) Recent() []Loss { return slices.Clone(l.recent) }

// Restore starts from the losses that an earlier leader recorded.
func (l *Losses) Restore(losses []Loss) { l.recent = slices.Clone(losses) }

// OnlyPreview has the step mark the losses that it finds, and back off no type for them. Nobody knows when such a node
// failed, and no leader has counted it yet.
func (l *Losses) OnlyPreview() { l.preview = true }

// TakeNew returns the losses that this process has found, or learnt more about, since the last call.
func (l *Losses) TakeNew() []NewLoss {
	taken := l.untaken
	l.untaken = nil
	return taken
}

// RecordMissingLog notes why the log of a lost node could not be stored.
func (l *Losses) RecordMissingLog(id, why string) {
	if i := slices.IndexFunc(l.recent, func(loss Loss) bool { return loss.Node == id }); i >= 0 {
		l.recent[i].NoLog = why
	}
}

type lostNode struct {
	state  *NodeState
	reason plan.Reason
}

// Run implements [pass.Step].
func (l *Losses) Run(p *pass.Pass) {
	announceLosses(p, l.recordLosses(l.findLost(p), p.Now))
}

// findLost leaves out the workers of a head that is gone, since the head's own loss explains theirs.
func (l *Losses) findLost(p *pass.Pass) []lostNode {
	var lost []lostNode
	types := typesByName(p.Input.Types)
	for i := range p.Nodes {
		node := &p.Input.Nodes[i]
		failure, recheck := plan.NodeFailure(node, types[node.Type], p.Input.Demand.Known, p.Now)
		if node.Head {
			p.WakeAt(recheck) // The planner watches only the workers' deadlines.
		}
		if failure != nil && !node.Orphan {
			lost = append(lost, lostNode{l.nodes.State(node.ID), *failure})
		}
	}
	for _, state := range l.nodes.vanished {
		if !isOrphan(state.Last, HeadToFollow(p)) {
			lost = append(lost, lostNode{state, lossReason(state.Last)})
		}
	}
	l.nodes.vanished = nil // An idle cluster may have no next pass that would free them.
	return lost
}

// recordLosses returns the reasons of the losses that are new.
func (l *Losses) recordLosses(lost []lostNode, now time.Time) []plan.Reason {
	var reasons []plan.Reason
	for _, node := range lost {
		state, reason := node.state, node.reason
		// A node that was already terminating when first seen may have been removed by an earlier autoscaler.
		maybeRemoved := reason.Code == plan.Deleted && !state.seenAlive
		if state.Explained || state.Phase != plan.Steady || maybeRemoved {
			continue
		}
		state.Explained = true
		// An earlier leader that recorded this loss may have stopped before it had saved the node's log.
		l.untaken = append(l.untaken, NewLoss{state.Last, reason})
		if slices.ContainsFunc(l.recent, func(loss Loss) bool { return loss.Node == state.Last.ID }) {
			continue
		}
		l.recent = append(l.recent, Loss{
			Node:     state.Last.ID,
			Type:     reason.Type,
			Code:     string(reason.Code),
			Message:  pass.Clip(reason.Message),
			At:       now.UTC().Truncate(time.Second),
			FoundNow: l.preview,
		})
		l.recent = l.recent[max(0, len(l.recent)-maxLosses):]
		if state.Last.State == provider.Terminating && state.Last.Fault == nil {
			l.seenDeleted = append(l.seenDeleted[max(0, len(l.seenDeleted)-maxLosses):], state.Last.ID)
		}
		// A queue that has taken a node's quota back also decides when its replacement starts.
		isRequeued := reason.Code == plan.Code(provider.Preempted) && state.Last.Tags[provider.TagQueue] != ""
		if state.Last.Tags[spec.TagRevision] != "" && !l.preview && !isRequeued {
			l.backoffs[reason.Type] = l.backoffs[reason.Type].After(reason, state.FirstSeen, now)
		}
		reasons = append(reasons, reason)
	}
	return reasons
}

// announceLosses makes one notice of all losses with the same type and code.
func announceLosses(p *pass.Pass, reasons []plan.Reason) {
	type group struct {
		nodeType string
		code     plan.Code
	}
	counts := map[group]int{}
	var examples []plan.Reason
	for _, reason := range reasons {
		key := group{reason.Type, reason.Code}
		if counts[key] == 0 {
			examples = append(examples, reason)
		}
		counts[key]++
	}
	for _, example := range examples {
		message := example.Message
		if others := counts[group{example.Type, example.Code}] - 1; others > 0 {
			message += fmt.Sprintf(" (and %d more like it)", others)
		}
		p.Announce(provider.Notice{Reason: "NodeLost", Message: message, Warning: true})
	}
}

// RecordFinalState takes in a deleted node's last state from the watch, since no list may have shown its fault.
// It may arrive before or after the pass that misses the node. If after, it corrects the recorded reason.
func (l *Losses) RecordFinalState(p *pass.Pass, node provider.Node) {
	if state := l.nodes.State(node.ID); state != nil {
		state.Last = node
		p.NodesChanged = true
	}
	reason := lossReason(node)
	if reason.Code == plan.Code(provider.Crash) && slices.Contains(l.seenDeleted, node.ID) {
		return // The process has only answered the deletion's signal with an exit code.
	}
	for i := range l.recent {
		loss := &l.recent[i]
		if loss.Node != node.ID || loss.Code != string(plan.Deleted) {
			continue
		}
		if backoff := l.backoffs[loss.Type]; backoff.Message == loss.Message {
			backoff.Code = reason.Code
			backoff.Message = reason.Message
			l.backoffs[loss.Type] = backoff
		}
		loss.Code = string(reason.Code)
		loss.Message = pass.Clip(reason.Message)
		l.untaken = append(l.untaken, NewLoss{node, reason})
	}
}

// lossReason says why a node that is no longer listed went, as far as its last state tells.
func lossReason(last provider.Node) plan.Reason {
	node := &plan.Node{ID: last.ID, Type: last.Type(), State: provider.Terminating, Fault: last.Fault}
	failure, _ := plan.NodeFailure(node, nil, false, time.Time{})
	return *failure
}
