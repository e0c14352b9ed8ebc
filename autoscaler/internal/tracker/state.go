// Package tracker keeps what the autoscaler remembers between passes: the state of each node, the nodes that were
// lost, and the back-off of each node type.
package tracker

import (
	"cmp"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/provider"
)

// NodeState is what the autoscaler knows about a node beyond what the provider lists.
// Its times come from this process's clock, so that a skew from the cluster's clock ends no wait early.
type NodeState struct {
	// Last is the node as it was last seen.
	Last      provider.Node
	FirstSeen time.Time
	// WasMember says that the node has joined the framework at some time, and WasReady that it has been ready.
	WasMember, WasReady bool
	// Handles are the framework's names for the node's live processes.
	Handles []string

	// Phase is how far the node's removal has come.
	Phase plan.Phase
	Drain DrainState
	// Withdrawal is about the attempts to remove the node before it has joined.
	Withdrawal WithdrawalState
	// RetryTerminateAt is when a termination that failed may be tried again.
	RetryTerminateAt time.Time
	// HoldUntil is how long the node must stay at least, so that its log can still be read.
	HoldUntil time.Time
	// Explained says that the node's end is no new loss: podscale removes it, or has already recorded the loss.
	Explained bool
	// Evacuated says that the framework has been told that the node is terminating.
	Evacuated bool

	// waitingSince is when the node began its present wait: for a machine, to join, or to come back.
	waitingSince time.Time
	fault        faultClock
	seenAlive    bool
	// listed is true only during a pass, for the nodes that the pass has found.
	listed bool
}

// Barrable reports whether a bar would surely keep the node from joining.
func (s *NodeState) Barrable() bool {
	return s.Last.Tags[provider.TagWithdrawable] != "" && !s.Withdrawal.OldHead
}

// DrainState is the state of the attempts to drain a node.
type DrainState struct {
	// Cause is why the node is drained. It is set while a drain is under way, and stays once it is accepted.
	Cause plan.Code
	// Refusal is why the last drain failed, and Refusals counts the failures in a row.
	Refusal  string
	Refusals int
	RetryAt  time.Time
}

// WithdrawalState is the state of the attempts to bar a node from joining.
type WithdrawalState struct {
	// BarredBy is the id of the head that has barred the node or, once the node is terminating, has been asked to.
	BarredBy string
	// Joining says that a head has answered that the node came before its bar.
	Joining bool
	// OldHead says that the head has answered that it cannot bar a node.
	OldHead bool
	// SparedSince is when the node was first kept although it was overdue.
	SparedSince time.Time
}

// CurrentHead returns the live head among nodes, or nil. Should there be two, it returns the older.
func CurrentHead(nodes []provider.Node) *provider.Node {
	var head *provider.Node
	for i := range nodes {
		node := &nodes[i]
		if node.Alive() && node.Role() == provider.Head && (head == nil || node.Created.Before(head.Created)) {
			head = node
		}
	}
	return head
}

// HeadToFollow returns the [spec.TagHead] of the workers that have a head, or will have one again: the id of the
// present head, its store, or the store of the next head. It is empty if there is none of those.
func HeadToFollow(p *pass.Pass) string {
	if p.Head == nil {
		return p.Spec.Store(p.Record)
	}
	return cmp.Or(p.Head.Tags[spec.TagStore], p.Head.ID)
}

// isOrphan reports whether a worker was started for a head that is gone, with its state. See [HeadToFollow].
func isOrphan(node provider.Node, headToFollow string) bool {
	startedFor := node.Tags[spec.TagHead]
	return startedFor != "" && startedFor != headToFollow
}
