package podshape

import (
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

func patchSelects(patch settings.Patch, nodeType string, role provider.Role) bool {
	return (patch.NodeType == "" || patch.NodeType == nodeType) && (patch.Role == "" || patch.Role == string(role))
}

// applyPatch returns a pod with a strategic merge patch applied. It does not change the pod that it is given.
func applyPatch(pod *corev1.Pod, patch *yaml.Node) (*corev1.Pod, error) {
	body, ok := document.CoerceTo(patch, reflect.TypeFor[corev1.Pod]()).(map[string]any)
	if !ok {
		return pod, nil
	}
	main := podnode.Main(pod).Name
	nameMainContainer(body, main)
	patchText, patchErr := json.Marshal(body)
	podText, podErr := json.Marshal(pod)
	mergedText, mergeErr := strategicpatch.StrategicMergePatch(podText, patchText, corev1.Pod{})
	if errors.Join(patchErr, podErr, mergeErr) != nil {
		// The library's message is not passed on, since it would show the values of the pod's variables.
		return nil, errors.New("each entry of a list such as env or volumes needs its name, " +
			"and $patch can only be delete or replace")
	}
	var merged, given corev1.Pod
	if err := errors.Join(json.Unmarshal(mergedText, &merged), json.Unmarshal(patchText, &given)); err != nil {
		return nil, err
	}
	if indexByName(merged.Spec.Containers, main, containerName) < 0 {
		return nil, errors.New("it removes the main container")
	}
	metav1.SetMetaDataAnnotation(&merged.ObjectMeta, names.AnnotationMain, main)
	fixMergedSpec(&merged.Spec, &pod.DeepCopy().Spec, &given.Spec)
	return &merged, nil
}

// nameMainContainer gives the main container's real name to a patch's containers that are unnamed or named "main".
func nameMainContainer(patch map[string]any, name string) {
	containers, _, _ := unstructured.NestedFieldNoCopy(patch, "spec", "containers")
	items, _ := containers.([]any)
	for _, item := range items {
		container, ok := item.(map[string]any)
		if ok && (container["name"] == nil || container["name"] == settings.MainContainer) {
			container["name"] = name
		}
	}
}

// fixMergedSpec corrects the result of a strategic merge where it is not what a user expects. The merge replaces
// some lists whole, reorders others, and combines fields of which only one may be set.
// Here and below, old is the value before the patch, and given is the value in the patch.
func fixMergedSpec(merged, old, given *corev1.PodSpec) {
	extendList(&merged.Tolerations, old.Tolerations, given.Tolerations)
	if merged.Affinity != nil && old.Affinity != nil && given.Affinity != nil {
		fixMergedAffinity(merged.Affinity, old.Affinity, given.Affinity)
	}
	// A volume can have only one source, so a volume that the patch gives a source is replaced whole.
	for _, volume := range given.Volumes {
		i := indexByName(merged.Volumes, volume.Name, volumeName)
		if i >= 0 && volume.VolumeSource != (corev1.VolumeSource{}) {
			merged.Volumes[i] = volume
		}
	}
	restoreOrder(merged.Containers, old.Containers, containerName)
	restoreOrder(merged.InitContainers, old.InitContainers, containerName)
	for i := range merged.Containers {
		container := &merged.Containers[i]
		oldIndex := indexByName(old.Containers, container.Name, containerName)
		givenIndex := indexByName(given.Containers, container.Name, containerName)
		if oldIndex >= 0 && givenIndex >= 0 {
			fixMergedContainer(container, &old.Containers[oldIndex], &given.Containers[givenIndex])
		}
	}
}

func fixMergedContainer(merged, old, given *corev1.Container) {
	extendList(&merged.EnvFrom, old.EnvFrom, given.EnvFrom)
	fixMergedProbe(merged.ReadinessProbe, given.ReadinessProbe)
	fixMergedProbe(merged.LivenessProbe, given.LivenessProbe)
	fixMergedProbe(merged.StartupProbe, given.StartupProbe)
	restoreOrder(merged.Env, old.Env, variableName)
	// A variable cannot have both value and valueFrom, so it is replaced whole.
	for _, variable := range given.Env {
		if i := indexByName(merged.Env, variable.Name, variableName); i >= 0 {
			merged.Env[i] = variable
		}
	}
}

// fixMergedProbe keeps only the patch's handler, if it has one, since a probe cannot have two.
func fixMergedProbe(merged, given *corev1.Probe) {
	if merged != nil && given != nil && given.ProbeHandler != (corev1.ProbeHandler{}) {
		merged.ProbeHandler = given.ProbeHandler
	}
}

func fixMergedAffinity(merged, old, given *corev1.Affinity) {
	fixMergedNodeAffinity(merged.NodeAffinity, old.NodeAffinity, given.NodeAffinity)
	fixMergedPodAffinity(merged.PodAffinity, old.PodAffinity, given.PodAffinity)
	fixMergedPodAffinity(
		(*corev1.PodAffinity)(merged.PodAntiAffinity),
		(*corev1.PodAffinity)(old.PodAntiAffinity),
		(*corev1.PodAffinity)(given.PodAntiAffinity),
	)
}

func fixMergedNodeAffinity(merged, old, given *corev1.NodeAffinity) {
	if merged == nil || old == nil || given == nil {
		return
	}
	extendList(&merged.PreferredDuringSchedulingIgnoredDuringExecution,
		old.PreferredDuringSchedulingIgnoredDuringExecution, given.PreferredDuringSchedulingIgnoredDuringExecution)
	oldRequired := old.RequiredDuringSchedulingIgnoredDuringExecution
	givenRequired := given.RequiredDuringSchedulingIgnoredDuringExecution
	if givenRequired != nil && len(givenRequired.NodeSelectorTerms) > 0 {
		merged.RequiredDuringSchedulingIgnoredDuringExecution = intersect(oldRequired, givenRequired)
	}
}

func fixMergedPodAffinity(merged, old, given *corev1.PodAffinity) {
	if merged == nil || old == nil || given == nil {
		return
	}
	extendList(&merged.RequiredDuringSchedulingIgnoredDuringExecution,
		old.RequiredDuringSchedulingIgnoredDuringExecution, given.RequiredDuringSchedulingIgnoredDuringExecution)
	extendList(&merged.PreferredDuringSchedulingIgnoredDuringExecution,
		old.PreferredDuringSchedulingIgnoredDuringExecution, given.PreferredDuringSchedulingIgnoredDuringExecution)
}

// extendList sets a list to the old entries followed by the given ones that are new.
// If the patch gives null or [], the merge has emptied the list and it stays empty.
// If the patch has {$patch: replace} among its entries, the old entries are dropped.
func extendList[T any](merged *[]T, old, given []T) {
	if len(given) == 0 {
		return
	}
	// An entry that has only a directive decodes as the zero value.
	isDirective := func(entry T) bool { return reflect.ValueOf(entry).IsZero() }
	if slices.ContainsFunc(given, isDirective) {
		old = nil
	}
	*merged = old
	for _, entry := range given {
		isOld := slices.ContainsFunc(old, func(other T) bool { return reflect.DeepEqual(other, entry) })
		if !isDirective(entry) && !isOld {
			*merged = append(*merged, entry)
		}
	}
}

// restoreOrder sorts a list so that the old entries come first, in their old order.
func restoreOrder[T any](merged, old []T, nameOf func(T) string) {
	rank := func(entry T) int {
		if i := indexByName(old, nameOf(entry), nameOf); i >= 0 {
			return i
		}
		return len(old)
	}
	slices.SortStableFunc(merged, func(a, b T) int { return cmp.Compare(rank(a), rank(b)) })
}

func indexByName[T any](list []T, name string, nameOf func(T) string) int {
	return slices.IndexFunc(list, func(entry T) bool { return nameOf(entry) == name })
}

func containerName(container corev1.Container) string { return container.Name }
func volumeName(volume corev1.Volume) string          { return volume.Name }
func variableName(variable corev1.EnvVar) string      { return variable.Name }
