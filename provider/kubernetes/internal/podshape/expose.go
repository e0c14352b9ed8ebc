package podshape

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

// IstioGroup is the API group of a VirtualService.
const IstioGroup = "networking.istio.io"

// rayDashboardPort is exposed if neither the settings nor the head's process name a port for the dashboard.
const rayDashboardPort = 8265

// Dashboard returns the objects that expose the head's dashboard, given the head's labels and ports.
// The dashboard gets a Service of its own, so that none of the head's other ports is exposed.
func (s *Shaper) Dashboard(headSelector map[string]string, ports []provider.Port) []settings.Object {
	if s.Settings.ExposeDashboard == nil {
		return nil
	}
	expose := *s.Settings.ExposeDashboard
	if i := slices.IndexFunc(ports, func(p provider.Port) bool { return p.Name == "dashboard" }); i >= 0 {
		expose.Port = cmp.Or(expose.Port, int32(ports[i].Number))
	}
	expose.Port = cmp.Or(expose.Port, rayDashboardPort)
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: s.DashboardName()},
		Spec: corev1.ServiceSpec{
			Selector: headSelector,
			Ports:    []corev1.ServicePort{settings.Port{Name: "http", Port: expose.Port}.ServicePort()},
		},
	}
	return append([]settings.Object{service}, s.exposeObjects(expose, service.Name)...)
}

// exposeObjects returns the Ingress, the VirtualService or both that route to a Service. They have its name.
func (s *Shaper) exposeObjects(expose settings.Expose, service string) []settings.Object {
	var objects []settings.Object
	if expose.Ingress != nil {
		objects = append(objects, newIngress(expose.Ingress, service, expose.Port))
	}
	if expose.Istio != nil {
		objects = append(objects, newVirtualService(expose.Istio, s.Namespace, service, expose.Port))
	}
	return objects
}

func newIngress(spec *settings.ExposeIngress, service string, port int32) *networkingv1.Ingress {
	http := &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{{
		Path:     cmp.Or(spec.Path, "/"),
		PathType: new(networkingv1.PathTypePrefix),
		Backend: networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{
			Name: service,
			Port: networkingv1.ServiceBackendPort{Number: port},
		}},
	}}}
	ingress := &networkingv1.Ingress{
		ObjectMeta: metav1.ObjectMeta{Name: service, Annotations: spec.Annotations},
		Spec: networkingv1.IngressSpec{
			IngressClassName: spec.Class,
			Rules: []networkingv1.IngressRule{{
				Host:             spec.Host,
				IngressRuleValue: networkingv1.IngressRuleValue{HTTP: http},
			}},
		},
	}
	if spec.TLSSecret != "" {
		ingress.Spec.TLS = []networkingv1.IngressTLS{{SecretName: spec.TLSSecret, Hosts: strings.Fields(spec.Host)}}
	}
	return ingress
}

func newVirtualService(spec *settings.ExposeIstio, namespace, service string, port int32) *unstructured.Unstructured {
	type fields = map[string]any
	prefix := cmp.Or(spec.Prefix, fmt.Sprintf("/%s/%s/", namespace, service))
	route := fields{
		"match":   []any{fields{"uri": fields{"prefix": prefix}}},
		"rewrite": fields{"uri": cmp.Or(spec.Rewrite, "/")},
		// Istio completes a short host name with the VirtualService's namespace and the cluster's DNS domain.
		"route": []any{fields{"destination": fields{"host": service, "port": fields{"number": int64(port)}}}},
	}
	if spec.Timeout != "" {
		route["timeout"] = spec.Timeout
	}
	return &unstructured.Unstructured{Object: fields{
		"apiVersion": IstioGroup + "/v1",
		"kind":       "VirtualService",
		"metadata":   fields{"name": service},
		"spec": fields{
			"hosts":    []any{cmp.Or(spec.Host, "*")},
			"gateways": []any{spec.Gateway},
			"http":     []any{route},
		},
	}}
}
