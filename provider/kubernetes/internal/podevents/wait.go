package podevents

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/kueue"
)

const (
	// usualWait is how long a pod may wait before its Events are of interest. Most pods start sooner, and many of
	// those have a failure that passes by itself, such as a first mount that comes before the kubelet has the Secret.
	usualWait = 5 * time.Second
	// clockSkew is how far the clock of an Event's writer may be behind the API server's.
	clockSkew = time.Minute
)

// Wait describes a pod that waits for something that Events tell about. It is immutable.
type Wait struct {
	pod types.UID
	// placed says that the pod has a machine, and unschedulable that the scheduler has found none.
	placed, unschedulable bool
	// claims is set only while the pod has no machine, since it gets none before its claims have their volumes.
	claims []string
	// queue and workload are set while Kueue holds the pod. The latter is a [kueue.KeyOfPod].
	queue, workload string
	// began is when the pod was created or, if it is placed, when it got its machine.
	began time.Time
	// notBefore is when the pod reached its present state. Earlier Events are about a state that has passed.
	notBefore time.Time
}

// WaitOf returns what a pod waits for, or nil if no Event could add to its status. node is the same pod as a node.
func WaitOf(pod *corev1.Pod, node provider.Node) *Wait {
	if node.State != provider.Pending {
		return nil
	}
	w := Wait{pod: pod.UID, placed: node.Machine != "", began: pod.CreationTimestamp.Time}
	if w.placed {
		w.began = later(w.began, condition(pod, corev1.PodScheduled).LastTransitionTime.Time)
	}
	w.notBefore = w.began.Add(-clockSkew)
	switch fault := node.Fault; {
	case fault != nil && fault.Kind == provider.Queued:
		w.queue = pod.Labels[kueue.LabelQueue]
		w.workload = kueue.KeyOfPod(pod)
	case !w.placed && (fault == nil || fault.Kind == provider.Unschedulable):
		w.unschedulable = fault != nil
		w.claims = claimsOf(pod)
	case fault != nil && fault.Kind == provider.ImagePull && fault.Retrying:
	case fault == nil && awaitsSandbox(pod):
		for _, status := range pod.Status.InitContainerStatuses {
			if ended := status.State.Terminated; ended != nil {
				w.notBefore = later(w.notBefore, ended.FinishedAt.Time)
			}
		}
	default:
		return nil
	}
	return &w
}

// awaitsSandbox reports whether the kubelet has yet to set up a pod's volumes and network. It does that before the
// first init container, and again if the pod's sandbox is lost.
func awaitsSandbox(pod *corev1.Pod) bool {
	sandbox := condition(pod, corev1.PodReadyToStartContainers).Status
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.State.Running != nil || status.State.Terminated != nil && sandbox != corev1.ConditionFalse {
			return false
		}
	}
	return sandbox != corev1.ConditionTrue
}

func claimsOf(pod *corev1.Pod) []string {
	var claims []string
	for _, volume := range pod.Spec.Volumes {
		switch {
		case volume.PersistentVolumeClaim != nil:
			claims = append(claims, volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			claims = append(claims, pod.Name+"-"+volume.Name) // Kubernetes gives such a claim this name.
		}
	}
	return claims
}

func condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

// dueAt returns when the wait is long enough to be explained, given when this process first saw it. Either clock
// will do: the cluster's lets a new process explain an old pod at once, and this process's is safe from skew.
func (w *Wait) dueAt(firstSeen time.Time) time.Time {
	switch {
	case w.unschedulable, w.workload != "":
		return firstSeen
	case w.began.Before(firstSeen):
		return w.began.Add(usualWait)
	}
	return firstSeen.Add(usualWait)
}

// subjects lists all that may be asked about the pod before it starts, so that no Event is lost for coming ahead of
// the pod's next state.
func (w *Wait) subjects() []subject {
	subjects := []subject{{creation, string(w.pod)}}
	if !w.placed {
		subjects = append(subjects, subject{machine, string(w.pod)})
	}
	if w.workload != "" {
		subjects = append(subjects, subject{admission, w.workload})
	}
	for _, name := range w.claims {
		subjects = append(subjects, subject{claim, name})
	}
	return subjects
}

// explain returns the node with what the newest notes add to it.
func (w *Wait) explain(node provider.Node, notes map[subject]Note) provider.Node {
	if w.workload != "" {
		if reason := notes[subject{admission, w.workload}].text; reason != "" {
			node.Fault = kueue.Verdict(w.queue, reason)
		}
		return node
	}
	if !w.placed {
		return w.explainScheduling(node, notes)
	}
	note, found := notes[subject{creation, string(w.pod)}]
	switch {
	case !found || note.at.Before(w.notBefore):
	case !note.failed:
		// The status keeps a failed pull for as long as the next one takes, which can be many minutes.
		node.Fault = nil
	case node.Fault == nil:
		node.Fault = &provider.Fault{Kind: provider.Creating, Message: note.text, Retrying: true}
	}
	return node
}

// explainScheduling puts the causes ahead of the scheduler's message, which can be long enough to be cut off.
func (w *Wait) explainScheduling(node provider.Node, notes map[subject]Note) provider.Node {
	var causes []string
	if cause := w.claimFailure(node.Fault, notes); cause != "" {
		causes = append(causes, cause)
	}
	if note, found := notes[subject{machine, string(w.pod)}]; found {
		node.MachineComing = !note.failed
		if note.failed && w.unschedulable {
			causes = append(causes, "no machine is coming: "+note.text)
		}
	}
	if len(causes) == 0 {
		return node
	}
	if w.unschedulable {
		causes = append(causes, node.Fault.Message)
	}
	message := strings.Join(causes, "; ")
	node.Fault = &provider.Fault{Kind: provider.Unschedulable, Message: message, Retrying: !w.unschedulable}
	return node
}

// claimFailure says why one of the pod's claims has no volume, or returns "". A claim can be bound without an Event,
// so a failure counts only while the scheduler blames a volume. While it waits for a volume that is made for the
// machine it has chosen, the scheduler says nothing, and a failure counts if it is no older than the pod.
func (w *Wait) claimFailure(scheduler *provider.Fault, notes map[subject]Note) string {
	if scheduler != nil && !strings.Contains(strings.ToLower(scheduler.Message), "volume") {
		return ""
	}
	for _, name := range w.claims {
		note := notes[subject{claim, name}]
		if note.failed && (scheduler != nil || !note.at.Before(w.notBefore)) {
			return "claim " + name + ": " + note.text
		}
	}
	return ""
}
