package report

import (
	"slices"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/provider"
)

// Conditions answers the questions that waiting calls ask, so that no wait has to read reasons, which are for people.
// The leader stores them with the status. A caller therefore need not know the reasons that a newer leader gives.
type Conditions struct {
	// Blocked says why the autoscaler cannot act until a person mends something. It ends every wait.
	Blocked string `json:"blocked,omitempty"`
	// HeadReady says that the head can be used, or that the cluster has none in its file.
	HeadReady bool `json:"headReady"`
	// HeadFailed is set if the head cannot start, and trying again is unlikely to help.
	HeadFailed *HeadFailure `json:"headFailed,omitempty"`
	// Converged says that the head and every wanted worker run, and that nothing is being launched or removed.
	Converged bool `json:"converged"`
	// Unsatisfiable says why the stored request cannot be met within the cluster's limits.
	Unsatisfiable string `json:"unsatisfiable,omitempty"`
	// NeedsAutoscaler says that some work cannot be done now, so that an autoscaler must run to finish it.
	NeedsAutoscaler bool `json:"needsAutoscaler,omitempty"`

	// Starting lists the types that are below their minimum, with no lasting obstacle such as a quota.
	Starting []string `json:"starting,omitempty"`
	// Resizing lists the types that are below their minimum, or that still have workers to remove.
	Resizing []string `json:"resizing,omitempty"`
	// LaunchRefused has the back end's error for each type that is below its minimum and is refused again and again.
	LaunchRefused map[string]string `json:"launchRefused,omitempty"`

	// NotServing says what must still happen before all applications answer, and ServeFailed why that will not.
	NotServing  []string `json:"notServing,omitempty"`
	ServeFailed string   `json:"serveFailed,omitempty"`
}

// HeadFailure is why a head cannot start.
type HeadFailure struct {
	Message string `json:"message"`
	// RetryAt is when the next head may be launched. It is zero if this one stays, in a queue that cannot admit it.
	RetryAt time.Time `json:"retryAt"`
}

// deriveConditions works out the conditions from the rest of a status.
func deriveConditions(s Status) *Conditions {
	c := &Conditions{HeadReady: s.Head == nil || s.Head.Ready}
	if !c.HeadReady && s.Settled && s.Head.Setback != nil && !isTransientFailure(*s.Head.Setback) {
		c.HeadFailed = &HeadFailure{Message: s.Head.Setback.Message, RetryAt: s.Head.Setback.Until}
	}
	for _, reason := range s.Reasons {
		if !c.HeadReady && s.Settled && reason.Type == s.Head.Type && reason.Code == string(provider.Inadmissible) {
			c.HeadFailed = &HeadFailure{Message: reason.Message}
		}
	}
	steady := s.Settled && c.HeadReady
	c.NotServing = notServing(s.Serve)
	c.ServeFailed = s.Serve.Failure()
	c.Converged = steady && len(c.NotServing) == 0
	for _, t := range s.Types {
		c.addType(t, s.Reasons)
	}
	for _, reason := range s.Reasons {
		c.addReason(reason, steady)
	}
	return c
}

func (c *Conditions) addType(t Type, reasons []Reason) {
	has := func(matches func(Reason) bool) bool {
		return slices.ContainsFunc(reasons, func(r Reason) bool { return r.Type == t.Name && matches(r) })
	}
	belowMinimum := t.Running < t.Min
	// A reason with a source is about some demand, and says nothing of the type's minimum.
	isHeldUp := has(func(r Reason) bool { return r.Source == "" && r.effect() != inProgress })
	keepsSurplus := has(func(r Reason) bool {
		return r.effect() == busy || r.effect() == drainRefused && t.Running > t.Max
	})
	if belowMinimum && !isHeldUp {
		c.Starting = append(c.Starting, t.Name)
	}
	if belowMinimum || t.Draining > 0 || keepsSurplus {
		c.Resizing = append(c.Resizing, t.Name)
	}
	if s := t.Setback; belowMinimum && s != nil && plan.Code(s.Code) == plan.LaunchFailed && s.Count > 1 {
		if c.LaunchRefused == nil {
			c.LaunchRefused = map[string]string{}
		}
		c.LaunchRefused[t.Name] = s.Message
	}
	if t.Running < t.Wanted || t.Pending > 0 || t.Draining > 0 {
		c.Converged = false
	}
}

// addReason takes in one reason. steady says that the head is ready and that the pass had nothing to do.
func (c *Conditions) addReason(reason Reason, steady bool) {
	effect := reason.effect()
	if effect == blocking && c.Blocked == "" {
		c.Blocked = reason.Message
	}
	if effect != advice && effect != beyondLimits {
		c.NeedsAutoscaler = true
	}
	if effect == busy || reason.Source != "" && effect != beyondLimits {
		c.Converged = false
	}
	if effect == beyondLimits && reason.Source == RequestSource && steady && c.Unsatisfiable == "" {
		c.Unsatisfiable = reason.String()
		c.Converged = false
	}
}

// isTransientFailure reports whether a failure is the first disruption of a node that was fine.
func isTransientFailure(s Setback) bool { return plan.Code(s.Code).IsDisruption() && s.Count == 1 }
