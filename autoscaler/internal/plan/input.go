package plan

import (
	"time"

	"github.com/podscale/podscale/autoscaler/internal/mix"
	"github.com/podscale/podscale/provider"
)

// Resources maps a resource's name to an amount.
type Resources = map[string]float64

// Input is everything that a plan depends on.
type Input struct {
	Types []Type
	// MaxWorkers is the cluster's maximum number of workers. A slice counts as one.
	MaxWorkers int
	// MaxPrice, if set, caps the price of the head and all workers.
	MaxPrice *float64
	// UpscalingSpeed, if set, limits each type's pending workers to this multiple of its running ones.
	UpscalingSpeed *float64
	// LaunchBudget is the most nodes that may be created now.
	LaunchBudget int
	// AwaitHead postpones every launch until there is a head for workers to join.
	AwaitHead bool

	Nodes  []Node
	Demand Demand
	// Backoff is keyed by the name of a type.
	Backoff map[string]Backoff
	Now     time.Time
	// Solutions, if set, makes a plan faster that is like an earlier one.
	Solutions *mix.Cache
}

// Type is a node type, with its minimum and maximum after any scale calls.
type Type struct {
	Name      string
	Head      bool
	Resources Resources // of one host
	Labels    map[string]string
	// SliceResource names one of the Resources that only one host of a slice has.
	SliceResource string
	// Revision identifies the current template. Workers with another revision are replaced.
	Revision string

	Min, Max, Priority, Hosts int
	// Price is that of one host for an hour, or nil if it is not known.
	Price *float64
	// Spare is the number of workers to keep idle beside the demand.
	Spare int
	// Queued says that a queue admits its nodes.
	Queued bool
	// Capped says that Max comes from a scale call. Force says that workers above Max must go even if they are busy.
	Capped, Force bool

	IdleTimeout, ScheduleTimeout, StartTimeout time.Duration
}

// Node is a node, with what the framework and the controller know about it.
type Node struct {
	ID, Type, Slice, Revision string
	State                     provider.State
	Fault                     *provider.Fault
	// FaultSince is when the node was first seen with this kind of fault.
	FaultSince time.Time
	// UncreatedSince is when the node was requested, if it has a machine but no process yet. Otherwise it is zero.
	UncreatedSince time.Time
	// Placed says that the node has a machine, and MachineComing that one is being provisioned for it.
	Placed, MachineComing bool
	// Manual marks a node that a user created by hand. It can hold demand, but is never removed.
	Head, Manual bool
	// Orphan marks a node that was started for a head that no longer exists.
	Orphan bool
	// Seated marks a node whose quota the head's gang holds, so that removing it would give nothing back.
	Seated bool
	// Surcharge is what a node from an earlier file costs above the present price of its type.
	Surcharge float64

	// Member is nil unless the framework reports the node.
	Member *Member
	// Since is when the node began its current wait: for a machine, to join, or to rejoin.
	Since time.Time
	// WasMember says that the framework has reported the node at some time.
	WasMember bool
	// Unbarrable says that the head cannot keep this node from joining.
	Unbarrable bool

	Phase Phase
	// Refusal is why the node's last drain failed, and RetryDrain is when it may be tried again.
	Refusal    string
	RetryDrain time.Time
}

// Phase is the action that the controller has under way on a node.
type Phase int

// The steps.
const (
	Steady    Phase = iota // nothing is under way
	Launching              // its create request has not finished
	Draining               // a drain or a withdrawal has been requested
	Drained                // that was accepted, so the node takes no more work
	Leaving                // it is being terminated
)

// Member is a node as its framework sees it.
type Member struct {
	Total, Available Resources
	Labels           map[string]string
	// Groups has a key for each placement group that has a bundle on this node.
	Groups  map[string]string
	Busy    bool
	IdleFor time.Duration
	// Closing says that the node takes no new work, and Dead that it has left permanently.
	Closing, Dead bool
}

// Demand is the resources that the cluster is asked to provide.
type Demand struct {
	// Known says that the framework has responded recently. If it is false, no node that might hold work is removed.
	Known bool
	// Waiting is work that needs free resources.
	Waiting []Request
	Gangs   []Gang
	// Floors must each fit in the cluster's total resources. They are independent, and do not add up.
	Floors []Floor
	// Everywhere lists resources that every node has implicitly, without reporting them.
	Everywhere Resources
}

// Request is a number of equal bundles.
type Request struct {
	Resources Resources
	Count     int
	// Selectors are alternatives, of which a node must satisfy one. If there are none, any node is allowed.
	Selectors []Selector
	// Apart, if set, names an anti-affinity group: no node may hold two bundles of the same group.
	Apart string
}

// Selector is satisfied by a node that matches all of its terms.
type Selector []Term

// Term requires a label to have one of some values or, if Not is set, to have none of them.
type Term struct {
	Key    string
	Not    bool
	Values []string
}

// Gang is a number of equal groups of bundles. Each group is placed completely or not at all.
type Gang struct {
	// Alternatives are the ways to satisfy one group, in order of preference.
	Alternatives [][]Request
	Count        int
}

// Floor is a minimum size of the cluster, given as bundles that it must be able to hold.
type Floor struct {
	// Source names the origin of the floor in messages, such as "request".
	Source   string
	Requests []Request
}
