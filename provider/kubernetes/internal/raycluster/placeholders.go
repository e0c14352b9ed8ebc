package raycluster

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
)

// OperatorTimeout is how long the operator may take to create a pod before that is reported as a fault.
const OperatorTimeout = 15 * time.Second

// IsPlaceholder reports whether a node stands for a pod that the operator has yet to create.
func IsPlaceholder(node provider.Node) bool { return node.Tags[provider.TagUnmade] != "" }

// Placeholders returns a pending pod, in memory only, for each host that the RayCluster asks for and that is not among
// nodes. lastIdle is when the operator last had nothing to create, or was waiting for deleted pods to go.
func (c *Cluster) Placeholders(nodes []provider.Node, cluster string, lastIdle, now time.Time) []*corev1.Pod {
	// The operator's time starts at the last moment at which it was idle, was given work, or created a pod.
	since := slices.MaxFunc([]time.Time{lastIdle, c.History.At, c.CreationTimestamp.Time}, time.Time.Compare)
	alive := map[string]int{}
	for _, node := range nodes {
		if node.Alive() {
			alive[node.Tags[LabelGroup]]++
		}
		if node.Created.After(since) {
			since = node.Created
		}
	}
	// A failure in the status is not reported before the timeout, because it may be about another group.
	var fault string
	if now.Sub(since) > OperatorTimeout {
		fault = c.whyNoPod()
	}

	head := c.Spec.Head
	head.Name = HeadGroup
	head.Replicas = 1
	var pods []*corev1.Pod
	for _, group := range append([]Group{head}, c.Spec.Groups...) {
		wanted := min(group.Wanted()*group.Hosts(), provider.MaxNodes)
		for index := alive[group.Name]; index < wanted; index++ {
			pod := c.placeholder(group, index, since, fault)
			AsNode(pod, c.Name, cluster)
			pods = append(pods, pod)
		}
	}
	return pods
}

func (c *Cluster) whyNoPod() string {
	if failure := c.Failure(); failure != "" {
		return "the operator cannot make it: " + failure
	}
	return fmt.Sprintf("the operator does nothing: raycluster/%s asks for a pod that it has not made; "+
		"is KubeRay running? If so, the object's events say why", c.Name)
}

// placeholder returns a pending pod, which is unschedulable if there is a fault. Its name contains the object's
// generation, so it disappears with any change of the spec. A repeated Terminate then no longer finds its id, and does
// not lower the replicas a second time.
func (c *Cluster) placeholder(group Group, index int, created time.Time, fault string) *corev1.Pod {
	role := provider.Worker
	if group.Name == HeadGroup {
		role = provider.Head
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:              fmt.Sprintf("%s-%s-unmade-%d-%d", c.Name, group.Name, c.Generation, index),
			Namespace:         c.Namespace,
			CreationTimestamp: metav1.NewTime(created),
			Annotations:       map[string]string{provider.TagNodeType: group.Type()},
			Labels: map[string]string{
				LabelCluster:       c.Name,
				LabelGroup:         group.Name,
				LabelRole:          string(role),
				provider.TagUnmade: "true",
			},
		},
		Spec:   corev1.PodSpec{Containers: []corev1.Container{{}}},
		Status: corev1.PodStatus{Phase: corev1.PodPending},
	}
	if fault != "" {
		pod.Status.Conditions = []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: fault},
		}
	}
	return pod
}
