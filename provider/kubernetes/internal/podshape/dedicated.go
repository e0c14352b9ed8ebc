package podshape

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
)

// Dedicated steers nodes to a pool of machines that is kept for them.
type Dedicated struct {
	Mode     string `json:"mode" doc:"How strongly workers are drawn to the pool." enum:"prefer,require,ignore"`
	TaintKey string `json:"taint_key" doc:"The pool's taint. Default: k8s.dask.org/dedicated."`
	LabelKey string `json:"label_key" doc:"The pool's label. Default: k8s.dask.org/node-purpose."`
}

func (d *Dedicated) check(r *report) {
	if d == nil {
		return
	}
	d.Mode, d.TaintKey, d.LabelKey = cmp.Or(d.Mode, "prefer"), cmp.Or(d.TaintKey, "k8s.dask.org/dedicated"), cmp.Or(d.LabelKey, "k8s.dask.org/node-purpose")
	if modes := []string{"prefer", "require", "ignore"}; !slices.Contains(modes, d.Mode) {
		r.fail([]string{"dedicated", "mode"}, "unknown mode %q%s", d.Mode, document.Suggest(d.Mode, modes))
	}
	r.invalid([]string{"dedicated", "taint_key"}, d.TaintKey, validation.IsQualifiedName(d.TaintKey))
	r.invalid([]string{"dedicated", "label_key"}, d.LabelKey, validation.IsQualifiedName(d.LabelKey))
}

func (d *Dedicated) apply(pod *corev1.Pod, role provider.Role) {
	if d == nil {
		return
	}
	purpose := map[provider.Role]string{provider.Head: "scheduler", provider.Worker: "worker"}[role]
	// Some clouds' tools allow no slash in a taint.
	for _, key := range []string{d.TaintKey, strings.ReplaceAll(d.TaintKey, "/", "_")} {
		toleration := corev1.Toleration{Key: key, Operator: corev1.TolerationOpEqual, Value: purpose, Effect: corev1.TaintEffectNoSchedule}
		if !slices.Contains(pod.Spec.Tolerations, toleration) && len(validation.IsQualifiedName(key)) == 0 {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, toleration)
		}
	}
	if d.Mode == "ignore" {
		return
	}
	affinity := nodeAffinity(pod)
	term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: d.LabelKey, Operator: corev1.NodeSelectorOpIn, Values: []string{purpose}}}}
	// Most clusters have a pool for workers only, so the head is never forced into one.
	if d.Mode == "prefer" || role == provider.Head {
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution,
			corev1.PreferredSchedulingTerm{Weight: 100, Preference: term})
		return
	}
	affinity.RequiredDuringSchedulingIgnoredDuringExecution = both(affinity.RequiredDuringSchedulingIgnoredDuringExecution,
		&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}})
}

// both selects the machines that a and b select. Terms are ORed, so each must be narrowed by each of the other's.
func both(a, b *corev1.NodeSelector) *corev1.NodeSelector {
	if a == nil || len(a.NodeSelectorTerms) == 0 {
		return b
	}
	narrowed := &corev1.NodeSelector{}
	for _, x := range a.NodeSelectorTerms {
		for _, y := range b.NodeSelectorTerms {
			narrowed.NodeSelectorTerms = append(narrowed.NodeSelectorTerms, corev1.NodeSelectorTerm{
				MatchExpressions: slices.Concat(x.MatchExpressions, y.MatchExpressions), MatchFields: slices.Concat(x.MatchFields, y.MatchFields),
			})
		}
	}
	return narrowed
}
