package podnode

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/kueue"
)

// fault returns what is wrong with a pod, or nil. A disruption takes precedence over the container exits it causes.
func fault(pod *corev1.Pod, main corev1.ContainerStatus) *provider.Fault {
	if fault := cmp.Or(kueue.StopFault(pod), disruptionFault(pod)); fault != nil {
		return fault
	}
	if machineIsLost(pod) {
		return &provider.Fault{Kind: provider.MachineLost, Message: lostMachine(pod)}
	}
	if ended := main.State.Terminated; ended != nil && endedByDeletion(pod, ended) {
		return nil // Deleting a pod kills its containers, which is not a fault.
	}
	if fault := containerFault(pod, main); fault != nil {
		return fault
	}
	if main.State.Running == nil && main.State.Terminated == nil {
		for _, status := range pod.Status.InitContainerStatuses {
			if fault := containerFault(pod, status); fault != nil {
				return fault
			}
		}
	}
	if pod.Status.Phase == corev1.PodFailed && main.State.Terminated == nil {
		return newFault(provider.Crash, cmp.Or(pod.Status.Reason, "the pod failed"), pod.Status.Message)
	}
	return cmp.Or(kueue.WaitFault(pod), schedulingFault(pod))
}

// SidecarFault returns the first fault among all of a pod's containers, or nil.
func SidecarFault(pod *corev1.Pod) *provider.Fault {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if fault := containerFault(pod, status); fault != nil {
			return fault
		}
	}
	return nil
}

// HasExited reports whether any container of a pod has failed, as opposed to never having started.
func HasExited(pod *corev1.Pod) bool {
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	return slices.ContainsFunc(statuses, func(status corev1.ContainerStatus) bool {
		ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
		return ended != nil && ended.ExitCode != 0
	})
}

// endedByDeletion goes by the time too, because some programs, such as Ray's head, answer SIGTERM with the code 1.
func endedByDeletion(pod *corev1.Pod, ended *corev1.ContainerStateTerminated) bool {
	const byKill, byTerm = 128 + 9, 128 + 15
	if pod.DeletionTimestamp == nil || ended.Reason == "OOMKilled" {
		return false
	}
	deleted := pod.DeletionTimestamp.Add(-time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second)
	return ended.ExitCode == byKill || ended.ExitCode == byTerm || ended.FinishedAt.After(deleted)
}

func disruptionFault(pod *corev1.Pod) *provider.Fault {
	switch pod.Status.Reason {
	case "Evicted":
		return &provider.Fault{Kind: provider.Evicted, Message: withDiskAdvice(pod.Status.Message)}
	case "Preempting", "Shutdown", "NodeShutdown", "Terminated", "NodeLost":
		return &provider.Fault{Kind: provider.Preempted, Message: pod.Status.Message}
	}
	switch c := condition(pod, corev1.DisruptionTarget); {
	case c.Status != corev1.ConditionTrue:
		return nil
	case c.Reason == "EvictionByEvictionAPI":
		message := c.Message + " (its machine is being drained or preempted)"
		return &provider.Fault{Kind: provider.Evicted, Message: message}
	case machineIsLost(pod):
		return newFault(provider.Preempted, lostMachine(pod), cmp.Or(c.Message, c.Reason))
	default:
		return &provider.Fault{Kind: provider.Preempted, Message: withDiskAdvice(cmp.Or(c.Message, c.Reason))}
	}
}

func containerFault(pod *corev1.Pod, status corev1.ContainerStatus) *provider.Fault {
	ended := status.State.Terminated
	if waiting := status.State.Waiting; waiting != nil {
		switch reason := waiting.Reason; {
		case strings.Contains(reason, "Image"), reason == "RegistryUnavailable", reason == "SignatureValidationFailed":
			return pullFault(status.Image, waiting)
		case strings.HasSuffix(reason, "Error"):
			return newFault(provider.Crash, fmt.Sprintf("container %s: %s", status.Name, reason), waiting.Message)
		case reason == "CrashLoopBackOff":
			ended = status.LastTerminationState.Terminated
		}
	}
	switch {
	case ended == nil:
		return nil
	case ended.Reason == "OOMKilled":
		return &provider.Fault{Kind: provider.OutOfMemory, Message: describeOOMKill(pod, status)}
	case ended.ExitCode != 0:
		summary := fmt.Sprintf("container %s exited with code %d", status.Name, ended.ExitCode)
		return crashFault(summary, ended)
	}
	return nil
}

func schedulingFault(pod *corev1.Pod) *provider.Fault {
	if gates := pod.Spec.SchedulingGates; len(gates) > 0 {
		message := "held by scheduling gate"
		for _, gate := range gates {
			message += " " + gate.Name
		}
		return &provider.Fault{Kind: provider.Gated, Message: message}
	}
	c := condition(pod, corev1.PodScheduled)
	if pod.Spec.NodeName == "" && c.Status == corev1.ConditionFalse && c.Reason != corev1.PodReasonSchedulingGated {
		return &provider.Fault{Kind: provider.Unschedulable, Message: c.Message}
	}
	return nil
}

func newFault(kind provider.FaultKind, summary, detail string) *provider.Fault {
	if detail == "" {
		return &provider.Fault{Kind: kind, Message: summary}
	}
	return &provider.Fault{Kind: kind, Message: summary + ": " + detail}
}

// crashFault quotes a container's termination message. That is the end of the container's log, unless the runtime
// could not start the process and says why.
func crashFault(summary string, ended *corev1.ContainerStateTerminated) *provider.Fault {
	fault := newFault(provider.Crash, summary, lastLine(ended.Message))
	if ended.Reason != "StartError" && ended.Reason != "ContainerCannotRun" && ended.Message != "" {
		fault.Output = ended.Message
		fault.Summary = summary
	}
	return fault
}

var colorCodes = regexp.MustCompile("\x1b\\[[0-9;]*m")

// lastLine returns the last line of a termination message, which can hold pages of the container's log.
func lastLine(text string) string {
	text = strings.TrimSpace(colorCodes.ReplaceAllString(text, ""))
	line := text[strings.LastIndexByte(text, '\n')+1:]
	return strings.ToValidUTF8(line[:min(len(line), 300)], "")
}
