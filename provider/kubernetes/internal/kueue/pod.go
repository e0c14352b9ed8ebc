// Package kueue knows how Kueue marks the pods that it queues, and how to read its reasons. It needs no API server.
package kueue

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

const (
	// Group is Kueue's API group, and the prefix of its labels.
	Group = "kueue.x-k8s.io"
	// LabelQueue names a pod's LocalQueue.
	LabelQueue = Group + "/queue-name"
	// LabelPriority names its WorkloadPriorityClass.
	LabelPriority = Group + "/priority-class"
	// Managed is the label and the finalizer that Kueue gives to each pod that it has taken on.
	Managed = Group + "/managed"

	labelGroup        = Group + "/pod-group-name"
	annotationCount   = Group + "/pod-group-total-count"
	annotationServing = Group + "/pod-group-serving"
	annotationRole    = Group + "/role-hash"
	// groupPrefix tells podscale's pod groups from any that a user's template declares.
	groupPrefix = "podscale-"
	// stopping is the condition that Kueue sets on a pod before it deletes that pod.
	stopping = "TerminationTarget"
)

var admissionGate = corev1.PodSchedulingGate{Name: Group + "/admission"}

// Enqueue puts a pod in a queue. It adds Kueue's own gate, so that the pod cannot run unqueued if Kueue is missing.
func Enqueue(pod *corev1.Pod, queue string) {
	metav1.SetMetaDataLabel(&pod.ObjectMeta, LabelQueue, queue)
	if !slices.Contains(pod.Spec.SchedulingGates, admissionGate) {
		pod.Spec.SchedulingGates = append(pod.Spec.SchedulingGates, admissionGate)
	}
}

// IsQueued reports whether a pod names a queue.
func IsQueued(pod metav1.Object) bool { return pod.GetLabels()[LabelQueue] != "" }

// JoinGroup makes a queued pod a member of a pod group, unless its template has one. The pod must own its maps.
//
// A serving group keeps the quota of a member that has ended, so that a replacement needs no new admission. The role is
// given, because Kueue deletes all of a group if a replacement differs in a field from which it would compute one.
func JoinGroup(pod *corev1.Pod, cluster names.Cluster, id, size, role string) {
	if !IsQueued(pod) || pod.Labels[labelGroup] != "" {
		return
	}
	pod.Labels[labelGroup] = groupPrefix + cluster.Base() + "-" + names.Hash(id)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, annotationCount, size)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, annotationServing, "true")
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, annotationRole, names.Hash(role))
}

// InOwnGroup reports whether a pod with some labels has been through [JoinGroup].
func InOwnGroup(labels map[string]string) bool {
	return strings.HasPrefix(labels[labelGroup], groupPrefix)
}

// KeyOfPod returns the key that a pod has in common with its Workload.
func KeyOfPod(pod metav1.Object) string {
	if group := pod.GetLabels()[labelGroup]; group != "" {
		return group
	}
	return "pod-" + pod.GetName()
}

// KeyOfWorkload is [KeyOfPod] for a Workload's name. That of a single pod ends with a hash.
func KeyOfWorkload(name string) string {
	if strings.HasPrefix(name, "pod-") {
		return name[:strings.LastIndexByte(name, '-')]
	}
	return name
}

// WaitFault returns the fault of a pod that Kueue has not admitted, as far as the pod itself tells, or nil.
func WaitFault(pod *corev1.Pod) *provider.Fault {
	queue := pod.Labels[LabelQueue]
	switch {
	case queue == "" || !slices.Contains(pod.Spec.SchedulingGates, admissionGate):
		return nil
	case pod.Labels[Managed] != "":
		message := fmt.Sprintf("Kueue has not admitted it from the queue %q yet", queue)
		if class := pod.Labels[LabelPriority]; class != "" { // Kueue tells nobody if that class is missing.
			message += fmt.Sprintf("; if this lasts, check that the WorkloadPriorityClass %q exists", class)
		}
		return &provider.Fault{Kind: provider.Queued, Message: message, Retrying: true}
	case pod.Labels[provider.TagQueue] != "":
		return &provider.Fault{Kind: provider.Inadmissible, Message: Unmanaged(queue)}
	}
	return nil
}

// Unmanaged says why a pod that names a queue lacks the label [Managed].
func Unmanaged(queue string) string {
	return fmt.Sprintf("the pods name the queue %q, but Kueue does not take them on; "+
		"it must be installed, with its pod integration enabled for this namespace", queue)
}

// StopFault returns the fault of a pod that Kueue has stopped, or nil.
func StopFault(pod *corev1.Pod) *provider.Fault {
	for _, c := range pod.Status.Conditions {
		switch {
		case c.Type != stopping || c.Status != corev1.ConditionTrue:
		case strings.HasSuffix(c.Reason, "Preempted"):
			return &provider.Fault{Kind: provider.Preempted, Message: "Kueue took its quota back: " + c.Message}
		default:
			message := fmt.Sprintf("Kueue stopped it (%s): %s", c.Reason, c.Message)
			return &provider.Fault{Kind: provider.Evicted, Message: message}
		}
	}
	return nil
}
