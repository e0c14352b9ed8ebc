package raycluster

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/provider"
)

func TestAnOperatorsPodIsWithdrawableByItsTemplateAndNotByItsLabel(t *testing.T) {
	for variable, want := range map[string]bool{provider.WithdrawableEnv: true, "OTHER": false} {
		pod := &corev1.Pod{}
		pod.Labels = map[string]string{LabelCluster: "ray", LabelRole: "worker"}
		if !want {
			pod.Labels[provider.TagWithdrawable] = "true"
		}
		pod.Spec.Containers = []corev1.Container{{Env: []corev1.EnvVar{{Name: variable}}}}
		AsNode(pod, "ray", "c")
		if got := pod.Labels[provider.TagWithdrawable] != ""; got != want {
			t.Errorf("with the variable %s: got %v", variable, got)
		}
	}
}
