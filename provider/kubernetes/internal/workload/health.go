package workload

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

// checkHealth returns the state of a workload. It lists the pods only if the workload's status leaves questions open.
func checkHealth(ctx context.Context, client *kube.Client, w *workload) (provider.Companion, error) {
	state, needsPods := healthFromStatus(w)
	if !needsPods {
		return state, nil
	}
	all, err := client.ListPods(ctx, metav1.FormatLabelSelector(w.Spec.Selector))
	if err != nil {
		return state, apierr.Wrap(err, "listing the pods of %s", w.Metadata.Name)
	}
	current := slices.DeleteFunc(all, func(pod corev1.Pod) bool { return !w.isCurrentPod(&pod) })
	state = withPodProblems(state, current)
	if state.Message == "" && w.isJob() && len(current) < state.Wanted {
		state.Message = lastCreateFailure(ctx, client, w)
		if state.Message != "" && len(current) == 0 {
			state.Condition = provider.CompanionFailing
		}
	}
	return state, nil
}

// healthFromStatus returns what a workload's own status says. needsPods is true if its pods may explain more.
func healthFromStatus(w *workload) (state provider.Companion, needsPods bool) {
	if _, complete := w.condition(string(batchv1.JobComplete)); complete {
		return provider.Companion{Condition: provider.CompanionComplete}, false
	}
	ready, wanted, allReady := w.podCounts()
	if message, failed := w.condition(string(batchv1.JobFailed)); failed {
		return provider.Companion{Condition: provider.CompanionFailed, Ready: ready, Message: message}, true
	}
	state = provider.Companion{Ready: ready, Wanted: wanted}
	if allReady {
		state.Condition = provider.CompanionReady
		return state, false
	}
	if message, rejected := w.condition("ReplicaFailure"); rejected && w.statusIsCurrent() {
		state.Condition = provider.CompanionFailing
		state.Message = message
		return state, false
	}
	state.Condition = provider.CompanionStarting
	return state, true
}

// withPodProblems adds the worst problem of any pod to the state's message. It changes a starting workload to a
// failing one if a pod has a fault that waiting is unlikely to fix.
func withPodProblems(state provider.Companion, pods []corev1.Pod) provider.Companion {
	var worst string
	for i := range pods {
		pod := &pods[i]
		node := podnode.From(pod)
		fault := cmp.Or(node.Fault, podnode.SidecarFault(pod))
		if fault == nil {
			if worst == "" && node.State == provider.Running && !node.Ready {
				worst = fmt.Sprintf("pod %s runs, and has not passed its readiness probe", pod.Name)
			}
			continue
		}
		if state.Condition != provider.CompanionFailing {
			worst = "pod " + pod.Name + ": " + fault.Message
		}
		restarts := maxRestarts(pod)
		awaitsScheduling := fault.Kind == provider.Unschedulable || fault.Kind == provider.Gated
		firstCrash := restarts == 0 && podnode.HasExited(pod)
		if state.Condition == provider.CompanionStarting && node.Alive() && !awaitsScheduling && !firstCrash {
			state.Condition = provider.CompanionFailing
			state.Restarts = restarts
		}
	}
	state.Message = strings.Trim(state.Message+"; "+worst, "; ")
	return state
}

// maxRestarts returns the highest restart count among a pod's containers.
func maxRestarts(pod *corev1.Pod) int {
	restarts := 0
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		restarts = max(restarts, int(status.RestartCount))
	}
	return restarts
}

// lastCreateFailure returns why a Job could not create a pod, or "". Only the Job's events have this, not its status.
func lastCreateFailure(ctx context.Context, client *kube.Client, job *workload) string {
	selector := "reason=FailedCreate,involvedObject.uid=" + string(job.Metadata.UID)
	events, err := client.Events().List(ctx, metav1.ListOptions{FieldSelector: selector})
	if err != nil || len(events.Items) == 0 {
		return ""
	}
	return events.Items[len(events.Items)-1].Message
}
