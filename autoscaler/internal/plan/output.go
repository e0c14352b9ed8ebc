package plan

import "time"

// Plan is what to do now, with the reasons why anything else that was asked for is not being done.
type Plan struct {
	// Launches is the number of workers to launch, by type. A slice counts as one.
	Launches map[string]int
	// Drains ask the framework first, and may be refused. Terminations do so only for [Removal.Unjoined].
	Drains, Terminations []Removal
	Tallies              map[string]*Tally
	Reasons              []Reason
	// Infeasible is the demand that no type could ever hold.
	Infeasible Demand
	// Paced says that [Input.LaunchBudget] has postponed some launches.
	Paced bool
	// AwaitsHead says that [Input.AwaitHead] has postponed some launches.
	AwaitsHead bool
	// Wake is the earliest time at which the plan could change with no other change to the input. It is zero if there
	// is no such time.
	Wake time.Time
}

// Removal lists the nodes of one worker that are to be removed.
type Removal struct {
	Type  string
	IDs   []string
	Cause Code
	// Unjoined lists those nodes of a termination that could still join. A deleted node may start or run on for a
	// while, so the head must bar them first.
	Unjoined []string
	Urgency  Urgency
}

// Urgency says what becomes of a termination if the head does not bar its unjoined nodes.
type Urgency int

// The urgencies.
const (
	Forced   Urgency = iota // the worker goes all the same
	Overdue                 // the worker has failed to start, and stays only for a while if it is joining after all
	Optional                // the worker is sound, and stays
)

// Tally counts a type's workers. Running includes Idle.
type Tally struct {
	Wanted, Pending, Running, Idle, Draining int
}

// Reason explains in one sentence why the cluster differs from what was asked for.
type Reason struct {
	Type    string
	Code    Code
	Message string
	// Source names the origin of the demand, if this reason is about unmet demand.
	Source string
	// Passing says that the reason is a fault that may yet clear by itself, so that it is worth waiting for.
	Passing bool
}

// The sources of waiting work and of gangs. Each [Floor] names its own source.
const (
	SourceWaiting = "tasks and actors"
	SourceGangs   = "placement groups"
)

// Code classifies a reason or a removal. Every [provider.FaultKind] is also a code.
type Code string

// The codes.
const (
	AtMaximum     Code = "at-maximum"
	AtPriceCap    Code = "at-price-cap"
	NoSpare       Code = "no-spare"
	FitsNoType    Code = "fits-no-type"
	Quota         Code = "quota"
	LaunchFailed  Code = "launch-failed"
	Paced         Code = "paced"
	Retrying      Code = "retrying"
	Starting      Code = "starting"
	Recovering    Code = "recovering"
	AwaitingHead  Code = "awaiting-head"
	Busy          Code = "busy"
	DrainRefused  Code = "drain-refused"
	Exited        Code = "exited"
	Deleted       Code = "deleted"
	NeverJoined   Code = "never-joined"
	Left          Code = "left"
	BrokenSlice   Code = "broken-slice"
	HeadReplaced  Code = "head-replaced"
	Failed        Code = "failed"
	Idle          Code = "idle"
	Unneeded      Code = "unneeded"
	Surplus       Code = "surplus"
	Outdated      Code = "outdated"
	Stalled       Code = "stalled"
	DrainAccepted Code = "drained"
)
