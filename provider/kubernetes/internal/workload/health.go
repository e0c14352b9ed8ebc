package workload

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/podevents"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

// pullTimeout is how long a pod may fail to pull an image that seems to exist. The autoscaler gives a node as long.
const pullTimeout = 90 * time.Second

// checkHealth returns the state of a workload. It lists the pods only if the workload's status leaves questions open.
func checkHealth(ctx context.Context, client *kube.Client, cache *eventCache, w *workload) (provider.Companion, error) {
	state, needsPods := healthFromStatus(w)
	if !needsPods {
		return state, nil
	}
	all, err := client.ListPods(ctx, metav1.FormatLabelSelector(w.Spec.Selector))
	if err != nil {
		return state, apierr.Wrap(err, "listing the pods of %s", w.Metadata.Name)
	}
	current := slices.DeleteFunc(all, func(pod corev1.Pod) bool { return !w.isCurrentPod(&pod) })
	events := cachedEvents{Events: client.Events(), cache: cache}
	state = withPodProblems(state, current, readNodes(ctx, events, current), time.Now())
	if state.Message == "" && w.isJob() && len(current) < state.Wanted {
		state.Message = lastCreateFailure(ctx, events, w)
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

// readNodes reads pods as nodes. Of those that wait, only the oldest has its Events read, since each read costs
// a request and the pods of one workload usually wait for the same thing.
func readNodes(ctx context.Context, events cachedEvents, pods []corev1.Pod) []provider.Node {
	nodes := make([]provider.Node, len(pods))
	oldest := -1
	for i := range pods {
		nodes[i] = podnode.From(&pods[i])
		waits := podevents.WaitOf(&pods[i], nodes[i]) != nil
		if waits && (oldest < 0 || nodes[i].Created.Before(nodes[oldest].Created)) {
			oldest = i
		}
	}
	if oldest >= 0 {
		nodes[oldest] = podevents.Explain(ctx, events, &pods[oldest], nodes[oldest])
	}
	return nodes
}

// withPodProblems adds the worst problem of any pod to the state's message. It changes a starting workload to a
// failing one if a pod has a fault that waiting is unlikely to fix. nodes has the same pods as nodes.
func withPodProblems(
	state provider.Companion, pods []corev1.Pod, nodes []provider.Node, now time.Time,
) provider.Companion {
	var worst string
	for i := range pods {
		pod, node := &pods[i], nodes[i]
		fault := node.Fault
		if node.State != provider.Pending { // The fault of a pending node already covers what it waits for.
			fault = cmp.Or(fault, podnode.SidecarFault(pod))
		}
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
		firstCrash := restarts == 0 && podnode.HasExited(pod)
		if state.Condition == provider.CompanionStarting && node.Alive() && !mayPass(fault, pod, now) && !firstCrash {
			state.Condition = provider.CompanionFailing
			state.Restarts = restarts
		}
	}
	state.Message = strings.Trim(state.Message+"; "+worst, "; ")
	return state
}

// mayPass reports whether a pod's fault is one that Kubernetes may yet overcome.
func mayPass(fault *provider.Fault, pod *corev1.Pod, now time.Time) bool {
	switch fault.Kind {
	case provider.Unschedulable, provider.Gated, provider.Creating, provider.MachineLost,
		provider.Queued, provider.Inadmissible:
		return true
	case provider.ImagePull:
		// The pulls began when the pod last got further, such as by getting its machine or its network.
		began := pod.CreationTimestamp.Time
		for _, c := range pod.Status.Conditions {
			if c.Status == corev1.ConditionTrue && c.LastTransitionTime.After(began) {
				began = c.LastTransitionTime.Time
			}
		}
		return fault.Retrying && now.Before(began.Add(pullTimeout))
	}
	return false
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
func lastCreateFailure(ctx context.Context, client cachedEvents, job *workload) string {
	selector := "reason=FailedCreate,involvedObject.uid=" + string(job.Metadata.UID)
	events, err := client.List(ctx, metav1.ListOptions{FieldSelector: selector})
	if err != nil || len(events.Items) == 0 {
		return ""
	}
	return events.Items[len(events.Items)-1].Message
}
