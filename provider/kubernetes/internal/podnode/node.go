// Package podnode converts a pod to a [provider.Node], with its tags, state and fault.
package podnode

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

// mainNames are the names that Ray's and Dask's own manifests give the main container, in order of preference.
var mainNames = []string{
	"main", "ray-node", "ray-head", "ray-worker", "ray", "dask-worker", "dask", "worker", "scheduler",
}

// Main returns the container that runs the node's process: the one that an annotation names, else one with
// a well-known name, else the first. The pod must have at least one container.
func Main(pod *corev1.Pod) *corev1.Container {
	annotated := []string{
		pod.Annotations[names.AnnotationMain],
		pod.Annotations["kubectl.kubernetes.io/default-container"],
	}
	for _, name := range append(annotated, mainNames...) {
		i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == name })
		if name != "" && i >= 0 {
			return &pod.Spec.Containers[i]
		}
	}
	return &pod.Spec.Containers[0]
}

// From converts a pod to a node. The main container decides its state.
func From(pod *corev1.Pod) provider.Node {
	node := provider.Node{
		ID:         pod.Name,
		InternalIP: pod.Status.PodIP,
		Tags:       Tags(pod),
		State:      provider.Pending,
		Created:    pod.CreationTimestamp.UTC(),
		Machine:    pod.Spec.NodeName,
	}
	var main corev1.ContainerStatus
	mainName := Main(pod).Name
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == mainName {
			main = status
		}
	}
	ended := main.State.Terminated
	if ended != nil {
		node.ExitCode = new(int(ended.ExitCode))
	}
	switch {
	case pod.DeletionTimestamp != nil:
		node.State = provider.Terminating
		node.Deadline = pod.DeletionTimestamp.UTC()
	case pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded,
		ended != nil && !willRestart(pod, ended):
		node.State = provider.Exited
	case main.State.Running != nil:
		node.State = provider.Running
		node.Ready = main.Ready && !machineIsLost(pod)
	case main.Name == "" && pod.Status.Phase == corev1.PodRunning: // a virtual kubelet may report no containers
		node.State = provider.Running
		node.Ready = condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
	}
	node.Fault = fault(pod, main)
	if node.Fault != nil && node.Fault.Kind == provider.OutOfMemory && ended != nil {
		node.Fault.Output = ended.Message
	}
	return node
}

func willRestart(pod *corev1.Pod, ended *corev1.ContainerStateTerminated) bool {
	policy := pod.Spec.RestartPolicy
	return policy == corev1.RestartPolicyAlways || policy == corev1.RestartPolicyOnFailure && ended.ExitCode != 0
}

func condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}
