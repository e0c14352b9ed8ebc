package spec

import (
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// MaxGangWorkerTypes leaves room in a gang for the head and a driver.
const MaxGangWorkerTypes = provider.MaxGangTypes - 2

// Admission has the fields of the same names in [provider.Shape].
type Admission struct {
	Queue, QueuePriority, Footprint string
}

// checkQueues refuses the queues that the provider would not honour, and a gang that could never be admitted.
func (c *Cluster) checkQueues() []config.Problem {
	var problems []config.Problem
	for _, t := range c.Types {
		if t.Queue != "" && t.Admission.Queue == "" {
			problems = append(problems, c.File.Problem([]string{"available_node_types", t.Name, "queue"},
				"this provider, or this version of its plugin, has no queues"))
		}
	}
	if !c.Gang {
		return problems
	}
	fail := func(format string, args ...any) []config.Problem {
		return append(problems, c.File.Problem([]string{"provider", "gang"}, format, args...))
	}
	head := c.HeadType()
	switch {
	case head == nil:
		return fail("needs a head_node_type; to admit workers together, give their type several hosts")
	case head.Admission.Queue == "":
		return fail("needs a queue of Kueue; set provider.queue")
	case c.File.Redis != nil:
		return fail("cannot go with head_fault_tolerance, since a gang's workers end with their head")
	}
	types := 0
	for _, t := range c.Types {
		if t.MinWorkers > 0 && t.Admission.Queue != head.Admission.Queue {
			return fail("needs one queue, and type %s, which has min_workers, has another than the head", t.Name)
		}
		if t.MinWorkers > 0 && t.Admission.QueuePriority != head.Admission.QueuePriority {
			return fail("has one priority, and type %s, which has min_workers, has another than the head", t.Name)
		}
		types += min(t.MinWorkers, 1)
	}
	if types > MaxGangWorkerTypes {
		return fail("allows at most %d types with min_workers, and the file has %d", MaxGangWorkerTypes, types)
	}
	return problems
}

// QueueChanged reports whether a node waits in another queue than the file names for its type.
func (c *Cluster) QueueChanged(node provider.Node) bool {
	if !node.InQueue() || c.Mode.OperatorManaged() {
		return false
	}
	t := c.Type(node.Type())
	return t != nil && t.Admission.Queue != node.Tags[provider.TagQueue]
}
