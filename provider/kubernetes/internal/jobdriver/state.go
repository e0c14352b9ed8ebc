package jobdriver

import (
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

func nodeOf(pod *corev1.Pod) provider.Node {
	addStateTags(pod)
	return podnode.From(pod)
}

// addStateTags puts a driver's tags among the labels of this copy of its pod. It also drops the termination message,
// which is only the mark of the command's start, and must not be quoted as the process's last words.
func addStateTags(pod *corev1.Pod) bool {
	metav1.SetMetaDataLabel(&pod.ObjectMeta, provider.TagInstance, string(pod.UID))
	main := mainStatus(pod)
	ended := main.State.Terminated
	leftMark := ended != nil && ended.Message != "" && !slices.Contains(runtimeFailures, ended.Reason)
	for tag, holds := range map[string]bool{
		provider.TagHeld:        isHeld(pod),
		provider.TagStarted:     leftMark || main.State.Running != nil && main.Started != nil && *main.Started,
		provider.TagInterrupted: wasInterrupted(pod, ended),
	} {
		if holds {
			pod.Labels[tag] = "true"
		}
	}
	if ended != nil && !ended.FinishedAt.IsZero() {
		pod.Labels[provider.TagExited] = strconv.FormatInt(ended.FinishedAt.Unix(), 10)
	}
	if leftMark {
		// The command may have put a message of its own in the time's place.
		if seconds, err := strconv.ParseInt(strings.TrimSpace(ended.Message), 10, 64); err == nil {
			pod.Labels[provider.TagStarted] = strconv.FormatInt(seconds, 10)
		}
		ended.Message = ""
	}
	return true
}

// runtimeFailures are the reasons for a container's end whose message is the kubelet's or the runtime's.
var runtimeFailures = []string{"StartError", "ContainerCannotRun", "ContainerStatusUnknown", "Unknown"}

func isHeld(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: podshape.DriverGate})
}

// wasInterrupted reports whether a pod was deleted before its process had ended. Within one second it cannot tell, and
// says yes, since a process that saves its state and exits with 0 on a signal has not done its work.
func wasInterrupted(pod *corev1.Pod, ended *corev1.ContainerStateTerminated) bool {
	if pod.DeletionTimestamp == nil {
		return false
	}
	deleted := pod.DeletionTimestamp.Time
	if grace := pod.DeletionGracePeriodSeconds; grace != nil {
		deleted = deleted.Add(-time.Duration(*grace) * time.Second)
	}
	return ended == nil || !ended.FinishedAt.Time.Before(deleted)
}

func hasLog(pod *corev1.Pod) bool {
	state := mainStatus(pod).State
	return state.Running != nil || state.Terminated != nil
}

func mainStatus(pod *corev1.Pod) corev1.ContainerStatus {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == podnode.Main(pod).Name {
			return status
		}
	}
	return corev1.ContainerStatus{}
}
