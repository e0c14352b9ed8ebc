package podnode

import (
	corev1 "k8s.io/api/core/v1"
)

// machineIsLost reports whether Kubernetes has stopped hearing from a pod's machine. The node controller then turns
// the pod's Ready condition off, and leaves the rest of the status as the kubelet last wrote it. The kubelet itself
// lets Ready differ from ContainersReady only for a readiness gate.
func machineIsLost(pod *corev1.Pod) bool {
	ready := condition(pod, corev1.PodReady)
	isOff := ready.Status == corev1.ConditionFalse || ready.Status == corev1.ConditionUnknown
	if !isOff || ready.Reason == "ReadinessGatesNotReady" || pod.Status.Phase != corev1.PodRunning {
		return false
	}
	for _, gate := range pod.Spec.ReadinessGates {
		if condition(pod, gate.ConditionType).Status != corev1.ConditionTrue {
			return false
		}
	}
	return condition(pod, corev1.ContainersReady).Status == corev1.ConditionTrue
}

func lostMachine(pod *corev1.Pod) string {
	if pod.Spec.NodeName == "" {
		return "its machine does not answer"
	}
	return "its machine does not answer (" + pod.Spec.NodeName + ")"
}
