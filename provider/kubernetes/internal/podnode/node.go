// Package podnode reads a pod as a node: its tags, state and fault.
package podnode

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

// mainNames are what Ray's and Dask's own files call the container that matters.
var mainNames = []string{"main", "ray-node", "ray-head", "ray-worker", "ray", "dask-worker", "dask", "worker", "scheduler"}

// Main returns a pod's main container, which must have at least one.
func Main(pod *corev1.Pod) *corev1.Container {
	annotated := []string{pod.Annotations[names.AnnotationMain], pod.Annotations["kubectl.kubernetes.io/default-container"]}
	for _, name := range append(annotated, mainNames...) {
		if i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return name != "" && c.Name == name }); i >= 0 {
			return &pod.Spec.Containers[i]
		}
	}
	return &pod.Spec.Containers[0]
}

// From reads a pod as a node.
func From(pod *corev1.Pod) provider.Node {
	node := provider.Node{
		ID: pod.Name, InternalIP: pod.Status.PodIP, Tags: Tags(pod), State: provider.Pending,
		Created: pod.CreationTimestamp.UTC(), Machine: pod.Spec.NodeName,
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
		node.State, node.Deadline = provider.Terminating, pod.DeletionTimestamp.UTC()
	case pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded, ended != nil && !restarts(pod, ended):
		node.State = provider.Exited
	case main.State.Running != nil:
		node.State, node.Ready = provider.Running, main.Ready
	case main.Name == "" && pod.Status.Phase == corev1.PodRunning: // a virtual kubelet may report no containers
		node.State, node.Ready = provider.Running, condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
	}
	node.Fault = fault(pod, main)
	return node
}

func restarts(pod *corev1.Pod, ended *corev1.ContainerStateTerminated) bool {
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

func fault(pod *corev1.Pod, main corev1.ContainerStatus) *provider.Fault {
	if fault := disruption(pod); fault != nil {
		return fault
	}
	if ended := main.State.Terminated; ended != nil && pod.DeletionTimestamp != nil && signalled(ended) {
		return nil // that is what a deletion does
	}
	if fault := containerFault(main); fault != nil {
		return fault
	}
	if main.State.Running == nil && main.State.Terminated == nil {
		for _, status := range pod.Status.InitContainerStatuses {
			if fault := containerFault(status); fault != nil {
				return fault
			}
		}
	}
	if pod.Status.Phase == corev1.PodFailed && main.State.Terminated == nil {
		return &provider.Fault{Kind: provider.Crash, Message: sentence(cmp.Or(pod.Status.Reason, "the pod failed"), pod.Status.Message)}
	}
	return placementFault(pod)
}

// SidecarFault is the first fault of any container of a pod.
func SidecarFault(pod *corev1.Pod) *provider.Fault {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if fault := containerFault(status); fault != nil {
			return fault
		}
	}
	return nil
}

// HasExited reports whether any container of a pod has failed, as opposed to never having started.
func HasExited(pod *corev1.Pod) bool {
	return slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(status corev1.ContainerStatus) bool {
		ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
		return ended != nil && ended.ExitCode != 0
	})
}

func signalled(ended *corev1.ContainerStateTerminated) bool {
	const byKill, byTerm = 128 + 9, 128 + 15
	return ended.Reason != "OOMKilled" && (ended.ExitCode == byKill || ended.ExitCode == byTerm)
}

func disruption(pod *corev1.Pod) *provider.Fault {
	switch pod.Status.Reason {
	case "Evicted":
		return &provider.Fault{Kind: provider.Evicted, Message: pod.Status.Message}
	case "Preempting", "Shutdown", "NodeShutdown", "Terminated", "NodeLost":
		return &provider.Fault{Kind: provider.Preempted, Message: pod.Status.Message}
	}
	switch c := condition(pod, corev1.DisruptionTarget); {
	case c.Status != corev1.ConditionTrue:
		return nil
	case c.Reason == "EvictionByEvictionAPI":
		return &provider.Fault{Kind: provider.Evicted, Message: c.Message + " (its machine is being drained or preempted)"}
	default:
		return &provider.Fault{Kind: provider.Preempted, Message: cmp.Or(c.Message, c.Reason)}
	}
}

func containerFault(status corev1.ContainerStatus) *provider.Fault {
	ended := status.State.Terminated
	if waiting := status.State.Waiting; waiting != nil {
		switch reason := waiting.Reason; {
		case strings.Contains(reason, "Image") || reason == "RegistryUnavailable" || reason == "SignatureValidationFailed":
			return &provider.Fault{Kind: provider.ImagePull, Message: sentence(fmt.Sprintf("image %q: %s", status.Image, reason), waiting.Message)}
		case strings.HasSuffix(reason, "Error"):
			return &provider.Fault{Kind: provider.Crash, Message: sentence(fmt.Sprintf("container %s: %s", status.Name, reason), waiting.Message)}
		case reason == "CrashLoopBackOff":
			ended = status.LastTerminationState.Terminated
		}
	}
	switch {
	case ended == nil:
		return nil
	case ended.Reason == "OOMKilled":
		return &provider.Fault{Kind: provider.OutOfMemory, Message: fmt.Sprintf("container %s: OOMKilled", status.Name)}
	case ended.ExitCode != 0:
		return &provider.Fault{Kind: provider.Crash, Message: sentence(fmt.Sprintf("container %s exited with code %d", status.Name, ended.ExitCode), lastLine(ended.Message))}
	}
	return nil
}

func placementFault(pod *corev1.Pod) *provider.Fault {
	if gates := pod.Spec.SchedulingGates; len(gates) > 0 {
		message := "held by scheduling gate"
		for _, gate := range gates {
			message += " " + gate.Name
		}
		return &provider.Fault{Kind: provider.Gated, Message: message}
	}
	if c := condition(pod, corev1.PodScheduled); pod.Spec.NodeName == "" && c.Status == corev1.ConditionFalse && c.Reason != corev1.PodReasonSchedulingGated {
		return &provider.Fault{Kind: provider.Unschedulable, Message: c.Message}
	}
	return nil
}

func sentence(start, detail string) string {
	if detail == "" {
		return start
	}
	return start + ": " + detail
}

var colours = regexp.MustCompile("\x1b\\[[0-9;]*m")

// lastLine keeps the end of a termination message, which can be pages of log.
func lastLine(text string) string {
	text = strings.TrimSpace(colours.ReplaceAllString(text, ""))
	line := text[strings.LastIndexByte(text, '\n')+1:]
	return strings.ToValidUTF8(line[:min(len(line), 300)], "")
}
