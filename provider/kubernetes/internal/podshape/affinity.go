package podshape

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

// useDedicatedPool gives a node's pod the tolerations and the affinity for a dedicated pool, if there is one.
func useDedicatedPool(pod *corev1.Pod, pool *settings.Dedicated, role provider.Role) {
	if pool == nil {
		return
	}
	purpose := "worker"
	if role == provider.Head {
		purpose = "scheduler"
	}
	// Some clouds' tools allow no slash in a taint's key, so the pod tolerates both spellings.
	for _, key := range []string{pool.TaintKey, strings.ReplaceAll(pool.TaintKey, "/", "_")} {
		toleration := corev1.Toleration{
			Key:      key,
			Operator: corev1.TolerationOpEqual,
			Value:    purpose,
			Effect:   corev1.TaintEffectNoSchedule,
		}
		if !slices.Contains(pod.Spec.Tolerations, toleration) && len(validation.IsQualifiedName(key)) == 0 {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, toleration)
		}
	}
	inPool := corev1.NodeSelectorTerm{MatchExpressions: requireValue(pool.LabelKey, purpose)}
	switch {
	case pool.Mode == settings.ModeIgnore:
	case pool.Mode == settings.ModePrefer || role == provider.Head:
		// Most clusters have a pool for workers only, so the head is never required to run in one.
		preferMachines(pod, inPool)
	default:
		requireMachines(pod, inPool)
	}
}

func requireValue(key, value string) []corev1.NodeSelectorRequirement {
	return []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}}
}

func preferMachines(pod *corev1.Pod, term corev1.NodeSelectorTerm) {
	preferred := &ensureNodeAffinity(pod).PreferredDuringSchedulingIgnoredDuringExecution
	*preferred = append(*preferred, corev1.PreferredSchedulingTerm{Weight: 100, Preference: term})
}

func requireMachines(pod *corev1.Pod, term corev1.NodeSelectorTerm) {
	required := &ensureNodeAffinity(pod).RequiredDuringSchedulingIgnoredDuringExecution
	*required = intersect(*required, &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}})
}

func ensureNodeAffinity(pod *corev1.Pod) *corev1.NodeAffinity {
	pod.Spec.Affinity = cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
	pod.Spec.Affinity.NodeAffinity = cmp.Or(pod.Spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	return pod.Spec.Affinity.NodeAffinity
}

// intersect returns a selector for the machines that both a and b select.
// A selector matches if any of its terms does, so the result has one term for each pair of theirs.
func intersect(a, b *corev1.NodeSelector) *corev1.NodeSelector {
	if a == nil || len(a.NodeSelectorTerms) == 0 {
		return b
	}
	result := &corev1.NodeSelector{}
	for _, x := range a.NodeSelectorTerms {
		for _, y := range b.NodeSelectorTerms {
			result.NodeSelectorTerms = append(result.NodeSelectorTerms, corev1.NodeSelectorTerm{
				MatchExpressions: slices.Concat(x.MatchExpressions, y.MatchExpressions),
				MatchFields:      slices.Concat(x.MatchFields, y.MatchFields),
			})
		}
	}
	return result
}
