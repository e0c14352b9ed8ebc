package plan

import (
	"fmt"
	"time"

	"github.com/podscale/podscale/provider"
)

const (
	// rejoinTimeout is how long a node that had joined may be missing from the framework, as while its process
	// restarts.
	rejoinTimeout = time.Minute
	// PullTimeout is how long a node may fail to pull an image that seems to exist. The kubelet tries again after 10,
	// 30 and 70 seconds.
	PullTimeout = 90 * time.Second
)

// fatalFaults maps each kind of fault that makes a node unusable to the phrase that reports it.
var fatalFaults = map[provider.FaultKind]string{
	provider.ImagePull:   "cannot pull its image",
	provider.Evicted:     "was evicted",
	provider.Preempted:   "was preempted",
	provider.OutOfMemory: "ran out of memory",
	provider.Crash:       "failed",
}

// NodeFailure returns the reason why a node is no longer usable, or nil if it has not failed. If the node will fail
// unless it joins or gets its image in time, recheck is that deadline. frameworkKnown is as in [Demand.Known].
func NodeFailure(n *Node, t *Type, frameworkKnown bool, now time.Time) (failure *Reason, recheck time.Time) {
	reason := func(code Code, format string, args ...any) *Reason {
		return &Reason{Type: n.Type, Code: code, Message: "node " + n.ID + " " + fmt.Sprintf(format, args...)}
	}
	if fault := n.Fault; fault != nil {
		phrase, fatal := fatalFaults[fault.Kind]
		// The kubelet keeps retrying a container that has crashed or lacks a Secret, so such a node is given its full
		// start timeout.
		retried := alive(n) && (fault.Kind == provider.Crash || fault.Kind == provider.OutOfMemory)
		if deadline := n.FaultSince.Add(PullTimeout); retriesPull(n) && now.Before(deadline) {
			retried = true
			recheck = deadline
		}
		if fatal && !retried {
			return reason(Code(fault.Kind), "%s: %s", phrase, fault.Message), recheck
		}
	}
	switch {
	case n.State == provider.Exited:
		return reason(Exited, "exited by itself"), recheck
	case n.State == provider.Terminating && n.Fault != nil && n.Fault.Kind == provider.MachineLost:
		return reason(Deleted, "was deleted from outside: %s", n.Fault.Message), recheck
	case n.State == provider.Terminating:
		return reason(Deleted, "was deleted from outside: preempted, or removed by hand"), recheck
	case t == nil || !n.Placed:
		return nil, recheck
	case n.Head && (n.State == provider.Running || n.WasMember), !n.Head && !frameworkKnown:
		return nil, recheck
	case n.Member != nil && n.Member.Dead:
		if n.Fault != nil && n.Fault.Kind == provider.MachineLost {
			return reason(Left, "has left the cluster: %s", n.Fault.Message), recheck
		}
		return reason(Left, "has left the cluster: its process is dead"), recheck
	case n.Member != nil:
		return nil, recheck
	}

	// The node has a machine, but the framework does not report it.
	limit := t.StartTimeout
	code := NeverJoined
	phrase := "did not join within"
	if n.WasMember {
		limit = min(limit, rejoinTimeout)
		code = Left
		phrase = "has left the cluster and not come back within"
	}
	if deadline := n.Since.Add(limit); now.Before(deadline) {
		if recheck.IsZero() || deadline.Before(recheck) {
			recheck = deadline
		}
		return nil, recheck
	}
	if n.Fault != nil {
		return reason(code, "%s %s: %s", phrase, limit, n.Fault.Message), recheck
	}
	return reason(code, "%s %s", phrase, limit), recheck
}

func retriesPull(n *Node) bool {
	return alive(n) && n.Fault != nil && n.Fault.Kind == provider.ImagePull && n.Fault.Retrying
}
