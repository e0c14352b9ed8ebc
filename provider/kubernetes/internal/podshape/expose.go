package podshape

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/podscale/podscale/provider"
)

// IstioGroup is the API group of a VirtualService.
const IstioGroup = "networking.istio.io"

// rayDashboard is the port of a head that does not name one.
const rayDashboard = 8265

// Expose is a way in to a Service from outside.
type Expose struct {
	Port    int32          `json:"port" doc:"Default: the first."`
	Ingress *ExposeIngress `json:"ingress" doc:"By an Ingress."`
	Istio   *ExposeIstio   `json:"istio" doc:"By an Istio VirtualService."`
}

// ExposeIngress describes an Ingress.
type ExposeIngress struct {
	Host        string            `json:"host" doc:"Default: any."`
	Path        string            `json:"path" doc:"A prefix. Default: /."`
	Class       *string           `json:"class" doc:"The IngressClass."`
	TLSSecret   string            `json:"tls_secret" doc:"The Secret with the host's certificate."`
	Annotations map[string]string `json:"annotations" doc:"For the Ingress's controller."`
}

// ExposeIstio describes a VirtualService.
type ExposeIstio struct {
	Gateway string `json:"gateway" doc:"NAMESPACE/NAME of the Gateway."`
	Host    string `json:"host" doc:"Default: any."`
	Prefix  string `json:"prefix" doc:"Default: /NAMESPACE/SERVICE/."`
	Rewrite string `json:"rewrite" doc:"What replaces the prefix. Default: /."`
	Timeout string `json:"timeout" doc:"Such as 300s or 5m."`
}

func (e *Expose) check(r *report, keys []string, ports []corev1.ServicePort) {
	switch {
	case e == nil:
		return
	case e.Ingress == nil && e.Istio == nil:
		r.fail(keys, "needs ingress or istio, such as {ingress: {host: board.example.org}}")
	case len(ports) == 0:
		r.fail(keys, "needs the companion to have ports")
	case e.Port != 0 && !slices.ContainsFunc(ports, func(p corev1.ServicePort) bool { return p.Port == e.Port }):
		r.fail(at(keys, "port"), "%d is not among the companion's ports", e.Port)
	default:
		e.Port = cmp.Or(e.Port, ports[0].Port)
	}
	checkPath := func(text string, more ...string) {
		if text != "" && !strings.HasPrefix(text, "/") {
			r.fail(at(keys, more...), "%q must start with a slash", text)
		}
	}
	if e.Ingress != nil {
		checkPath(e.Ingress.Path, "ingress", "path")
	}
	if e.Istio == nil {
		return
	}
	checkPath(e.Istio.Prefix, "istio", "prefix")
	checkPath(e.Istio.Rewrite, "istio", "rewrite")
	if e.Istio.Gateway == "" {
		r.fail(at(keys, "istio", "gateway"), "missing; name the Gateway as NAMESPACE/NAME")
	}
	if text := e.Istio.Timeout; text != "" {
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			text += "s"
		}
		timeout, err := time.ParseDuration(text)
		if err != nil || timeout < time.Millisecond {
			r.fail(at(keys, "istio", "timeout"), "%q is not a span of time, such as 300s or 5m", e.Istio.Timeout)
		}
		e.Istio.Timeout = strconv.FormatFloat(timeout.Seconds(), 'f', -1, 64) + "s" // the one form that all of Istio's releases take
	}
}

func (e *Expose) objects(namespace, service string) (objects []Object) {
	if e != nil && e.Ingress != nil {
		objects = append(objects, e.Ingress.object(service, e.Port))
	}
	if e != nil && e.Istio != nil {
		objects = append(objects, e.Istio.object(namespace, service, e.Port))
	}
	return objects
}

func (e *ExposeIngress) object(service string, port int32) Object {
	backend := networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: service, Port: networkingv1.ServiceBackendPort{Number: port}}}
	paths := []networkingv1.HTTPIngressPath{{Path: cmp.Or(e.Path, "/"), PathType: new(networkingv1.PathTypePrefix), Backend: backend}}
	ingress := &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Name: service, Annotations: e.Annotations}, Spec: networkingv1.IngressSpec{
		IngressClassName: e.Class,
		Rules:            []networkingv1.IngressRule{{Host: e.Host, IngressRuleValue: networkingv1.IngressRuleValue{HTTP: &networkingv1.HTTPIngressRuleValue{Paths: paths}}}},
	}}
	if e.TLSSecret != "" {
		ingress.Spec.TLS = []networkingv1.IngressTLS{{SecretName: e.TLSSecret, Hosts: strings.Fields(e.Host)}}
	}
	return ingress
}

func (e *ExposeIstio) object(namespace, service string, port int32) Object {
	type fields = map[string]any
	route := fields{
		"match":   []any{fields{"uri": fields{"prefix": cmp.Or(e.Prefix, fmt.Sprintf("/%s/%s/", namespace, service))}}},
		"rewrite": fields{"uri": cmp.Or(e.Rewrite, "/")},
		// Istio completes a short name with the VirtualService's namespace and the cluster's own domain.
		"route": []any{fields{"destination": fields{"host": service, "port": fields{"number": int64(port)}}}},
	}
	if e.Timeout != "" {
		route["timeout"] = e.Timeout
	}
	return &unstructured.Unstructured{Object: fields{
		"apiVersion": IstioGroup + "/v1", "kind": "VirtualService", "metadata": fields{"name": service},
		"spec": fields{"hosts": []any{cmp.Or(e.Host, "*")}, "gateways": []any{e.Gateway}, "http": []any{route}},
	}}
}

func (s *Shaper) readDashboard(r *report) {
	if e, keys := s.Settings.ExposeDashboard, []string{"expose_dashboard"}; e != nil {
		e.check(r, keys, []corev1.ServicePort{{Port: e.Port}})
		s.takeAll(r, keys, s.Dashboard(nil, nil))
	}
}

// Dashboard returns the objects that expose the head's dashboard. Its Service has no other port of the head's.
func (s *Shaper) Dashboard(head map[string]string, ports []provider.Port) []Object {
	if s.Settings.ExposeDashboard == nil {
		return nil
	}
	e, name := *s.Settings.ExposeDashboard, s.Cluster.Companion("dashboard")
	if i := slices.IndexFunc(ports, func(p provider.Port) bool { return p.Name == "dashboard" }); i >= 0 {
		e.Port = cmp.Or(e.Port, int32(ports[i].Number))
	}
	e.Port = cmp.Or(e.Port, rayDashboard)
	spec := corev1.ServiceSpec{Selector: head, Ports: []corev1.ServicePort{servicePort(Port{Name: "http", Port: e.Port})}}
	return append([]Object{&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}}, e.objects(s.Namespace, name)...)
}
