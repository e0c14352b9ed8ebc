package plan

import (
	"fmt"
	"time"

	"github.com/podscale/podscale/provider"
)

// absence is how long a node that was a member may be missing, as while its process restarts.
const absence = time.Minute

// NodeFailure says why a node is of no more use, if that is so. It also returns when that could change by itself.
func NodeFailure(n *Node, t *Type, frameworkKnown bool, now time.Time) (trouble *Reason, recheck time.Time) {
	reason := func(code Code, format string, args ...any) *Reason {
		return &Reason{Type: n.Type, Code: code, Message: "node " + n.ID + " " + fmt.Sprintf(format, args...)}
	}
	alive := n.State == provider.Pending || n.State == provider.Running
	if fault := n.Fault; fault != nil {
		phrase, fatal := map[provider.FaultKind]string{
			provider.ImagePull: "cannot pull its image", provider.Evicted: "was evicted", provider.Preempted: "was preempted",
			provider.OutOfMemory: "ran out of memory", provider.Crash: "failed",
		}[fault.Kind]
		// The kubelet goes on trying a container that has crashed or lacks a secret, so it gets its time to start.
		retried := alive && (fault.Kind == provider.Crash || fault.Kind == provider.OutOfMemory)
		if fatal && !retried {
			return reason(Code(fault.Kind), "%s: %s", phrase, fault.Message), recheck
		}
	}
	switch {
	case n.State == provider.Exited:
		return reason(Exited, "exited by itself"), recheck
	case n.State == provider.Terminating:
		return reason(Deleted, "was deleted from outside: preempted, or removed by hand"), recheck
	case t == nil || !n.Placed:
		return nil, recheck
	case n.Head && (n.State == provider.Running || n.WasMember), !n.Head && !frameworkKnown:
		return nil, recheck
	case n.Member != nil && n.Member.Dead:
		return reason(Left, "has left the cluster: its process is dead"), recheck
	case n.Member != nil:
		return nil, recheck
	}
	limit, code, phrase := t.StartTimeout, NeverJoined, "did not join within"
	if n.WasMember {
		limit, code, phrase = min(limit, absence), Left, "has left the cluster and not come back within"
	}
	if deadline := n.Since.Add(limit); now.Before(deadline) {
		return nil, deadline
	}
	if n.Fault != nil {
		return reason(code, "%s %s: %s", phrase, limit, n.Fault.Message), recheck
	}
	return reason(code, "%s %s", phrase, limit), recheck
}
