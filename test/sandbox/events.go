package sandbox

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PodEvent posts a warning about a pod, as a kubelet or a cluster's autoscaler would. Changes may adjust it first.
func (s *Sandbox) PodEvent(t testing.TB, namespace, name, reason, message string, changes ...func(*corev1.Event)) {
	t.Helper()
	pod, err := s.Client.CoreV1().Pods(namespace).Get(t.Context(), name, metav1.GetOptions{})
	Must(t, err)
	s.postEvent(t, "Pod", pod, reason, message, changes)
}

// ClaimEvent posts a warning about a PersistentVolumeClaim, as a provisioner would.
func (s *Sandbox) ClaimEvent(t testing.TB, namespace, name, reason, message string) {
	t.Helper()
	claim, err := s.Client.CoreV1().PersistentVolumeClaims(namespace).Get(t.Context(), name, metav1.GetOptions{})
	Must(t, err)
	s.postEvent(t, "PersistentVolumeClaim", claim, reason, message, nil)
}

// PromiseMachine posts the event with which cluster-autoscaler announces that it is starting a machine for a pod.
func (s *Sandbox) PromiseMachine(t testing.TB, namespace, name string) {
	t.Helper()
	s.PodEvent(t, namespace, name, "TriggeredScaleUp", "", func(e *corev1.Event) { e.Type = corev1.EventTypeNormal })
}

func (s *Sandbox) postEvent(
	t testing.TB, kind string, object metav1.Object, reason, message string, changes []func(*corev1.Event),
) {
	t.Helper()
	namespace := object.GetNamespace()
	event := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: NewName()},
		InvolvedObject: corev1.ObjectReference{
			Kind:      kind,
			Namespace: namespace,
			Name:      object.GetName(),
			UID:       object.GetUID(),
		},
		Type:    corev1.EventTypeWarning,
		Reason:  reason,
		Message: message,
	}
	for _, change := range changes {
		change(event)
	}
	_, err := s.Client.CoreV1().Events(namespace).Create(t.Context(), event, metav1.CreateOptions{})
	Must(t, err)
}

// Place gives the simulated machine to a pod that no scheduler takes. The pod then stays as the test sets it, because
// kwok starts only pods whose phase is Pending, and this one's becomes Unknown.
func (s *Sandbox) Place(t testing.TB, namespace, name string) {
	t.Helper()
	s.SetStatus(t, namespace, name, `{"phase": "Unknown"}`)
	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Target:     corev1.ObjectReference{Kind: "Node", Name: "simulated"},
	}
	Must(t, s.Client.CoreV1().Pods(namespace).Bind(t.Context(), binding, metav1.CreateOptions{}))
}
