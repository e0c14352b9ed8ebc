package raycluster

import (
	"cmp"
	"slices"
	"strings"

	"github.com/podscale/podscale/provider"
)

// Remove lowers the replicas and lists pods in workersToDelete, so that the nodes with these ids go, together with the
// other hosts of their slices. nodes must be all of the cluster's nodes, in any state.
//
// If a group has more pods than replicas, the operator deletes whichever pods it likes, busy or not.
// So Remove names every pod that must go, and never sets the replicas below the pods that stay.
func (e *Edit) Remove(nodes []provider.Node, ids []string) error {
	requested := setOf(ids)
	for index := range e.Spec.Groups {
		if err := e.removeFromGroup(index, nodes, requested); err != nil {
			return err
		}
	}
	return nil
}

func (e *Edit) removeFromGroup(index int, nodes []provider.Node, requested map[string]bool) error {
	group := &e.Spec.Groups[index]
	listed := setOf(group.ScaleStrategy.WorkersToDelete)
	isLeaving := func(node provider.Node) bool { return listed[node.ID] || node.State == provider.Terminating }
	members := slices.DeleteFunc(slices.Clone(nodes), func(node provider.Node) bool {
		return node.Tags[LabelGroup] != group.Name
	})
	removed, err := replicasToRemove(slices.DeleteFunc(slices.Clone(members), isLeaving), requested)
	if err != nil || len(removed) == 0 {
		return err
	}
	// A pod stays listed for as long as it exists. Any terminating pod is listed too, or the operator would count it.
	workersToDelete := []string{}
	staying := 0
	for _, node := range members {
		switch {
		case IsPlaceholder(node):
		case isLeaving(node) || removed[replicaOf(node)]:
			workersToDelete = append(workersToDelete, node.ID)
		default:
			staying++
		}
	}
	stayingReplicas := (staying + group.Hosts() - 1) / group.Hosts()
	replicas := max(group.Wanted()-len(removed), stayingReplicas)
	if replicas < group.Min {
		return provider.Errorf(provider.ErrInvalid, "group %s of raycluster/%s has minReplicas %d, "+
			"so the operator would only replace what is removed; lower that first", group.Name, e.Name, group.Min)
	}
	e.Scale(index, replicas, workersToDelete)
	return nil
}

// replicasToRemove returns the replicas that contain a requested node. It fails if it cannot name all pods of one.
func replicasToRemove(members []provider.Node, requested map[string]bool) (map[string]bool, error) {
	removed := map[string]bool{}
	for _, node := range members {
		// A pod that has exited is left to the operator, which replaces it.
		if requested[node.ID] && node.Alive() {
			removed[replicaOf(node)] = true
		}
	}
	for _, node := range members {
		switch {
		case !removed[replicaOf(node)]:
		case node.State == provider.Exited, IsPlaceholder(node) && node.Fault == nil:
			return nil, provider.Errorf(provider.ErrUnavailable,
				"the operator is about to make a pod in place of node %s, and that cannot be named until it has",
				node.ID)
		case !requested[node.ID] && strings.HasPrefix(replicaOf(node), guessedSlicePrefix):
			return nil, provider.Errorf(provider.ErrInvalid,
				"nothing says which pods of group %s form a slice, so name every host of it; node %s seems to be one",
				node.Tags[LabelGroup], node.ID)
		}
	}
	return removed, nil
}

// replicaOf identifies the replica that a node is part of: its slice, or the node itself.
func replicaOf(node provider.Node) string { return cmp.Or(node.Tags[provider.TagSlice], node.ID) }

func setOf(items []string) map[string]bool {
	set := map[string]bool{}
	for _, item := range items {
		set[item] = true
	}
	return set
}
