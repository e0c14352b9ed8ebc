package podshape

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

// tokenFolder is where client-go looks for the credentials of a pod's ServiceAccount.
const tokenFolder = "/var/run/secrets/kubernetes.io/serviceaccount"

// PatchAutoscaler returns the autoscaler's pod with its patches applied, except for those that it reports as mistakes.
func (s *Shaper) PatchAutoscaler(pod *corev1.Pod) (*corev1.Pod, []provider.Problem) {
	var problems []provider.Problem
	for i, patch := range s.Settings.Patches {
		if patch.Role != settings.RoleAutoscaler || patch.Patch == nil {
			continue
		}
		completed, warnings := keepListEntries(pod, patch.Patch, i)
		problems = append(problems, warnings...)
		patched, err := applyPatch(pod, completed)
		if err == nil {
			err = checkAutoscaler(patched)
		}
		if err != nil {
			problems = append(problems, provider.Problem{
				Path:    []string{"patches", strconv.Itoa(i), "patch"},
				Message: fmt.Sprintf("does not fit the autoscaler's pod: %v", err),
			})
			continue
		}
		pod = patched
	}
	return pod, problems
}

// checkAutoscaler refuses a pod in which the autoscaler could not work, or whose rights would go to other pods.
func checkAutoscaler(pod *corev1.Pod) error {
	automount := pod.Spec.AutomountServiceAccountToken
	mountsToken := slices.ContainsFunc(podnode.Main(pod).VolumeMounts, func(mount corev1.VolumeMount) bool {
		return strings.TrimSuffix(mount.MountPath, "/") == tokenFolder
	})
	switch account := pod.Spec.ServiceAccountName; {
	case account == "" || account == "default":
		return errors.New("it cannot use the default ServiceAccount, since other pods would then have its rights")
	case automount != nil && !*automount && !mountsToken:
		return errors.New("it needs its account's token; leave automountServiceAccountToken on, " +
			"or mount a projected volume at " + tokenFolder)
	}
	for _, container := range pod.Spec.Containers {
		if container.Image == "" {
			return fmt.Errorf("container %s needs an image", container.Name)
		}
	}
	return nil
}
