package podshape

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// On GKE Autopilot this annotation asks for an extended run time, and no Spot machine is started for such a pod.
const safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"

const gkeSpot = "cloud.google.com/gke-spot"

// gkeSpotLabels are the labels by which a pod asks GKE for a Spot machine.
var gkeSpotLabels = map[string]string{
	gkeSpot:                             "true",
	"cloud.google.com/gke-provisioning": "spot",
}

// allowEviction takes back the annotation that [discourageEviction] gave a pod, unless the user's own pod has it.
func allowEviction(pod, usersOwn *corev1.Pod) {
	if !metav1.HasAnnotation(usersOwn.ObjectMeta, safeToEvict) {
		delete(pod.Annotations, safeToEvict)
	}
}

// selectsGKESpot reports whether a pod requires or prefers one of GKE's Spot machines.
func selectsGKESpot(pod *corev1.Pod) bool {
	return slices.ContainsFunc(machineRequirements(pod), func(requirement corev1.NodeSelectorRequirement) bool {
		if requirement.Operator == corev1.NodeSelectorOpExists {
			return requirement.Key == gkeSpot
		}
		value, isSpotLabel := gkeSpotLabels[requirement.Key]
		isIn := requirement.Operator == corev1.NodeSelectorOpIn
		return isSpotLabel && isIn && slices.Contains(requirement.Values, value)
	})
}

// machineRequirements lists all that a pod's node selector and node affinity say about the labels of its machine.
func machineRequirements(pod *corev1.Pod) []corev1.NodeSelectorRequirement {
	var all []corev1.NodeSelectorRequirement
	for key, value := range pod.Spec.NodeSelector {
		all = append(all, requireValue(key, value)...)
	}
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.NodeAffinity == nil {
		return all
	}
	affinity := pod.Spec.Affinity.NodeAffinity
	if required := affinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		for _, term := range required.NodeSelectorTerms {
			all = append(all, term.MatchExpressions...)
		}
	}
	for _, preferred := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		all = append(all, preferred.Preference.MatchExpressions...)
	}
	return all
}
