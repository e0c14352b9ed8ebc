package desired

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

const servedComponent = "serve"

func (s *State) servedName() string { return s.Shaper.Cluster.Companion(servedComponent) }

func (s *State) servedSelector() map[string]string {
	cluster := names.LabelValue(string(s.Shaper.Cluster))
	return map[string]string{provider.TagCluster: cluster, provider.TagServes: "true"}
}

// servedObjects returns the Service in front of the nodes that serve, unless the file defines one of its name.
func (s *State) servedObjects() []*apply.Object {
	if len(s.Spec.Served) == 0 {
		return nil
	}
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: s.servedName()},
		Spec:       corev1.ServiceSpec{Selector: s.servedSelector(), Ports: servicePorts(s.Spec.Served)},
	}
	return s.withoutStoodIn([]*apply.Object{s.own(servedComponent, service)})
}

// completeOwnServedService gives a Service that the file defines under that name the selector for the nodes that
// serve, and their ports if it has none.
func (s *State) completeOwnServedService() []provider.Problem {
	if len(s.Spec.Served) == 0 {
		return nil
	}
	for _, object := range s.Shaper.Objects {
		if own, ok := object.(*corev1.Service); ok && own.Name == s.servedName() {
			own.Spec.Selector = labels.Merge(own.Spec.Selector, s.servedSelector())
			if len(own.Spec.Ports) == 0 {
				own.Spec.Ports = servicePorts(s.Spec.Served)
			}
		}
	}
	hasName := func(c *podshape.Companion) bool { return c.ObjectName == s.servedName() && len(c.ServicePorts) > 0 }
	if !slices.ContainsFunc(s.Shaper.Companions, hasName) {
		return nil
	}
	message := "needs the Service " + s.servedName() + ", which is a companion's; give the companion another name"
	return []provider.Problem{{Part: provider.PartServed, Message: message}}
}
