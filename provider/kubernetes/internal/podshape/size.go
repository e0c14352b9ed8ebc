package podshape

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

// Offered returns the resources that a pod offers to a framework, under Ray's names for them. They are those of its
// main container, and the pod's own for any that the container does not state.
func Offered(pod *corev1.Pod) map[string]float64 {
	offered := map[string]float64{}
	if pod.Spec.Resources != nil {
		offered = Resources(&corev1.Container{Resources: *pod.Spec.Resources})
	}
	maps.Copy(offered, Resources(podnode.Main(pod)))
	return offered
}

// deviceClaims names a pod's resource claims, except for those that only its sidecars use.
func deviceClaims(pod *corev1.Pod) []string {
	var claims []string
	for _, claim := range pod.Spec.ResourceClaims {
		uses := func(container corev1.Container) bool {
			isClaim := func(used corev1.ResourceClaim) bool { return used.Name == claim.Name }
			return slices.ContainsFunc(container.Resources.Claims, isClaim)
		}
		if uses(*podnode.Main(pod)) || !slices.ContainsFunc(pod.Spec.Containers, uses) {
			claims = append(claims, claim.Name)
		}
	}
	return claims
}
