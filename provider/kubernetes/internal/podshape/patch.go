package podshape

import (
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

// directive is the one key of strategic merge that a patch may have: it deletes an entry, or replaces a list.
const directive = "$patch"

func (p *Patch) check(r *report, path []string) {
	if roles := []string{"head", "worker"}; p.Role != "" && !slices.Contains(roles, p.Role) {
		r.fail(at(path, "role"), "unknown role %q%s", p.Role, document.Suggest(p.Role, roles))
	}
	if p.Patch == nil {
		r.fail(at(path, "patch"), "missing; give the part of the pod to change")
		return
	}
	var pod corev1.Pod
	problems := slices.DeleteFunc(document.Decode(p.Patch, &pod, at(path, "patch")...), func(problem document.Problem) bool {
		return problem.Path[len(problem.Path)-1] == directive
	})
	r.take(problems)
	checkLabels(r, at(path, "patch", "metadata", "labels"), pod.Labels)
	if pod.Name != "" || pod.GenerateName != "" || pod.Namespace != "" {
		r.fail(at(path, "patch", "metadata"), "a patch cannot change a pod's name or namespace")
	}
	if len(problems) > 0 {
		p.Patch = nil // reported here, so not again for each node type
	}
}

// apply returns a patched copy of a pod.
func (p *Patch) apply(pod *corev1.Pod) (*corev1.Pod, error) {
	body, ok := document.CoerceTo(p.Patch, reflect.TypeFor[corev1.Pod]()).(map[string]any)
	if !ok {
		return pod, nil
	}
	main := podnode.Main(pod).Name
	containers, _, _ := unstructured.NestedFieldNoCopy(body, "spec", "containers")
	items, _ := containers.([]any)
	for _, item := range items {
		if container, ok := item.(map[string]any); ok && (container["name"] == nil || container["name"] == mainContainer) {
			container["name"] = main
		}
	}
	patchText, patchErr := json.Marshal(body)
	podText, podErr := json.Marshal(pod)
	merged, mergeErr := strategicpatch.StrategicMergePatch(podText, patchText, corev1.Pod{})
	if errors.Join(patchErr, podErr, mergeErr) != nil { // the library's message would print the pod's variables
		return nil, errors.New("each entry of a list such as env or volumes needs its name, and $patch can only be delete or replace")
	}
	var patched, given corev1.Pod
	if err := errors.Join(json.Unmarshal(merged, &patched), json.Unmarshal(patchText, &given)); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(patched.Spec.Containers, func(c corev1.Container) bool { return c.Name == main }) {
		return nil, errors.New("it removes the main container")
	}
	metav1.SetMetaDataAnnotation(&patched.ObjectMeta, names.AnnotationMain, main)
	addToLists(&patched.Spec, &pod.DeepCopy().Spec, &given.Spec)
	return &patched, nil
}

// addToLists restores what a strategic merge would lose: the entries of lists that it replaces whole, and their order.
func addToLists(patched, old, given *corev1.PodSpec) {
	add(&patched.Tolerations, old.Tolerations, given.Tolerations)
	if patched.Affinity != nil && old.Affinity != nil && given.Affinity != nil {
		addToAffinity(patched.Affinity, old.Affinity, given.Affinity)
	}
	for _, volume := range given.Volumes { // merged, it would have two sources
		if i := slices.IndexFunc(patched.Volumes, func(v corev1.Volume) bool { return v.Name == volume.Name }); i >= 0 && volume.VolumeSource != (corev1.VolumeSource{}) {
			patched.Volumes[i] = volume
		}
	}
	containerName := func(c corev1.Container) string { return c.Name }
	oldFirst(patched.Containers, old.Containers, containerName)
	oldFirst(patched.InitContainers, old.InitContainers, containerName)
	for i := range patched.Containers {
		container := &patched.Containers[i]
		same := func(c corev1.Container) bool { return c.Name == container.Name }
		if o, g := slices.IndexFunc(old.Containers, same), slices.IndexFunc(given.Containers, same); o >= 0 && g >= 0 {
			addToContainer(container, &old.Containers[o], &given.Containers[g])
		}
	}
}

func addToContainer(patched, old, given *corev1.Container) {
	add(&patched.EnvFrom, old.EnvFrom, given.EnvFrom)
	for probe, change := range map[*corev1.Probe]*corev1.Probe{
		patched.ReadinessProbe: given.ReadinessProbe, patched.LivenessProbe: given.LivenessProbe, patched.StartupProbe: given.StartupProbe,
	} {
		if probe != nil && change != nil && change.ProbeHandler != (corev1.ProbeHandler{}) { // merged, it would have two
			probe.ProbeHandler = change.ProbeHandler
		}
	}
	oldFirst(patched.Env, old.Env, func(v corev1.EnvVar) string { return v.Name })
	for _, variable := range given.Env { // merged, a value and a valueFrom would both be there
		if i := slices.IndexFunc(patched.Env, func(v corev1.EnvVar) bool { return v.Name == variable.Name }); i >= 0 {
			patched.Env[i] = variable
		}
	}
}

func addToAffinity(patched, old, given *corev1.Affinity) {
	if p, o, g := patched.NodeAffinity, old.NodeAffinity, given.NodeAffinity; p != nil && o != nil && g != nil {
		add(&p.PreferredDuringSchedulingIgnoredDuringExecution, o.PreferredDuringSchedulingIgnoredDuringExecution, g.PreferredDuringSchedulingIgnoredDuringExecution)
		if required := g.RequiredDuringSchedulingIgnoredDuringExecution; required != nil && len(required.NodeSelectorTerms) > 0 {
			p.RequiredDuringSchedulingIgnoredDuringExecution = both(o.RequiredDuringSchedulingIgnoredDuringExecution, required)
		}
	}
	for _, trio := range [][3]*corev1.PodAffinity{
		{patched.PodAffinity, old.PodAffinity, given.PodAffinity},
		{(*corev1.PodAffinity)(patched.PodAntiAffinity), (*corev1.PodAffinity)(old.PodAntiAffinity), (*corev1.PodAffinity)(given.PodAntiAffinity)},
	} {
		if p, o, g := trio[0], trio[1], trio[2]; p != nil && o != nil && g != nil {
			add(&p.RequiredDuringSchedulingIgnoredDuringExecution, o.RequiredDuringSchedulingIgnoredDuringExecution, g.RequiredDuringSchedulingIgnoredDuringExecution)
			add(&p.PreferredDuringSchedulingIgnoredDuringExecution, o.PreferredDuringSchedulingIgnoredDuringExecution, g.PreferredDuringSchedulingIgnoredDuringExecution)
		}
	}
}

// add sets a list to the old entries and then the given ones. A patch that gives null or [] has emptied it,
// and one with {$patch: replace} among its entries replaces it.
func add[T any](list *[]T, old, given []T) {
	if len(given) == 0 {
		return
	}
	// An entry that is only a directive decodes as a zero one.
	isDirective := func(entry T) bool { return reflect.ValueOf(entry).IsZero() }
	if slices.ContainsFunc(given, isDirective) {
		old = nil
	}
	*list = old
	for _, entry := range given {
		if !isDirective(entry) && !slices.ContainsFunc(old, func(have T) bool { return reflect.DeepEqual(have, entry) }) {
			*list = append(*list, entry)
		}
	}
}

func oldFirst[T any](list, old []T, name func(T) string) {
	rank := func(entry T) int {
		if i := slices.IndexFunc(old, func(o T) bool { return name(o) == name(entry) }); i >= 0 {
			return i
		}
		return len(old)
	}
	slices.SortStableFunc(list, func(a, b T) int { return cmp.Compare(rank(a), rank(b)) })
}
