package plan

import "time"

// Plan is what to do now, and why the rest is not done.
type Plan struct {
	// Launches counts workers, so slices, by type.
	Launches map[string]int
	// Drains may be refused. Terminations take effect at once.
	Drains, Terminations []Removal
	Tallies              map[string]*Tally
	Reasons              []Reason
	// Infeasible is the demand that no type could ever hold.
	Infeasible Demand
	// Paced says that launches are held back only for a while.
	Paced bool
	// Wake is when the passing of time alone could change the plan. It is zero for never.
	Wake time.Time
}

// Removal is the nodes of one worker that are to go.
type Removal struct {
	Type  string
	IDs   []string
	Cause Code
}

// Tally counts a type's workers. Running includes Idle.
type Tally struct {
	Wanted, Pending, Running, Idle, Draining int
}

// Reason says in a sentence why something is not as it was asked for.
type Reason struct {
	Type    string
	Code    Code
	Message string
	// Source says who asks, if this is about demand that is not met.
	Source string
}

// The sources of demand beside the floors.
const (
	SourceWaiting = "tasks and actors"
	SourceGangs   = "placement groups"
)

// Code classifies a reason or a removal. The kinds of provider.Fault are codes too.
type Code string

// The codes.
const (
	AtMaximum     Code = "at-maximum"
	FitsNoType    Code = "fits-no-type"
	Quota         Code = "quota"
	LaunchFailed  Code = "launch-failed"
	Paced         Code = "paced"
	Retrying      Code = "retrying"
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
