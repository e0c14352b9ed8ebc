package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
	"github.com/podscale/podscale/provider/kubernetes/internal/raycluster"
)

// The values of names.LabelComponent.
const (
	componentRecord     = "record"
	componentStatus     = "status"
	componentLock       = "lock"
	componentHead       = "head"
	componentAutoscaler = podshape.AutoscalerComponent
	componentCompanion  = podshape.CompanionComponent
	componentFile       = "file" // an object that the cluster file spells out
	componentData       = "data" // a volume or a claim that outlives the cluster
)

// design is a spec worked out into objects. Making one needs no API server.
type design struct {
	*podshape.Shaper
	spec       provider.Spec
	blueprints []*podshape.Blueprint // one for each template; nil where that has a problem
	problems   []provider.Problem

	// These come from the server, where there is one: the kinds that discovery has found, and two of the record's notes.
	served    map[schema.GroupVersionKind]apply.Kind
	near, ran map[string]string
}

func (p *podProvider) design(spec provider.Spec) *design {
	d := &design{spec: spec, served: map[schema.GroupVersionKind]apply.Kind{}}
	d.Shaper, d.problems = p.shaper(spec.Settings)
	var types []string
	for _, template := range spec.Templates {
		blueprint, problems := d.Blueprint(template)
		if d.ObjectName() != "" {
			problems = append(problems, checkOperable(template, blueprint)...)
		}
		d.blueprints, d.problems, types = append(d.blueprints, blueprint), append(d.problems, problems...), append(types, template.Type)
	}
	d.problems = append(d.problems, d.CheckTypes(types, d.head() >= 0)...)
	return d
}

func (p *podProvider) Inspect(_ context.Context, spec provider.Spec) (provider.Inspection, error) {
	d := p.design(spec)
	inspection := provider.Inspection{Shapes: map[string]provider.Shape{}, Problems: d.problems}
	if name := d.ObjectName(); name != "" {
		inspection.Object = provider.ObjectRef{Kind: apply.RayCluster.Resource + "." + apply.RayCluster.Group, Name: name}
	}
	for i, blueprint := range d.blueprints {
		if blueprint != nil {
			inspection.Shapes[spec.Templates[i].Type] = blueprint.Shape
		}
	}
	return inspection, nil
}

func (p *podProvider) Render(_ context.Context, spec provider.Spec) ([]byte, error) {
	d := p.design(spec)
	if err := podshape.Err(d.problems); err != nil {
		return nil, err
	}
	bodies := []any{map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": d.Namespace}}}
	for _, object := range slices.Concat(d.objects("made-when-the-cluster-starts"), d.samples()) {
		bodies = append(bodies, object.Object)
	}
	var stream bytes.Buffer
	for _, body := range bodies {
		text, err := yaml.Marshal(body)
		if err != nil {
			return nil, err
		}
		stream.WriteString("---\n")
		stream.Write(text)
	}
	return stream.Bytes(), nil
}

// own marks a typed object as the cluster's.
func (d *design) own(component string, typed podshape.Object) *apply.Object {
	if typed.GetName() == "" {
		typed.SetName(d.Cluster.Own(component))
	}
	object := apply.From(typed)
	object.Kind, object.MustOwn = cmp.Or(d.served[object.GroupVersionKind()], object.Kind), component != componentFile
	tags := map[string]string{provider.TagCluster: string(d.Cluster), names.LabelComponent: component}
	if object.SetNamespace(d.Namespace); object.Kind.ClusterWide {
		object.SetNamespace("")
		tags[names.LabelNamespace] = d.Namespace
	}
	podnode.SetTags(object, tags)
	return object
}

func (d *design) state(component string, typed podshape.Object) *apply.Object {
	object := d.own(component, typed)
	object.CreateOnly = true
	return object
}

// objects lists what the cluster needs beside its nodes, in the order of creation. The record is first.
func (d *design) objects(token string) []*apply.Object {
	objects := []*apply.Object{
		d.state(componentRecord, &corev1.ConfigMap{Data: map[string]string{componentRecord: string(d.spec.Record)}}),
		d.state(componentStatus, &corev1.ConfigMap{}),
		d.state(componentLock, &coordinationv1.Lease{}),
	}
	if d.needsToken() {
		objects = append(objects, d.state(podshape.TokenComponent, &corev1.Secret{Data: map[string][]byte{podshape.TokenKey: []byte(token)}}))
	}
	if len(d.spec.Templates) > 0 {
		for _, part := range d.FileSecrets(d.spec.Templates[0].Process.Files, d.spec.Files) {
			objects = append(objects, d.state(podshape.FilesComponent, part))
		}
	}
	objects = append(objects, d.beside()...)
	if head := d.head(); head >= 0 {
		objects = append(objects, d.own(componentHead, d.headService(d.spec.Templates[head].Process.Ports)))
	}
	if d.ObjectName() != "" && d.head() >= 0 {
		objects = append(objects, d.rayCluster())
	}
	if d.spec.Autoscaler != nil {
		objects = append(objects, d.autoscaler()...)
	} else if slices.ContainsFunc(d.blueprints, func(b *podshape.Blueprint) bool {
		return b.Pod.Spec.ServiceAccountName == d.Cluster.Own(componentAutoscaler)
	}) {
		objects = append(objects, d.account(componentAutoscaler, d.nodeManagerRules())...)
	}
	return objects
}

func newToken() string { return rand.Text() + rand.Text() }

func (d *design) needsToken() bool {
	return slices.ContainsFunc(d.spec.Templates, func(t provider.Template) bool { return t.Process.TokenEnv != "" })
}

// head is the index of the head's template, or -1.
func (d *design) head() int {
	return slices.IndexFunc(d.spec.Templates, func(t provider.Template) bool { return t.Role == provider.Head })
}

func (d *design) headSelector() map[string]string {
	if name := d.ObjectName(); name != "" {
		return map[string]string{raycluster.LabelCluster: name, raycluster.LabelRole: string(provider.Head)}
	}
	return map[string]string{provider.TagCluster: names.LabelValue(string(d.Cluster)), provider.TagRole: string(provider.Head)}
}

func (d *design) headService(ports []provider.Port) *corev1.Service {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: d.Cluster.Head()}, Spec: corev1.ServiceSpec{Selector: d.headSelector()}}
	for _, port := range ports {
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{
			Name: port.Name, Protocol: corev1.ProtocolTCP, Port: int32(port.Number), TargetPort: intstr.FromInt(port.Number),
		})
	}
	if len(ports) == 0 { // the name then stands for the pod itself, with all of its ports
		service.Spec.ClusterIP = corev1.ClusterIPNone
	}
	return service
}

// samples returns one node of each type, with its own objects.
func (d *design) samples() []*apply.Object {
	var objects []*apply.Object
	for _, blueprint := range d.blueprints {
		pod := blueprint.NodePod("sample", 0, nil)
		objects = append(objects, apply.From(pod))
		for _, attachment := range blueprint.Attachments(pod.Name) {
			objects = append(objects, apply.From(attachment))
		}
	}
	return objects
}
