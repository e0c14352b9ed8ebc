package raycluster

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

// guessedSlicePrefix starts the id of a slice whose hosts were grouped by their age alone.
const guessedSlicePrefix = "guessed-"

// AnySelector selects the heads and the workers of all RayClusters.
const AnySelector = LabelCluster + "," + LabelRole + " in (head,worker)"

// Selector returns the label selector for the head and the workers of a RayCluster.
func Selector(name string) string {
	return LabelCluster + "=" + name + "," + LabelRole + " in (head,worker)"
}

// AsNode reports whether a pod is the head or a worker of the RayCluster with this name. If so, it gives the pod the
// tags of a node of the podscale cluster, in memory only.
func AsNode(pod *corev1.Pod, name, cluster string) bool {
	role := provider.Role(pod.Labels[LabelRole])
	if pod.Labels[LabelCluster] != name || role != provider.Head && role != provider.Worker {
		return false
	}
	tags := map[string]string{
		provider.TagCluster:  cluster,
		provider.TagRole:     string(role),
		provider.TagNodeType: cmp.Or(pod.Annotations[provider.TagNodeType], pod.Labels[LabelGroup]),
	}
	// If the operator or GKE has labelled the pod with its slice, that wins over podscale's own tag.
	if slice := cmp.Or(pod.Labels["ray.io/worker-group-replica-name"], pod.Labels["replicaIndex"]); slice != "" {
		tags[provider.TagSlice] = slice
	}
	if role == provider.Head && len(pod.Spec.Containers) > 0 {
		for _, variable := range pod.Spec.Containers[0].Env {
			if variable.Name == "RAY_PORT" {
				tags[provider.ReservedPrefix+"gcs-port"] = variable.Value
			}
		}
	}
	// A create request's tags also reach the pods of a template that podscale did not write, so the pod itself decides.
	if isWithdrawable(pod) {
		tags[provider.TagWithdrawable] = "true"
	}
	delete(pod.Labels, provider.TagWithdrawable)
	podnode.SetTags(pod, tags)
	return true
}

func isWithdrawable(pod *corev1.Pod) bool {
	isMark := func(variable corev1.EnvVar) bool { return variable.Name == provider.WithdrawableEnv }
	return len(pod.Spec.Containers) > 0 && slices.ContainsFunc(pod.Spec.Containers[0].Env, isMark)
}

// FillSlices tags each host of a multi-host group that has no slice. It fills up the incomplete slices first, and then
// starts new ones. The nodes must be ordered by id.
func (c *Cluster) FillSlices(nodes []provider.Node) {
	for _, group := range c.Spec.Groups {
		if group.Hosts() > 1 {
			fillSlicesOfGroup(group, nodes)
		}
	}
}

func fillSlicesOfGroup(group Group, nodes []provider.Node) {
	sizes := map[string]int{}
	var unassigned []provider.Node
	for _, node := range nodes {
		if node.Tags[LabelGroup] != group.Name || node.State == provider.Terminating {
			continue
		}
		if slice := node.Tags[provider.TagSlice]; slice != "" {
			sizes[slice]++
		} else {
			unassigned = append(unassigned, node)
		}
	}
	// Pods come before placeholders, and older ones first.
	slices.SortStableFunc(unassigned, func(a, b provider.Node) int {
		return cmp.Or(cmp.Compare(a.Tags[provider.TagUnmade], b.Tags[provider.TagUnmade]), a.Created.Compare(b.Created))
	})
	incomplete := slices.Sorted(maps.Keys(sizes))
	for _, node := range unassigned {
		incomplete = slices.DeleteFunc(incomplete, func(slice string) bool { return sizes[slice] >= group.Hosts() })
		if len(incomplete) == 0 {
			incomplete = []string{guessedSlicePrefix + node.ID}
		}
		node.Tags[provider.TagSlice] = incomplete[0]
		sizes[incomplete[0]]++
	}
}

// MarkWorkersToDelete shows the nodes that are listed in a group's workersToDelete as terminating.
func (c *Cluster) MarkWorkersToDelete(nodes []provider.Node) {
	for _, group := range c.Spec.Groups {
		listed := setOf(group.ScaleStrategy.WorkersToDelete)
		for i := range nodes {
			if listed[nodes[i].ID] {
				nodes[i].State = provider.Terminating
				nodes[i].Ready = false
			}
		}
	}
}
