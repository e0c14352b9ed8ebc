package follow

import (
	"errors"
	"slices"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/report"
	"github.com/podscale/podscale/provider"
)

// Goal reports whether a call has nothing more to wait for, or why it should give up.
// A goal reads the status's conditions and its flags, and never a reason or a code.
type Goal func(report.Status) (reached bool, err error)

// Usable is the goal of Up: the head is ready, each type has its minimum or is held up, and all applications run.
// A head that failed before the call began is given another try.
func Usable(began time.Time) Goal {
	return func(status report.Status) (bool, error) {
		conditions := status.Conditions
		failure := conditions.HeadFailed
		if failure != nil && (failure.RetryAt.IsZero() || !failure.RetryAt.Before(began)) {
			return false, errors.New("the head cannot start: " + failure.Message)
		}
		if conditions.ServeFailed != "" {
			return false, errors.New(conditions.ServeFailed)
		}
		if !conditions.HeadReady || len(conditions.Starting)+len(conditions.NotServing) > 0 {
			return false, nil
		}
		return HandedOver(status)
	}
}

// Resized is the goal of a Scale call that waits: each of the types has its size.
func Resized(types []string) Goal {
	return func(status report.Status) (bool, error) {
		conditions := status.Conditions
		for _, name := range types {
			if message, refused := conditions.LaunchRefused[name]; refused {
				return false, errors.New(message)
			}
		}
		isResizing := func(name string) bool { return slices.Contains(conditions.Resizing, name) }
		return status.Settled && !slices.ContainsFunc(types, isResizing), nil
	}
}

// Converged is the goal of Wait: the head and every wanted worker run.
func Converged(status report.Status) (bool, error) {
	if status.Conditions.Unsatisfiable != "" {
		return false, provider.Errorf(provider.ErrNoCapacity, "%s", status.Conditions.Unsatisfiable)
	}
	if status.Conditions.ServeFailed != "" {
		return false, errors.New(status.Conditions.ServeFailed)
	}
	return status.Conditions.Converged, nil
}

// HandedOver is the goal of a call that does not wait: all that can be done now is done, or an autoscaler leads.
func HandedOver(status report.Status) (bool, error) {
	return status.Settled || status.Autoscaling, nil
}
