// Package podshape turns a node type and the provider's settings into pods. It is pure, and never changes its input.
package podshape

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

// Blueprint shapes a node type. It returns nil if a problem is more than a warning.
func (s *Shaper) Blueprint(template provider.Template) (*Blueprint, []provider.Problem) {
	r := &report{nodeType: template.Type}
	role := cmp.Or(template.Role, provider.Worker)
	if role != provider.Head && role != provider.Worker {
		r.fail(nil, "the role must be head or worker, not %q", role)
	}
	b, podPath := s.readNodeConfig(r, r.parse(template.Config))
	if len(b.Pod.Spec.Containers) == 0 {
		return nil, r.problems
	}
	metav1.SetMetaDataAnnotation(&b.Pod.ObjectMeta, names.AnnotationMain, podnode.Main(b.Pod).Name)
	discourageEviction(b.Pod)
	for i, patch := range s.Settings.Patches {
		if cmp.Or(patch.NodeType, template.Type) != template.Type || provider.Role(cmp.Or(patch.Role, string(role))) != role {
			continue
		}
		patched, err := patch.apply(b.Pod)
		if err != nil {
			r.fail(nil, "provider.patches.%d does not fit this pod: %v", i, err)
			continue
		}
		b.Pod = patched
	}
	for i, container := range b.Pod.Spec.Containers {
		if container.Image == "" {
			r.fail(podPath, "container %s needs an image", cmp.Or(container.Name, strconv.Itoa(i)))
		}
	}
	if s.mountVolumes(r, b.Pod, podnode.Main(b.Pod), template.Type); r.failed() {
		return nil, r.problems
	}
	giveVariables(b.Pod, s.addresses(nil))
	s.Settings.Dedicated.apply(b.Pod, role)
	tolerateAccelerators(b.Pod)
	b.mountClaims()
	b.Shape = describe(b)
	s.addProcess(b.Pod, template)
	b.cluster, b.nodeType, b.role, b.hosts = s.Cluster, template.Type, role, max(template.Hosts, 1)
	return b, r.problems
}

// discourageEviction comes before the patches, so that one of them can say otherwise.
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

func tolerateAccelerators(pod *corev1.Pod) {
	for _, name := range accelerators(podnode.Main(pod)) {
		if !slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == name }) {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: name, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
		}
	}
}

func describe(b *Blueprint) provider.Shape {
	main := podnode.Main(b.Pod)
	objects, _ := json.Marshal([]any{b.Pod, b.Service, b.Ingress, b.Claims})
	shape := provider.Shape{Resources: Resources(main), Revision: names.Hash(string(objects)), Command: main.Command, Args: main.Args}
	for _, variable := range main.Env {
		shape.Env = append(shape.Env, variable.Name)
	}
	if len(main.EnvFrom) > 0 {
		shape.Env = append(shape.Env, "*")
	}
	return shape
}
