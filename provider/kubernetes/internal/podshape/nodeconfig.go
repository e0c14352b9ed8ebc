package podshape

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podscale/podscale/internal/document"
)

// Bundle is the long form of a node_config: a pod and the objects that each node gets for itself.
type Bundle struct {
	Pod          *yaml.Node                     `json:"pod" doc:"The shorthand, or a whole Pod."`
	Service      *corev1.Service                `json:"service" doc:"A Service for each node, which selects just that node."`
	Ingress      *networkingv1.Ingress          `json:"ingress" doc:"An Ingress for each node."`
	VolumeClaims []corev1.PersistentVolumeClaim `json:"volume_claims" doc:"Claims for each node, deleted with it."`
}

func hasAny(node *yaml.Node, keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return document.Get(node, key) != nil })
}

// readNodeConfig reads any of the three forms. It also returns the path of the pod's own keys.
func (s *Shaper) readNodeConfig(r *report, root *yaml.Node) (*Blueprint, []string) {
	if !hasAny(root, "pod", "service", "ingress", "volume_claims") {
		return &Blueprint{Pod: s.readPod(r, root, nil)}, nil
	}
	var bundle Bundle
	r.take(document.Decode(root, &bundle))
	b := &Blueprint{Pod: s.readPod(r, bundle.Pod, []string{"pod"}), Service: bundle.Service, Ingress: bundle.Ingress, Claims: bundle.VolumeClaims}
	if b.Service != nil {
		s.checkObject(r, []string{"service"}, &b.Service.TypeMeta, &b.Service.ObjectMeta, "v1", "Service")
		dropName(r, []string{"service"}, &b.Service.ObjectMeta)
		if len(b.Service.Spec.Selector) > 0 {
			r.warn([]string{"service", "spec", "selector"}, "has no effect: each node's Service selects just that node")
		}
	}
	if b.Ingress != nil {
		s.checkObject(r, []string{"ingress"}, &b.Ingress.TypeMeta, &b.Ingress.ObjectMeta, networkingv1.SchemeGroupVersion.String(), "Ingress")
		dropName(r, []string{"ingress"}, &b.Ingress.ObjectMeta)
	}
	for i := range b.Claims {
		s.checkNamed(r, []string{"volume_claims", strconv.Itoa(i)}, &b.Claims[i].TypeMeta, &b.Claims[i].ObjectMeta, "v1", "PersistentVolumeClaim",
			func(name string) []string { return validation.IsDNS1123Label(string(withPodName([]byte(name), "x"))) })
	}
	return b, []string{"pod"}
}

func (s *Shaper) readPod(r *report, root *yaml.Node, path []string) *corev1.Pod {
	inner := report{nodeType: r.nodeType}
	pod := &corev1.Pod{}
	if hasAny(root, "spec", "kind", "apiVersion", "metadata") {
		inner.take(document.Decode(root, pod))
		checkPod(&inner, pod)
		s.dropPlaceholderAccount(&inner, pod)
	} else {
		pod = readShorthand(&inner, root)
	}
	s.checkObject(&inner, nil, &pod.TypeMeta, &pod.ObjectMeta, "v1", "Pod")
	dropName(&inner, nil, &pod.ObjectMeta)
	pod.Status = corev1.PodStatus{}
	for _, problem := range inner.problems {
		problem.Path = at(path, problem.Path...)
		r.problems = append(r.problems, problem)
	}
	return pod
}

// dropPlaceholderAccount deals with an account named after a namespace that was never filled in. No such account can exist.
func (s *Shaper) dropPlaceholderAccount(r *report, pod *corev1.Pod) {
	placeholder := s.Settings.Namespace
	if placeholder != "" && len(validation.IsDNS1123Label(placeholder)) > 0 && strings.Contains(pod.Spec.ServiceAccountName, placeholder) {
		r.warn([]string{"spec", "serviceAccountName"}, "has no effect: it still holds the placeholder %s, so the pod has the default account", placeholder)
		pod.Spec.ServiceAccountName = ""
	}
}

func dropName(r *report, path []string, meta *metav1.ObjectMeta) {
	for key, name := range map[string]string{"name": meta.Name, "generateName": meta.GenerateName} {
		if name != "" && name != podNamePlaceholder {
			r.warn(at(path, "metadata", key), "has no effect: podscale names each node after its cluster and type")
		}
	}
	meta.Name, meta.GenerateName = "", ""
}

// checkPod finds the commonest mistakes offline. The API server judges the rest before the first write.
func checkPod(r *report, pod *corev1.Pod) {
	if len(pod.Spec.Containers) == 0 {
		r.fail([]string{"spec", "containers"}, "a pod needs a container")
	}
	for i := range pod.Spec.Containers {
		container, path := &pod.Spec.Containers[i], []string{"spec", "containers", strconv.Itoa(i)}
		if container.Name == "" && i == 0 {
			container.Name = mainContainer
		}
		r.invalid(at(path, "name"), container.Name, validation.IsDNS1123Label(container.Name))
		checkResources(r, at(path, "resources"), container.Resources)
	}
}

func checkResources(r *report, path []string, resources corev1.ResourceRequirements) {
	for name, request := range resources.Requests {
		if limit, limited := resources.Limits[name]; limited && request.Cmp(limit) > 0 {
			r.fail(at(path, "requests", string(name)), "the request of %s is above the limit of %s", &request, &limit)
		}
	}
}
