package report

import (
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/record"
)

// The codes of the reasons that do not come from the planner.
const (
	codeUnreachable = "unreachable"
	codeHeadChanged = "head-changed"
	codeBadRecord   = "bad-record"
	codeUnprotected = "unprotected"
	codeNotice      = "notice"
	codeDenied      = "denied"
	codeServe       = "serve"
)

// RequestSource is the source of the demand that a Request call has stored.
const RequestSource = "request"

// RequestFloor returns a request's bundles as the planner takes them.
func RequestFloor(request []record.Bundle) plan.Floor {
	floor := plan.Floor{Source: RequestSource}
	for _, bundle := range request {
		floor.Requests = append(floor.Requests, plan.Request{Resources: bundle.Resources, Count: bundle.Count})
	}
	return floor
}

// effect is what a reason means for the calls that wait.
type effect int

const (
	// heldUp means that a type's workers are held up, for longer than `up` should wait.
	heldUp effect = iota
	// inProgress means that a type's workers will come without anyone's help.
	inProgress
	// beyondLimits means that the demand cannot be met until the file or a scale call changes.
	beyondLimits
	// busy means that workers above the maximum stay until their work is done.
	busy
	// drainRefused means that the framework keeps an idle worker.
	drainRefused
	// blocking means that the autoscaler cannot act until a person mends something.
	blocking
	// advice means that the reason only informs the user, and that nothing is left to do.
	advice
)

// effects is the only place where a reason's code decides anything about a wait. A test requires an entry for each
// code, so a new reason cannot change a wait by accident. A code that is not listed, such as a provider's kind of
// fault, counts as heldUp, unless the planner expects the fault to pass. Setbacks are not reasons: conditions.go reads
// their codes itself.
var effects = map[plan.Code]effect{
	plan.Paced:        inProgress,
	plan.Retrying:     inProgress,
	plan.Starting:     inProgress,
	plan.Recovering:   advice,
	plan.NoSpare:      advice,
	plan.AtMaximum:    beyondLimits,
	plan.AtPriceCap:   beyondLimits,
	plan.FitsNoType:   beyondLimits,
	plan.Busy:         busy,
	plan.DrainRefused: drainRefused,
	codeDenied:        blocking,
	codeBadRecord:     blocking,
	codeUnprotected:   blocking,
	codeHeadChanged:   advice,

	plan.Quota:        heldUp,
	plan.LaunchFailed: heldUp,
	plan.AwaitingHead: heldUp,
	plan.Exited:       heldUp,
	plan.Deleted:      heldUp,
	plan.NeverJoined:  heldUp,
	plan.Left:         heldUp,
	plan.Failed:       heldUp,
	codeUnreachable:   heldUp,
	codeNotice:        heldUp,
	codeServe:         heldUp,
}

func (r Reason) effect() effect {
	if r.passing {
		return inProgress
	}
	return effects[plan.Code(r.Code)]
}
