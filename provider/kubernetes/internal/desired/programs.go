package desired

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

// RunsPrograms reports whether the cluster has an autoscaler that runs from stored programs.
func (s *State) RunsPrograms() bool { return s.Spec.Autoscaler != nil && s.Spec.Autoscaler.Image == "" }

// UsePrograms has the autoscaler run other programs than those that were chosen offline.
func (s *State) UsePrograms(programs []podshape.Programs) {
	s.Programs = programs
	s.shapeAutoscaler() // Its problems are the same as before.
}

// modelPod returns the pod whose image and pull secrets the autoscaler uses: the head's, or else the first type's.
// It is nil if the spec has no type, or has a mistake.
func (s *State) modelPod() *corev1.Pod {
	if len(s.Blueprints) == 0 || slices.Contains(s.Blueprints, nil) {
		return nil
	}
	return cmp.Or(s.HeadBlueprint(), s.Blueprints[0]).Pod
}

// choosePrograms sets the programs to store. If the model pod selects an architecture, its image may exist for that one
// only. Otherwise it keeps them all.
func (s *State) choosePrograms() []provider.Problem {
	model := s.modelPod()
	if !s.RunsPrograms() || model == nil {
		return nil
	}
	selected := model.Spec.NodeSelector[corev1.LabelArchStable]
	for _, p := range s.Spec.Autoscaler.Programs {
		if selected == "" || selected == p.Architecture {
			s.Programs = append(s.Programs, podshape.Identify(p))
		}
	}
	if len(s.Programs) == 0 && len(s.Spec.Autoscaler.Programs) > 0 {
		return []provider.Problem{{Message: "the head runs on " + selected + ", and this podscale has no programs " +
			"for that; install the archive or the wheel, or name an autoscaler_image"}}
	}
	return nil
}
