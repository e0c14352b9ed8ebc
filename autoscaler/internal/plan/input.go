// Package plan decides which nodes to launch and which to remove. It is pure: it reads no clock and makes no call.
package plan

import (
	"time"

	"github.com/podscale/podscale/provider"
)

// Resources maps a resource's name to an amount.
type Resources = map[string]float64

// Input is all that a plan depends on.
type Input struct {
	Types []Type
	// MaxWorkers counts a slice as one.
	MaxWorkers     int
	UpscalingSpeed *float64
	// LaunchBudget is the most nodes that may be created now.
	LaunchBudget int
	// AwaitHead holds back every launch.
	AwaitHead bool

	Nodes   []Node
	Demand  Demand
	Backoff map[string]Backoff
	Now     time.Time
}

// Type is a node type, with the bounds that scale calls have left it.
type Type struct {
	Name      string
	Head      bool
	Resources Resources // of one host
	Labels    map[string]string
	Revision  string

	Min, Max, Priority, Hosts int
	// Capped says that Max comes from a scale call, and Force that even busy workers above it must go.
	Capped, Force bool

	IdleTimeout, ScheduleTimeout, StartTimeout time.Duration
}

// Node is a node, with what the framework and the loop know of it.
type Node struct {
	ID, Type, Slice, Revision string
	State                     provider.State
	Fault                     *provider.Fault
	Placed, MachineComing     bool
	// Manual nodes count as supply, and are never removed.
	Head, Manual bool
	// Orphan nodes were started for a head that is gone.
	Orphan bool

	// Member is nil unless the framework reports the node.
	Member *Member
	// Since is when the node began its present wait: for a machine, to join, or to come back.
	Since     time.Time
	WasMember bool

	Step Step
	// Refusal is why its last drain failed, and RetryDrain when to try again.
	Refusal    string
	RetryDrain time.Time
}

// Step is what the loop is doing with a node.
type Step int

// The steps.
const (
	Steady    Step = iota
	Launching      // its create request is still under way
	Draining       // a drain has been asked for
	Drained        // the drain was accepted
	Leaving        // its termination is under way
)

// Member is a node as its framework sees it.
type Member struct {
	Total, Available Resources
	Labels           map[string]string
	// Groups has a key for each placement group with a bundle here.
	Groups  map[string]string
	Busy    bool
	IdleFor time.Duration
	// Closing members take no new work. Dead ones have left for good.
	Closing, Dead bool
}

// Demand is what is asked of the cluster.
type Demand struct {
	// Known says that the framework has just answered. Without that, nothing that might hold work is removed.
	Known bool
	// Waiting is work that needs free resources.
	Waiting []Request
	Gangs   []Gang
	// Floors each ask, apart from the others, that the cluster's total resources could hold them.
	Floors []Floor
	// Everywhere lists resources that every node has without saying so.
	Everywhere Resources
}

// Request is a number of equal bundles.
type Request struct {
	Resources Resources
	Count     int
	// Selectors are alternatives; with none, any node will do.
	Selectors []Selector
	// Apart names a group of which no node may hold two bundles.
	Apart string
}

// Selector is satisfied by a node that matches all of its terms.
type Selector []Term

// Term asks that a label has, or has not, one of some values.
type Term struct {
	Key    string
	Not    bool
	Values []string
}

// Gang is a number of equal groups of bundles, each placed whole or not at all.
type Gang struct {
	// Alternatives are tried in order.
	Alternatives [][]Request
	Count        int
}

// Floor is a least size of the cluster.
type Floor struct {
	// Source says who asks, such as "request".
	Source   string
	Requests []Request
}
