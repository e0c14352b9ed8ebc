// Package framework is what the autoscaler asks of Ray or Dask: how a node starts, the demand, and a drain that may be refused.
package framework

import (
	"context"
	"maps"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// Framework is Ray or Dask.
type Framework interface {
	// Start says how the nodes of a type start.
	Start(cluster *config.Cluster, nodeType config.NodeType, shape provider.Shape) Start
	// Connect returns a session with a head. It connects at first use, and again whenever it must.
	Connect(p provider.Provider, head provider.Node) Session
}

// Start is a node type, as a framework runs it.
type Start struct {
	Process provider.Process
	// Resources and Labels are what its nodes will report.
	Resources plan.Resources
	Labels    map[string]string
	Tags      map[string]string
	// NeedsReadyHead says that its process does not wait for the head by itself.
	NeedsReadyHead bool
	// NeedsExec says that a session runs commands on this head.
	NeedsExec bool
	Problems  []config.Problem
}

// Session talks to one head. Its calls may overlap.
type Session interface {
	Observe(ctx context.Context) (Snapshot, error)
	// Drain asks that processes stop if they hold no work. It returns why not, for those that will not.
	Drain(ctx context.Context, handles []string) (refusals map[string]string, err error)
	// Evacuate gives notice that processes will be killed at a deadline.
	Evacuate(ctx context.Context, handles []string, deadline time.Time) error
	// Report tells the framework what the autoscaler is doing, for its own status to show.
	Report(ctx context.Context, report Report) error
	Close()
}

// Report is what an autoscaler has under way, and what it cannot do.
type Report struct {
	Pending    []provider.Node
	Backoff    map[string]plan.Backoff
	Infeasible plan.Demand
}

// Snapshot is a head's view of the cluster.
type Snapshot struct {
	Processes []Process
	Demand    plan.Demand
}

// Process is one raylet, or one Dask worker.
type Process struct {
	plan.Member
	// Handle is what the framework knows it by.
	Handle string
	// Node is its node's id, if it knows that. If not, IP finds the node.
	Node, IP string
}

// Member is all the processes of one node, taken together.
type Member struct {
	plan.Member
	Handles []string
}

// Members finds each node's processes, by the node's id.
func (s Snapshot) Members(nodes []provider.Node) map[string]*Member {
	known, byIP := make(map[string]bool, len(nodes)), make(map[string]string, len(nodes))
	for _, node := range nodes {
		if known[node.ID] = true; node.State == provider.Running || node.State == provider.Terminating && byIP[node.InternalIP] == "" {
			byIP[node.InternalIP] = node.ID
		}
	}
	members := make(map[string]*Member, len(nodes))
	for _, process := range s.Processes {
		id := process.Node
		if !known[id] {
			// Addresses are used again, so a dead process says nothing of the node that has its address now.
			if id = byIP[process.IP]; id == "" || process.IP == "" || process.Dead {
				continue
			}
		}
		switch member := members[id]; {
		case member == nil || member.Dead:
			members[id] = &Member{Member: process.Member, Handles: []string{process.Handle}}
		case !process.Dead:
			member.Handles = append(member.Handles, process.Handle)
			member.Total, member.Available = sum(member.Total, process.Total), sum(member.Available, process.Available)
			member.Busy, member.Closing = member.Busy || process.Busy, member.Closing && process.Closing
			member.IdleFor = min(member.IdleFor, process.IdleFor)
		}
	}
	return members
}

func sum(a, b plan.Resources) plan.Resources {
	total := plan.Resources{}
	maps.Copy(total, a)
	for name, amount := range b {
		total[name] += amount
	}
	return total
}

// Resources lays a node type's own resources over those that its provider found.
func Resources(nodeType config.NodeType, shape provider.Shape) plan.Resources {
	resources := plan.Resources{}
	maps.Copy(resources, shape.Resources)
	maps.Copy(resources, nodeType.Resources)
	return resources
}

// Locate finds the place in a file of a problem that the provider reported.
func Locate(file *config.Cluster, p provider.Problem) config.Problem {
	base := []string{"provider"}
	if p.NodeType != "" {
		base = []string{"available_node_types", p.NodeType, "node_config"}
	}
	problem := file.Problem(append(base, p.Path...), "%s", p.Message)
	problem.Warning = p.Warning
	return problem
}
