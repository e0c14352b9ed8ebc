package podshape

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

// cpuLimit returns the most CPUs that a pod's main container may use, or 0 if it has no limit.
func cpuLimit(pod *corev1.Pod) float64 {
	limit := podnode.Main(pod).Resources.Limits.Cpu()
	if limit.IsZero() && pod.Spec.Resources != nil {
		limit = pod.Spec.Resources.Limits.Cpu()
	}
	return float64(limit.MilliValue()) / 1000
}
