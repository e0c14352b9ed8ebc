// Package workload reads the health of the Deployments, StatefulSets and Jobs that run beside a cluster's nodes.
package workload

import (
	"cmp"
	"encoding/json"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

// workload has the fields that podscale reads from a Deployment, a StatefulSet or a Job.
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
	isStatefulSet := kind.Group == apply.Deployment.Group && kind.Name == "StatefulSet"
	return kind == apply.Deployment || kind == apply.Job || isStatefulSet
}

func read(live *unstructured.Unstructured) *workload {
	var w workload
	text, _ := live.MarshalJSON()
	_ = json.Unmarshal(text, &w)
	return &w
}

// JobHasFinished reports whether a Job has completed or failed.
func JobHasFinished(job *unstructured.Unstructured) bool {
	w := read(job)
	_, complete := w.condition(string(batchv1.JobComplete))
	_, failed := w.condition(string(batchv1.JobFailed))
	return complete || failed
}

func (w *workload) isJob() bool { return w.Kind == apply.Job.Name }

// condition reports whether a condition of the status is true, and returns its message if so.
func (w *workload) condition(conditionType string) (message string, isTrue bool) {
	for _, c := range w.Status.Conditions {
		if c.Type == conditionType && c.Status == metav1.ConditionTrue {
			return cmp.Or(c.Message, c.Reason), true
		}
	}
	return "", false
}

// statusIsCurrent reports whether the workload's controller has seen the newest spec.
func (w *workload) statusIsCurrent() bool {
	return w.Status.ObservedGeneration >= w.Metadata.Generation
}

// podCounts returns how many pods are ready and how many are wanted. allReady is true if every wanted pod is ready
// and comes from the newest template.
func (w *workload) podCounts() (ready, wanted int, allReady bool) {
	status := w.Status
	if !w.isJob() {
		wanted = w.Spec.Replicas
		rolledOut := w.statusIsCurrent() && status.UpdatedReplicas == wanted && status.Replicas == wanted
		return status.ReadyReplicas, wanted, rolledOut && status.ReadyReplicas == wanted
	}
	wanted = w.Spec.Parallelism
	if w.Spec.Completions != nil {
		wanted = min(wanted, *w.Spec.Completions-status.Succeeded)
	}
	// A Job without a number of completions starts no more pods once one has succeeded.
	finishing := w.Spec.Completions == nil && status.Succeeded > 0
	return status.Ready, wanted, status.Ready >= wanted || finishing
}

// isCurrentPod is false for a pod that is terminating, or that comes from a template that is being replaced.
// Such a pod may be failing without saying anything about the workload.
func (w *workload) isCurrentPod(pod *corev1.Pod) bool {
	if pod.DeletionTimestamp != nil {
		return false
	}
	template := &w.Spec.Template
	if hash := template.Annotations[names.AnnotationTemplate]; hash != "" {
		return pod.Annotations[names.AnnotationTemplate] == hash
	}
	return strings.HasSuffix(pod.Spec.Containers[0].Image, template.Spec.Containers[0].Image)
}
