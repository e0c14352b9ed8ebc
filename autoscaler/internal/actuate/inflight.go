package actuate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/provider"
)

// PodLaunches is the step that shows the planner the launches in flight, so that it does not ask for their nodes
// again. It serves a cluster whose pods podscale creates: each pod carries the id of its request from the start.
type PodLaunches struct {
	Launcher *Launcher
}

// Run implements [pass.Step].
func (s PodLaunches) Run(p *pass.Pass) {
	for _, node := range p.NewNodes {
		s.Launcher.pacer.recordExisting(*node, p.Now)
	}
	if len(s.Launcher.inFlight) == 0 {
		return
	}
	listedWorkers := map[string]int{}
	seenSlices := map[string]bool{}
	for i, node := range p.Nodes {
		if s.Launcher.IsLaunching(node) {
			markLaunching(&p.Input.Nodes[i])
		}
		if slice := node.Tags[provider.TagSlice]; slice == "" || !seenSlices[slice] {
			listedWorkers[node.Tags[provider.TagRequest]]++
			seenSlices[slice] = true
		}
	}
	addPlaceholderNodes(p, s.Launcher, func(l *launch) int { return listedWorkers[l.request.ID] * l.hosts() })
}

// OperatorLaunches takes the place of [PodLaunches] in a cluster whose pods an operator creates. There a pod is
// listed before its launch has tagged it, and a pod that the operator made as a replacement is never tagged.
type OperatorLaunches struct {
	Launcher *Launcher
}

// Run implements [pass.Step].
func (s OperatorLaunches) Run(p *pass.Pass) {
	for i, node := range p.Nodes {
		planNode := &p.Input.Nodes[i]
		launching := s.Launcher.IsLaunching(node)
		if node.Tags[provider.TagRequest] == "" {
			adopt(planNode, p.Spec.Type(node.Type()))
			launching = s.Launcher.expectedCount(node.Type()) > 0 && !planNode.WasMember
		}
		if launching {
			markLaunching(planNode)
		}
	}
	// Without tags, only the number of a type's nodes tells how far a launch has come: the type should end
	// with l.total nodes, and however many it still lacks are taken to be this launch's.
	addPlaceholderNodes(p, s.Launcher, func(l *launch) int {
		missing := l.total - aliveCount(p.Nodes, l.request.Template.Type)
		return max(0, l.request.Count-missing)
	})
}

// adopt has the autoscaler manage an untagged node as an up-to-date one, unless the file lacks its type.
func adopt(node *plan.Node, t *spec.NodeType) {
	node.Manual = t == nil
	if t != nil {
		node.Revision = t.Revision
	}
}

func markLaunching(node *plan.Node) {
	if node.Phase == plan.Steady {
		node.Phase = plan.Launching
	}
}

// addPlaceholderNodes gives the planner a pending node for each node of a launch that is not listed yet.
// listed returns how many of a launch's nodes are.
func addPlaceholderNodes(p *pass.Pass, launcher *Launcher, listed func(*launch) int) {
	for _, id := range slices.Sorted(maps.Keys(launcher.inFlight)) {
		launch := launcher.inFlight[id]
		for i := listed(launch); i < launch.request.Count; i++ {
			p.Input.Nodes = append(p.Input.Nodes, plan.Node{
				ID:       fmt.Sprint(id, i),
				Slice:    fmt.Sprint(id, i/launch.hosts()),
				Type:     launch.request.Template.Type,
				Revision: launch.request.Tags[spec.TagRevision],
				Head:     launch.request.Template.Role == provider.Head,
				State:    provider.Pending,
				Phase:    plan.Launching,
				Since:    p.Now,
			})
		}
	}
}

func (l *launch) hosts() int { return max(l.request.Template.Hosts, 1) }
