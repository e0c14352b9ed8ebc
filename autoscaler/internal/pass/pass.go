// Package pass defines what the steps of the controller have in common.
//
// A pass is one round of reconciling. The controller fills a [Pass] with the time and the state of the cluster, and
// hands it to each [Step] in turn. A step reads no clock and makes no slow call. It adds to the pass what later steps
// need, and what the controller is to do: announce a notice, start a [Task], or run another pass at some time.
package pass

import (
	"context"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/cost"
	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/provider"
)

// Step is one part of a pass. All steps run on the controller's goroutine, so their state needs no lock.
type Step interface {
	Run(p *Pass)
}

// Pass is the state of one round of reconciling.
type Pass struct {
	Now    time.Time
	Record record.Record
	Spec   *spec.Cluster
	// Nodes has every node, including those that are terminating or have exited.
	Nodes []provider.Node
	// NodesMayLag is false only in the pass that follows an [Actions.CatchUp].
	NodesMayLag bool
	// Head is the current head among Nodes, or nil.
	Head *provider.Node

	Observed
	// Input is filled in by the steps before the planner, and Plan is the planner's answer.
	Input plan.Input
	Plan  plan.Plan
	Progress
	Actions
}

// Observed is what the steps before the planner have found out.
type Observed struct {
	// Halted says why nothing may be launched or removed. The steps that act are then left out.
	Halted string
	// Contact is nil while there is no session with a head.
	Contact *Contact
	// Snapshot is the head's view of the cluster. It is nil unless the head has answered recently.
	Snapshot *framework.Snapshot
	// NewNodes are those of Nodes that no earlier pass has seen.
	NewNodes []*provider.Node
	// RecoveringUntil, unless it is zero, says that a new head's view may be incomplete until then.
	RecoveringUntil time.Time
	// HeadToJoin is the id of the head that new workers are tied to, or its store, if they are tied to one.
	HeadToJoin string
	// Gang is empty unless the file asks for a gang, or the head is in one.
	Gang Gang
	// Usage is nil until an autoscaler has looked at what uses the cluster.
	Usage *Usage
}

// Contact is the state of the session with the head.
type Contact struct {
	Session framework.Session
	// LastSnapshot and Err are the outcome of the latest poll.
	LastSnapshot framework.Snapshot
	Err          error
	// FirstResponse and LastResponse are when the head first and last answered. They are zero until it has.
	FirstResponse, LastResponse time.Time
}

// Progress is what the steps after the planner have under way. The status is built from it.
type Progress struct {
	// WorkLeft says that this pass found something to launch or to remove.
	WorkLeft bool
	// LaunchesInFlight and RemovalsInFlight count the calls that have not returned yet.
	LaunchesInFlight, RemovalsInFlight int
	// TerminateErr is the error of the latest attempt to terminate nodes.
	TerminateErr error
	// CertificateErr says why the nodes that wait for a certificate get none.
	CertificateErr error
	// AwaitedHead is the id of a head that must stop before the next one may use its store.
	AwaitedHead string
	// Serve is nil if the cluster has no applications.
	Serve *Serve
	// Cost is nil if the file has no prices.
	Cost *cost.Reading
	// HoldStatusUntil delays the publishing of the status.
	HoldStatusUntil time.Time
}

// Actions is what the steps ask the controller to do.
type Actions struct {
	Notices []provider.Notice
	Tasks   []Task
	// Wake is when the next pass is due if nothing else happens. Zero is never.
	Wake time.Time
	// NodesChanged says that the nodes must be listed again.
	NodesChanged bool
	// CatchUp asks for a pass whose nodes are read from the back end itself, because the provider's watch may lag.
	CatchUp bool
}

// Announce asks the controller to log a decision and to publish it as an event.
func (a *Actions) Announce(notice provider.Notice) { a.Notices = append(a.Notices, notice) }

// Start asks the controller to start a task.
func (a *Actions) Start(task Task) { a.Tasks = append(a.Tasks, task) }

// WakeAt asks for another pass no later than t. A zero time asks for nothing.
func (a *Actions) WakeAt(t time.Time) { a.Wake = Earliest(a.Wake, t) }

// Earliest returns the earlier of two times, where zero means never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Task is slow work that runs in a goroutine of its own, so it must not touch any step's state.
type Task struct {
	// Run does the work, and sends each result to the controller. ctx ends when the controller stops leading.
	Run func(ctx context.Context, send func(Result))
	// Graceful gives the task a short while longer to finish after the controller has stopped leading.
	Graceful bool
	// ActsOnHead has the right to act checked again before the task starts, since the provider cannot fence such calls.
	ActsOnHead bool
	// Limit, if set, is how long the task may take before the controller counts as stuck. What then names the task.
	Limit time.Duration
	What  string
}

// Result applies a task's outcome to a step's state. It runs on the controller's goroutine before the steps of the
// next pass, and may use only that pass's Now and Actions.
type Result func(p *Pass)

// RetryPause spaces the attempts to reach something that is unavailable.
const RetryPause = time.Second

// WriteLimit is the [Task.Limit] for creating or terminating some nodes.
func WriteLimit(nodes int) time.Duration {
	return time.Minute + time.Duration(nodes)*50*time.Millisecond
}
