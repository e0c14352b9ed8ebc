package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

// workload is what podscale reads of a Deployment, a StatefulSet or a Job.
type workload struct {
	Kind     string
	Metadata metav1.ObjectMeta
	Spec     struct {
		Replicas, Parallelism int
		Completions           *int
		Selector              *metav1.LabelSelector
		Template              corev1.PodTemplateSpec
	}
	Status struct {
		ObservedGeneration                       int64
		Replicas, UpdatedReplicas, ReadyReplicas int
		Ready, Succeeded                         int
		Conditions                               []metav1.Condition
	}
}

func isWorkload(kind apply.Kind) bool {
	return kind == apply.Deployment || kind == apply.Job || kind.Group == apply.Deployment.Group && kind.Name == "StatefulSet"
}

func readWorkload(live *unstructured.Unstructured) *workload {
	var w workload
	text, _ := live.MarshalJSON()
	_ = json.Unmarshal(text, &w)
	return &w
}

// holds returns the message of a condition that is true.
func (w *workload) holds(condition string) (message string, holds bool) {
	for _, c := range w.Status.Conditions {
		if c.Type == condition && c.Status == metav1.ConditionTrue {
			return cmp.Or(c.Message, c.Reason), true
		}
	}
	return "", false
}

// ending says how a Job has ended, if it has.
func (w *workload) ending() (provider.CompanionCondition, string) {
	if _, complete := w.holds(string(batchv1.JobComplete)); complete {
		return provider.CompanionComplete, ""
	} else if message, failed := w.holds(string(batchv1.JobFailed)); failed {
		return provider.CompanionFailed, message
	}
	return "", ""
}

// counts also says whether all that is wanted is ready, and of the newest template.
func (w *workload) counts() (ready, wanted int, whole bool) {
	s := w.Status
	if w.Kind != apply.Job.Name {
		wanted = w.Spec.Replicas
		return s.ReadyReplicas, wanted, s.ObservedGeneration >= w.Metadata.Generation && s.UpdatedReplicas == wanted && s.Replicas == wanted && s.ReadyReplicas == wanted
	}
	if wanted = w.Spec.Parallelism; w.Spec.Completions != nil {
		wanted = min(wanted, *w.Spec.Completions-s.Succeeded)
	}
	return s.Ready, wanted, s.Ready >= wanted || w.Spec.Completions == nil && s.Succeeded > 0
}

// assess says how a workload is doing. It looks at the pods only of one that is not well.
func (c *connection) assess(ctx context.Context, live *unstructured.Unstructured) (state provider.Companion, err error) {
	w := readWorkload(live)
	var whole bool
	state.Ready, state.Wanted, whole = w.counts()
	state.Condition, state.Message = w.ending()
	refusal, refused := w.holds("ReplicaFailure")
	switch {
	case state.Condition == provider.CompanionComplete:
		return provider.Companion{Condition: state.Condition}, nil
	case state.Condition == provider.CompanionFailed:
		state.Wanted = 0
	case whole:
		state.Condition = provider.CompanionReady
		return state, nil
	case refused && w.Status.ObservedGeneration >= w.Metadata.Generation:
		state.Condition, state.Message = provider.CompanionFailing, refusal
		return state, nil
	default:
		state.Condition = provider.CompanionStarting
	}
	pods, err := apierr.Fetch(ctx, func() (*corev1.PodList, error) {
		return c.pods().List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(w.Spec.Selector)})
	})
	if err != nil {
		return state, apierr.Wrap(err, "listing the pods of %s", w.Metadata.Name)
	}
	current := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !w.isCurrent(&pod) })
	if explain(&state, current); state.Message == "" && w.Kind == apply.Job.Name && len(current) < state.Wanted {
		if state.Message = c.lastRefusal(ctx, w); state.Message != "" && len(current) == 0 {
			state.Condition = provider.CompanionFailing
		}
	}
	return state, nil
}

// isCurrent leaves out the pods of a template that is being replaced, which may well be failing.
func (w *workload) isCurrent(pod *corev1.Pod) bool {
	template := &w.Spec.Template
	if stamp := template.Annotations[names.AnnotationTemplate]; stamp != "" {
		return pod.DeletionTimestamp == nil && pod.Annotations[names.AnnotationTemplate] == stamp
	}
	return pod.DeletionTimestamp == nil && strings.HasSuffix(pod.Spec.Containers[0].Image, template.Spec.Containers[0].Image)
}

// explain adds the worst that has befallen any pod.
func explain(state *provider.Companion, pods []corev1.Pod) {
	var worst string
	for i := range pods {
		pod := &pods[i]
		node, restarts := podnode.From(pod), 0
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			restarts = max(restarts, int(status.RestartCount))
		}
		fault := cmp.Or(node.Fault, podnode.SidecarFault(pod))
		if fault == nil {
			if worst == "" && node.State == provider.Running && !node.Ready {
				worst = fmt.Sprintf("pod %s runs, and has not passed its readiness probe", pod.Name)
			}
			continue
		}
		waits := fault.Kind == provider.Unschedulable || fault.Kind == provider.Gated
		firstCrash := restarts == 0 && podnode.HasExited(pod)
		if state.Condition != provider.CompanionFailing {
			worst = "pod " + pod.Name + ": " + fault.Message
		}
		if state.Condition == provider.CompanionStarting && node.Alive() && !waits && !firstCrash {
			state.Condition, state.Restarts = provider.CompanionFailing, restarts
		}
	}
	state.Message = strings.Trim(state.Message+"; "+worst, "; ")
}

// lastRefusal is why a Job could not make a pod, which only its events tell.
func (c *connection) lastRefusal(ctx context.Context, w *workload) string {
	events, err := c.typed.CoreV1().Events(c.namespace).List(ctx, metav1.ListOptions{FieldSelector: "reason=FailedCreate,involvedObject.uid=" + string(w.Metadata.UID)})
	if err != nil || len(events.Items) == 0 {
		return ""
	}
	return events.Items[len(events.Items)-1].Message
}
