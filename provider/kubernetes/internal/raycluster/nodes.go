package raycluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

// Patience is how long the operator may leave a replica unmade before that is reported.
const Patience = 15 * time.Second

// guessedSlice begins the id of a slice whose hosts are grouped by their age alone.
const guessedSlice = "guessed-"

// Selector selects the pods of a cluster that are nodes.
func Selector(name string) string {
	return LabelCluster + "=" + name + "," + LabelRole + " in (head,worker)"
}

// AsNode gives one of the operator's pods the contract's tags, in memory only. It reports false for any other pod.
func AsNode(pod *corev1.Pod, name, cluster string) bool {
	role := provider.Role(pod.Labels[LabelRole])
	if pod.Labels[LabelCluster] != name || role != provider.Head && role != provider.Worker {
		return false
	}
	tags := map[string]string{
		provider.TagCluster: cluster, provider.TagRole: string(role), provider.TagNodeType: cmp.Or(pod.Annotations[provider.TagNodeType], pod.Labels[LabelGroup]),
	}
	// The operator's own word on a slice, or GKE's, wins over ours.
	if slice := cmp.Or(pod.Labels["ray.io/worker-group-replica-name"], pod.Labels["replicaIndex"]); slice != "" {
		tags[provider.TagSlice] = slice
	}
	for _, container := range pod.Spec.Containers[:min(1, len(pod.Spec.Containers))] {
		for _, variable := range container.Env {
			if variable.Name == "RAY_PORT" && role == provider.Head {
				tags[provider.ReservedPrefix+"gcs-port"] = variable.Value
			}
		}
	}
	podnode.SetTags(pod, tags)
	return true
}

// Unmade returns a pod, in memory only, for each host that the cluster asks for and that does not exist.
// whole is when the operator last had nothing to make, or a reason to wait.
func (c *Cluster) Unmade(nodes []provider.Node, cluster string, whole, now time.Time) []*corev1.Pod {
	alive, since := map[string]int{}, slices.MaxFunc([]time.Time{whole, c.Notes.At, c.CreationTimestamp.Time}, time.Time.Compare)
	for _, node := range nodes {
		if node.Alive() {
			alive[node.Tags[LabelGroup]]++
		}
		if node.Created.After(since) {
			since = node.Created
		}
	}
	var obstacle string
	if now.Sub(since) > Patience { // a failure alone proves nothing: it may be another group's
		obstacle = fmt.Sprintf("the operator does nothing: raycluster/%s asks for a pod that it has not made; is KubeRay running? If so, the object's events say why", c.Name)
		if failure := c.Failure(); failure != "" {
			obstacle = "the operator cannot make it: " + failure
		}
	}
	head := c.Spec.Head
	head.Name, head.Replicas = HeadGroup, 1
	var pods []*corev1.Pod
	for _, g := range append([]Group{head}, c.Spec.Groups...) {
		for i := alive[g.Name]; i < min(g.Wanted()*g.Hosts(), provider.MaxNodes); i++ {
			// The generation in its name makes it vanish with any change, so that it can be withdrawn only once.
			pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{}}}, Status: corev1.PodStatus{Phase: corev1.PodPending}, ObjectMeta: metav1.ObjectMeta{
				Name: fmt.Sprintf("%s-%s-unmade-%d-%d", c.Name, g.Name, c.Generation, i), Namespace: c.Namespace, CreationTimestamp: metav1.NewTime(since),
				Annotations: map[string]string{provider.TagNodeType: g.Type()},
				Labels: map[string]string{
					LabelCluster: c.Name, LabelGroup: g.Name, LabelRole: map[bool]string{true: "head", false: "worker"}[g.Name == HeadGroup], provider.TagUnmade: "true",
				},
			}}
			if AsNode(pod, c.Name, cluster); obstacle != "" {
				pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: obstacle}}
			}
			pods = append(pods, pod)
		}
	}
	return pods
}

// FillSlices gives a slice to each host that has none: first those that lack a host, then new ones. Nodes are ordered by id.
func (c *Cluster) FillSlices(nodes []provider.Node) {
	for _, g := range c.Spec.Groups {
		if g.Hosts() == 1 {
			continue
		}
		sizes := map[string]int{}
		var loose []provider.Node
		for _, node := range nodes {
			if slice := node.Tags[provider.TagSlice]; node.Tags[LabelGroup] != g.Name || node.State == provider.Terminating {
				continue
			} else if slice == "" {
				loose = append(loose, node)
			} else {
				sizes[slice]++
			}
		}
		slices.SortStableFunc(loose, func(a, b provider.Node) int {
			return cmp.Or(cmp.Compare(a.Tags[provider.TagUnmade], b.Tags[provider.TagUnmade]), a.Created.Compare(b.Created))
		})
		short := slices.Sorted(maps.Keys(sizes))
		for _, node := range loose {
			if short = slices.DeleteFunc(short, func(slice string) bool { return sizes[slice] >= g.Hosts() }); len(short) == 0 {
				short = []string{guessedSlice + node.ID}
			}
			node.Tags[provider.TagSlice] = short[0]
			sizes[short[0]]++
		}
	}
}

// MarkVictims shows the pods that are named for deletion as terminating, for as long as they are named.
func (c *Cluster) MarkVictims(nodes []provider.Node) {
	for _, g := range c.Spec.Groups {
		named := setOf(g.ScaleStrategy.Victims)
		for i := range nodes {
			if named[nodes[i].ID] {
				nodes[i].State, nodes[i].Ready = provider.Terminating, false
			}
		}
	}
}

// Revert says which group has other replicas than podscale last gave it, or "".
func (c *Cluster) Revert() string {
	for _, g := range c.Spec.Groups {
		if ours, set := c.Notes.Replicas[g.Name]; set && ours != g.Replicas {
			return fmt.Sprintf("something else changed the replicas of group %s in raycluster/%s from %d to %d; "+
				"if a GitOps tool reverted them, have it ignore replicas and scaleStrategy", g.Name, c.Name, ours, g.Replicas)
		}
	}
	return ""
}
