package plan

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/podscale/podscale/provider"
)

const (
	// passingFault is how long a fault that the back end retries is expected to clear by itself. The kubelet has
	// tried a mount six times by then.
	passingFault = 45 * time.Second
	// SlowCreation is how old a node with a machine but no process must be before a reason mentions it.
	SlowCreation = 15 * time.Second
	// NotCreatedYet describes such a node. It is all that is known without the right to read Events.
	NotCreatedYet = "its container is not created yet, as while an image is pulled or a volume cannot be mounted; " +
		"`kubectl describe pod` shows its Events"
)

// stuckNodes is the nodes of one pool that have the same kind of problem.
type stuckNodes struct {
	count int
	// example is the first node whose problem is lasting, or else the first node.
	example *Node
	lasting bool
}

// explainStuckNodes adds one reason for each kind of problem that keeps a pool's nodes from starting or draining.
func (p *planner) explainStuckNodes(pool *pool) {
	byCode := map[Code]stuckNodes{}
	for _, w := range pool.supply {
		for _, host := range w.hosts {
			code := p.problemOf(host, w)
			if code == "" {
				continue
			}
			stuck := byCode[code]
			stuck.count++
			if lasting := !p.mayPass(host); stuck.example == nil || lasting && !stuck.lasting {
				stuck.example = host
				stuck.lasting = lasting
			}
			byCode[code] = stuck
		}
	}
	for _, code := range slices.Sorted(maps.Keys(byCode)) {
		stuck := byCode[code]
		reason := Reason{Type: pool.Name, Code: code, Message: stuck.describe(code), Passing: !stuck.lasting}
		p.plan.Reasons = append(p.plan.Reasons, reason)
	}
}

// problemOf returns the code of what is wrong with one host of a worker, or "".
func (p *planner) problemOf(host *Node, w *worker) Code {
	switch {
	case host.Fault != nil:
		return Code(host.Fault.Kind)
	case host.Refusal != "" && w.stage == idle:
		return DrainRefused
	case host.UncreatedSince.IsZero():
		return ""
	}
	if slowAt := host.UncreatedSince.Add(SlowCreation); p.Now.Before(slowAt) {
		p.wakeAt(slowAt)
		return ""
	}
	return Starting
}

// mayPass reports whether a node's fault is still expected to clear by itself.
func (p *planner) mayPass(n *Node) bool {
	if n.Fault == nil || !n.Fault.Retrying {
		return false
	}
	if retriesPull(n) {
		return true // The node fails when its time is up.
	}
	until := n.FaultSince.Add(passingFault)
	p.wakeAt(until)
	return p.Now.Before(until)
}

func (s stuckNodes) describe(code Code) string {
	node := s.example
	nodes := plural(s.count, "node")
	switch code {
	case DrainRefused:
		return fmt.Sprintf("%s idle but kept, such as %s: %s", nodes, node.ID, node.Refusal)
	case Starting:
		return fmt.Sprintf("%s still starting, such as %s: %s", nodes, node.ID, NotCreatedYet)
	case Code(provider.Unschedulable), Code(provider.Gated), Code(provider.Queued), Code(provider.Inadmissible):
		if code == Code(provider.Unschedulable) && node.MachineComing {
			return fmt.Sprintf("%s unschedulable, with a machine on its way: %s", nodes, node.Fault.Message)
		}
		return fmt.Sprintf("%s %s: %s", nodes, code, node.Fault.Message)
	case Code(provider.ImagePull):
		return fmt.Sprintf("%s not starting yet, such as %s, which cannot pull its image: %s",
			nodes, node.ID, node.Fault.Message)
	case Code(provider.MachineLost):
		return fmt.Sprintf("%s out of reach, such as %s: %s", nodes, node.ID, node.Fault.Message)
	}
	return fmt.Sprintf("%s not starting, such as %s: %s", nodes, node.ID, node.Fault.Message)
}
