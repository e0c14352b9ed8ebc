package raycluster

import (
	"encoding/json"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

// Template converts a node type's pod into a group's pod template. It also returns the hash that it stores in the
// template's [names.AnnotationTemplate].
func Template(pod *corev1.Pod, nodeType string) (template map[string]any, hash string) {
	pod = pod.DeepCopy()
	moveMainContainerFirst(pod)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, provider.TagNodeType, nodeType)
	if len(pod.Spec.Containers[0].Command) > 0 {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "ray.io/overwrite-container-cmd", "true")
	}
	text, _ := json.Marshal(pod)
	hash = names.Hash(string(text))
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, names.AnnotationTemplate, hash)

	text, _ = json.Marshal(corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations},
		Spec:       pod.Spec,
	})
	_ = kjson.Unmarshal(text, &template)
	return template, hash
}

// moveMainContainerFirst is needed because the operator assumes that the first container runs Ray.
func moveMainContainerFirst(pod *corev1.Pod) {
	mainName := podnode.Main(pod).Name
	rank := func(container corev1.Container) int {
		if container.Name == mainName {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(pod.Spec.Containers, func(a, b corev1.Container) int { return rank(a) - rank(b) })
}

// NewGroup returns a worker group with no replicas. It sets no limits, because podscale enforces those itself.
func NewGroup(pod *corev1.Pod, nodeType string, hosts int) map[string]any {
	template, _ := Template(pod, nodeType)
	name := nodeType
	if len(validation.IsDNS1123Label(name)) > 0 || name == HeadGroup {
		name = "type-" + names.Hash(nodeType)
	}
	return map[string]any{
		"groupName":      name,
		"replicas":       int64(0),
		"minReplicas":    int64(0),
		"maxReplicas":    int64(math.MaxInt32),
		"numOfHosts":     int64(max(hosts, 1)),
		"rayStartParams": map[string]any{},
		"template":       template,
	}
}
