package podshape

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

// fitNodeToCloud gives a node's pod the defaults that the clouds' disks and machines call for. It belongs to the
// second phase of [Shaper.Blueprint], after the patches, and yet leaves the last word to the file and its patches.
func (s *Shaper) fitNodeToCloud(config *settings.NodeConfig, template provider.Template, role provider.Role) {
	pod := config.Pod
	ownClaims := s.createdClaims()
	for _, claim := range config.Claims {
		ownClaims = append(ownClaims, claim.Name)
	}
	wantsGroup, onSpot := needsGroup(pod, ownClaims), selectsGKESpot(pod)
	if !wantsGroup && !onSpot {
		return
	}
	written, _ := s.ParseNodeConfig(template.Type, template.Config)
	setGroup(written.Pod, usersGroup)
	patched := s.previewPatches(written.Pod, template.Type, role)
	if wantsGroup && groupOf(patched) != nil {
		setGroup(pod, usersGroup)
	}
	if onSpot {
		allowEviction(pod, patched)
	}
}

// fitCompanionToCloud returns a companion's pod with those same defaults, or nil if it needs none.
func (s *Shaper) fitCompanionToCloud(c *Companion) *corev1.Pod {
	pod := c.Template.DeepCopy()
	group, wantsGroup := s.companionGroup(c)
	if wantsGroup {
		setGroup(pod, group)
	}
	onSpot := c.Kind == settings.KindJob && selectsGKESpot(pod)
	if onSpot {
		allowEviction(pod, c.BasePod)
	}
	if !wantsGroup && !onSpot {
		return nil
	}
	return pod
}

// previewPatches returns what the patches for a node type make of a pod. It skips those that do not fit, which the
// real build reports. With no type and no role, it applies only the patches for all nodes.
func (s *Shaper) previewPatches(pod *corev1.Pod, nodeType string, role provider.Role) *corev1.Pod {
	for _, hashed := range []bool{true, false} {
		for _, patch := range s.Settings.Patches {
			if patch.ReplacesNodes() != hashed || !patchSelects(patch, nodeType, role) {
				continue
			}
			if patched, err := applyPatch(pod, patch.Patch); err == nil {
				pod = patched
			}
		}
	}
	return pod
}
