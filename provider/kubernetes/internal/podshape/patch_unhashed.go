package podshape

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

// finishPatches does the part of patching that stays out of the revision. It restores the list entries that the
// hashed patches dropped, and applies the patches with replace_nodes: false. It returns nil if one of those fails.
func (s *Shaper) finishPatches(
	hashed *settings.NodeConfig, template provider.Template, role provider.Role,
) (*settings.NodeConfig, []provider.Problem) {
	config, problems := s.rebuildKeepingLists(hashed, template, role)
	for i, patch := range s.Settings.Patches {
		if patch.ReplacesNodes() || !patchSelects(patch, template.Type, role) {
			continue
		}
		completed, warnings := keepListEntries(config.Pod, patch.Patch, i)
		problems = append(problems, warnings...)
		patched, err := applyPatch(config.Pod, completed)
		if err == nil {
			err = checkUnhashedChange(config.Pod, patched)
		}
		if err != nil {
			return nil, append(problems, provider.Problem{
				Path:    []string{"patches", strconv.Itoa(i), "patch"},
				Message: fmt.Sprintf("does not fit the pod of the node type %q: %v", template.Type, err),
			})
		}
		keepEnvOrder(patched.Spec.InitContainers, config.Pod.Spec.InitContainers)
		keepEnvOrder(patched.Spec.Containers, config.Pod.Spec.Containers)
		// The patch may have added a sidecar, which needs the companions' addresses like any other.
		addEnvToAllContainers(patched, s.addressEnv(nil))
		config.Pod = patched
	}
	return config, problems
}

// rebuildKeepingLists builds a node type again, from patches that [keepListEntries] has completed. The first build
// cannot use those, because its result is hashed.
func (s *Shaper) rebuildKeepingLists(
	hashed *settings.NodeConfig, template provider.Template, role provider.Role,
) (*settings.NodeConfig, []provider.Problem) {
	applies := func(patch settings.Patch) bool {
		return patch.ReplacesNodes() && patchSelects(patch, template.Type, role)
	}
	if !slices.ContainsFunc(s.Settings.Patches, applies) {
		return hashed, nil
	}
	var problems []provider.Problem
	patches := slices.Clone(s.Settings.Patches)
	unpatched, _ := s.ParseNodeConfig(template.Type, template.Config)
	pod := unpatched.Pod
	for i, patch := range patches {
		if !applies(patch) {
			continue
		}
		completed, warnings := keepListEntries(pod, patch.Patch, i)
		problems = append(problems, warnings...)
		if patched, err := applyPatch(pod, completed); err == nil {
			patches[i].Patch = completed
			pod = patched
		}
	}
	parsed := *s.Parsed
	parsed.Settings.Patches = patches
	shaper := *s
	shaper.Parsed = &parsed
	if config, _ := shaper.buildHashed(template.Type, role, template.Config); config != nil {
		return config, problems
	}
	return hashed, problems
}

// keepEnvOrder puts each container's old variables back in their order. The merge moves a variable that is set twice
// next to its first place, which changes the value of any that refers to it in between.
func keepEnvOrder(patched, old []corev1.Container) {
	for _, before := range old {
		i := indexByName(patched, before.Name, containerName)
		if i < 0 {
			continue
		}
		var ordered []corev1.EnvVar
		rest := patched[i].Env
		for _, variable := range before.Env {
			if j := indexByName(rest, variable.Name, variableName); j >= 0 {
				ordered = append(ordered, rest[j])
				rest = slices.Delete(rest, j, j+1)
			}
		}
		patched[i].Env = slices.Concat(ordered, rest)
	}
}

// checkUnhashedChange refuses a change to what the autoscaler has already been told about a pod. It would go on
// planning and starting nodes by the old values.
func checkUnhashedChange(before, after *corev1.Pod) error {
	const hint = ", which a patch with replace_nodes: false cannot do"
	old, changed := podnode.Main(before), podnode.Main(after)
	switch {
	case !reflect.DeepEqual(Resources(old), Resources(changed)),
		!equality.Semantic.DeepEqual(before.Spec.Resources, after.Spec.Resources):
		return errors.New("it changes the node's resources" + hint)
	case !slices.Equal(old.Command, changed.Command), !slices.Equal(old.Args, changed.Args):
		return errors.New("it changes the main container's command" + hint)
	case !equality.Semantic.DeepEqual(old.EnvFrom, changed.EnvFrom):
		return errors.New("it changes the main container's envFrom" + hint)
	case !equality.Semantic.DeepEqual(connectionEnv(old), connectionEnv(changed)):
		return errors.New("it changes how nodes authenticate to each other" + hint)
	}
	for _, container := range after.Spec.Containers {
		if container.Image == "" {
			return fmt.Errorf("container %s needs an image", container.Name)
		}
	}
	return nil
}

// connectionEnv returns the variables on which all nodes and the autoscaler must agree in order to connect.
func connectionEnv(container *corev1.Container) []corev1.EnvVar {
	var env []corev1.EnvVar
	for _, variable := range container.Env {
		if strings.HasPrefix(variable.Name, "RAY_AUTH_") || variable.Name == "RAY_USE_TLS" {
			env = append(env, variable)
		}
	}
	return env
}
