package podshape

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

// buildHashed is the first phase of [Shaper.Blueprint]. It returns the objects from which the node type's revision is
// computed, or nil if any problem is more than a warning.
//
// The objects are the user's node_config with the provider block applied to it: patches, shared volumes, companions'
// addresses and the dedicated pool. They also have four additions of podscale's own: the main container's annotation,
// the annotations against eviction, the tolerations for accelerators, and the names and volumes of per-node claims.
//
// Running nodes are labelled with a hash of all this, so it is a stored format. For a file that is valid today,
// the result must never change, not even in the order of a list. Make new additions in [Shaper.addUnhashed].
func (s *Shaper) buildHashed(
	nodeType string, role provider.Role, nodeConfig []byte,
) (*settings.NodeConfig, []provider.Problem) {
	var problems []provider.Problem
	fail := func(path []string, format string, args ...any) {
		message := fmt.Sprintf(format, args...)
		problems = append(problems, provider.Problem{NodeType: nodeType, Path: path, Message: message})
	}
	if role != provider.Head && role != provider.Worker {
		fail(nil, "the role must be head or worker, not %q", role)
	}
	config, configProblems := s.ParseNodeConfig(nodeType, nodeConfig)
	problems = append(problems, configProblems...)
	if len(config.Pod.Spec.Containers) == 0 {
		return nil, problems
	}

	// The annotations come before the patches, so that a patch can allow eviction again.
	annotateMainContainer(config.Pod)
	discourageEviction(config.Pod)
	for i, patch := range s.Settings.Patches {
		if !patch.ReplacesNodes() || !patchSelects(patch, nodeType, role) {
			continue
		}
		patched, err := applyPatch(config.Pod, patch.Patch)
		if err != nil {
			fail(nil, "provider.patches.%d does not fit this pod: %v", i, err)
			continue
		}
		config.Pod = patched
	}

	// A patch can add images and mounts, so these are checked only now.
	for i, container := range config.Pod.Spec.Containers {
		if container.Image == "" {
			fail(config.PodPath, "container %s needs an image", cmp.Or(container.Name, strconv.Itoa(i)))
		}
	}
	mounts, mountProblems := s.NodeMounts(nodeType, podnode.Main(config.Pod))
	problems = append(problems, mountProblems...)
	if settings.Err(problems) != nil {
		return nil, problems
	}

	mountClaims(config.Pod, mounts...)
	addEnvToAllContainers(config.Pod, s.addressEnv(nil))
	useDedicatedPool(config.Pod, s.Settings.Dedicated, role)
	tolerateAccelerators(config.Pod)
	addNodeClaims(config.Pod, config.Claims)
	return &config, problems
}

// revision hashes the result of [Shaper.buildHashed]. What it encodes, and how, is a stored format too.
func revision(config *settings.NodeConfig) string {
	text, _ := json.Marshal([]any{config.Pod, config.Service, config.Ingress, config.Claims})
	return names.Hash(string(text))
}

// describe returns what the autoscaler needs to know about the result of [Shaper.buildHashed].
func describe(config *settings.NodeConfig) provider.Shape {
	main := podnode.Main(config.Pod)
	shape := provider.Shape{
		Resources: Resources(main),
		Revision:  revision(config),
		Command:   main.Command,
		Args:      main.Args,
	}
	for _, variable := range main.Env {
		shape.Env = append(shape.Env, variable.Name)
	}
	if len(main.EnvFrom) > 0 {
		shape.Env = append(shape.Env, "*")
	}
	return shape
}

// annotateMainContainer records which container is the main one, so that adding containers cannot change the choice.
func annotateMainContainer(pod *corev1.Pod) {
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, names.AnnotationMain, podnode.Main(pod).Name)
}

// discourageEviction asks cluster-autoscaler and Karpenter not to evict a pod, unless the pod has its own setting.
func discourageEviction(pod *corev1.Pod) {
	for key, value := range map[string]string{
		"cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
		"karpenter.sh/do-not-disrupt":                    "true",
	} {
		if !metav1.HasAnnotation(pod.ObjectMeta, key) {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value)
		}
	}
}

// tolerateAccelerators lets a pod run on the tainted machines that have the accelerators it asks for.
func tolerateAccelerators(pod *corev1.Pod) {
	for _, key := range acceleratorTaints(podnode.Main(pod)) {
		if slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == key }) {
			continue
		}
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{
			Key:      key,
			Operator: corev1.TolerationOpExists,
			Effect:   corev1.TaintEffectNoSchedule,
		})
	}
}

// addNodeClaims puts the pod's name in the name of each claim, so that every node gets its own.
// It points the pod's volumes at the new names, and adds a volume for each claim that has none.
func addNodeClaims(pod *corev1.Pod, claims []corev1.PersistentVolumeClaim) {
	for i := range claims {
		claim := &claims[i]
		givenName := claim.Name
		if !strings.Contains(givenName, settings.PodNamePlaceholder) {
			claim.Name = settings.PodNamePlaceholder + "-" + givenName
		}
		hasVolume := false
		for _, volume := range pod.Spec.Volumes {
			source := volume.PersistentVolumeClaim
			if source != nil && (source.ClaimName == givenName || source.ClaimName == claim.Name) {
				source.ClaimName = claim.Name
				hasVolume = true
			}
		}
		if !hasVolume {
			name := strings.Trim(strings.ReplaceAll(givenName, settings.PodNamePlaceholder, ""), "-")
			pod.Spec.Volumes = append(pod.Spec.Volumes, claimVolume(name, claim.Name, false))
		}
	}
}
