package desired

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

var (
	// visitorsPorts are the names of the head's ports that no worker uses.
	visitorsPorts = []string{"dashboard", "client", "serve"}
	// launcherLabel matches the labels of Ray's launcher. They come with a create request, so a blueprint lacks them.
	launcherLabel = regexp.MustCompile(`^(ray-|cluster\.ray\.io/)`)
)

// withoutStoodIn removes the generated objects for which the file defines one of the same kind and name.
func (s *State) withoutStoodIn(generated []*apply.Object) []*apply.Object {
	return slices.DeleteFunc(generated, func(object *apply.Object) bool {
		_, defined := s.Shaper.Defines(object.GroupVersionKind().GroupKind(), object.GetName())
		return defined
	})
}

// ownHeadService returns the Service that the file defines under the name by which workers find the head, or nil.
func (s *State) ownHeadService() *corev1.Service {
	for _, object := range s.Shaper.Objects {
		if service, ok := object.(*corev1.Service); ok && s.hasHead() && service.Name == s.Shaper.Cluster.Head() {
			return service
		}
	}
	return nil
}

// completeOwnHeadService makes the file's own head Service fit for workers to join through. It narrows the selector
// to this cluster's head, and adds the ports that workers need, unless that would expose them outside Kubernetes.
func (s *State) completeOwnHeadService() []provider.Problem {
	own := s.ownHeadService()
	if own == nil {
		return nil
	}
	path, _ := s.Shaper.Defines(own.GroupVersionKind().GroupKind(), own.Name)
	problems := s.checkHeadSelector(own, path)
	generated := s.headService()
	if own.Spec.Selector == nil {
		own.Spec.Selector = map[string]string{}
	}
	maps.Copy(own.Spec.Selector, generated.Spec.Selector)
	if own.Spec.ClusterIP == corev1.ClusterIPNone {
		return problems // Its name resolves to the pod, with all of its ports.
	}
	isExposed := own.Spec.Type != "" && own.Spec.Type != corev1.ServiceTypeClusterIP || len(own.Spec.ExternalIPs) > 0
	for _, port := range generated.Spec.Ports {
		hasPort := slices.ContainsFunc(own.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port.Port })
		switch {
		case hasPort || slices.Contains(visitorsPorts, port.Name):
		case isExposed:
			problems = append(problems, provider.Problem{
				Path: slices.Concat(path, []string{"spec", "ports"}),
				Message: fmt.Sprintf("workers join the head through the Service %s, so it needs port %d; "+
					"to expose only some ports, give this Service another name", own.Name, port.Port),
			})
		default:
			port.Name = ""
			own.Spec.Ports = append(own.Spec.Ports, port)
			nameAllPorts(own)
		}
	}
	return problems
}

// checkHeadSelector warns of each label in a Service's selector that the head's pod does not have.
func (s *State) checkHeadSelector(service *corev1.Service, path []string) []provider.Problem {
	blueprint := s.HeadBlueprint()
	if _, makesPods := s.Mode.(PodMode); !makesPods || blueprint == nil {
		return nil
	}
	var problems []provider.Problem
	labels := blueprint.NodePod("sample", 0, nil).Labels
	for key, value := range service.Spec.Selector {
		if labels[key] != value && !launcherLabel.MatchString(key) {
			problems = append(problems, provider.Problem{
				Path:    slices.Concat(path, []string{"spec", "selector", key}),
				Message: "the head has no such label, so workers cannot join it through this Service",
				Warning: true,
			})
		}
	}
	return problems
}

// nameAllPorts names the ports that have no name, which Kubernetes allows only to a Service's one port.
func nameAllPorts(service *corev1.Service) {
	for i := range service.Spec.Ports {
		if port := &service.Spec.Ports[i]; port.Name == "" {
			port.Name = settings.UnnamedPortPrefix + fmt.Sprint(port.Port)
		}
	}
}
