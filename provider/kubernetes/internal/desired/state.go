package desired

import (
	"cmp"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/podscale/podscale/internal/election"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

// State is the desired state of a cluster: a checked spec, from which its methods compute Kubernetes objects.
type State struct {
	Spec   provider.Spec
	Shaper *podshape.Shaper
	Mode   Mode
	// Blueprints has one entry for each of Spec.Templates.
	Blueprints []*podshape.Blueprint
	// Programs are those that the autoscaler runs, if it has no image of its own.
	Programs []podshape.Programs
	// autoscalerPod is the pod that the autoscaler runs in, if Spec has one.
	autoscalerPod *corev1.Pod
	// driverPod is a sample of the driver's pod, if Spec has a job.
	driverPod *corev1.Pod

	// The fields below are facts from the API server, which a caller that has a connection fills in.
	// The state is usable without them.

	// WasUp says that the cluster has a record already.
	WasUp bool
	// TokenRefused says that the cluster goes without an optional token, because its Secret cannot be made.
	TokenRefused bool
	// ServedKinds says where the server serves the kinds that are not among [apply.Kinds].
	ServedKinds map[schema.GroupVersionKind]apply.Kind
	// PreferredMachines maps a companion's name to the machine that its pods should prefer.
	PreferredMachines map[string]string
	// JobRuns maps the name of each Job that was started before to its [names.AnnotationRun] at that time.
	JobRuns map[string]string
	// Ungrantable names the resources of those [State.OptionalAutoscalerRules] that the user cannot grant.
	Ungrantable []string
}

// Objects lists what the cluster needs apart from its nodes, in the order of creation. The record comes first.
func (s *State) Objects(secrets Secrets) []*apply.Object {
	objects := slices.Concat(s.storeObjects(secrets.Token), s.protectingSecrets(secrets), s.ExtraObjects())
	if service := s.HeadService(); service != nil {
		objects = append(objects, service)
	}
	objects = slices.Concat(objects, s.Mode.objects(s), s.withoutStoodIn(s.autoscalerObjects()))
	if s.Spec.Job != nil {
		return podsLast(objects)
	}
	return objects
}

// HeadService returns the Service through which workers find the head, or nil if podscale makes none.
func (s *State) HeadService() *apply.Object {
	if !s.hasHead() || s.ownHeadService() != nil {
		return nil
	}
	return s.own(names.ComponentHead, s.headService())
}

// storeObjects lists the objects that hold state. They are created once, and a later bootstrap leaves them alone.
func (s *State) storeObjects(token string) []*apply.Object {
	record := &corev1.ConfigMap{Data: map[string]string{names.ComponentRecord: string(s.Spec.Record)}}
	if len(s.Spec.Notes) > 0 {
		metav1.SetMetaDataAnnotation(&record.ObjectMeta, names.AnnotationNotes, string(s.Spec.Notes))
	}
	lease := &coordinationv1.Lease{}
	if s.WasUp {
		lease.Spec.HolderIdentity = new(election.Unknown)
	}
	objects := []*apply.Object{
		s.own(names.ComponentRecord, record),
		s.own(names.ComponentStatus, &corev1.ConfigMap{Data: map[string]string{names.ComponentStatus: ""}}),
		s.own(names.ComponentLock, lease),
	}
	if s.hasToken() {
		objects = append(objects, s.TokenSecret(token))
	}
	if len(s.Spec.Templates) > 0 {
		for _, secret := range s.Shaper.FileSecrets(s.Spec.Templates[0].Process.Files, s.Spec.Files) {
			objects = append(objects, s.own(podshape.FilesComponent, secret))
		}
	}
	for _, object := range objects {
		object.CreateOnly = true
	}
	return objects
}

// own converts a typed object and labels it as a component of the cluster. An object without a name is named after
// the component.
func (s *State) own(component string, typed settings.Object) *apply.Object {
	if typed.GetName() == "" {
		typed.SetName(s.Shaper.Cluster.Own(component))
	}
	object := apply.From(typed)
	object.Kind = cmp.Or(s.ServedKinds[object.GroupVersionKind()], object.Kind)
	// Workers would join another cluster's head through a Service that is not this cluster's.
	isHeadService := object.Kind == apply.Service && object.GetName() == s.Shaper.Cluster.Head()
	object.MustOwn = component != names.ComponentManifest || isHeadService
	tags := s.tags(component)
	if object.Kind.ClusterWide {
		object.SetNamespace("")
		tags[names.LabelNamespace] = s.Shaper.Namespace
	} else {
		object.SetNamespace(s.Shaper.Namespace)
	}
	podnode.SetTags(object, tags)
	return object
}

func (s *State) ownAll(component string, typed []settings.Object) []*apply.Object {
	var objects []*apply.Object
	for _, each := range typed {
		objects = append(objects, s.own(component, each))
	}
	return objects
}

// tags returns the tags that mark an object as a component of the cluster.
func (s *State) tags(component string) map[string]string {
	return map[string]string{provider.TagCluster: string(s.Shaper.Cluster), names.LabelComponent: component}
}

// headIndex returns the index of the head's template, or -1.
func (s *State) headIndex() int {
	return slices.IndexFunc(s.Spec.Templates, func(t provider.Template) bool { return t.Role == provider.Head })
}

func (s *State) hasHead() bool { return s.headIndex() >= 0 }

// HeadBlueprint returns the blueprint of the head, or nil if the cluster has no head.
func (s *State) HeadBlueprint() *podshape.Blueprint {
	if !s.hasHead() {
		return nil
	}
	return s.Blueprints[s.headIndex()]
}

func (s *State) headPorts() []provider.Port { return s.Spec.Templates[s.headIndex()].Process.Ports }

func (s *State) headService() *corev1.Service {
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: s.Shaper.Cluster.Head()},
		Spec:       corev1.ServiceSpec{Selector: s.Mode.headSelector(), Ports: servicePorts(s.headPorts())},
	}
	// The name of a headless Service resolves to the pod itself, which makes all of the pod's ports reachable.
	if len(service.Spec.Ports) == 0 {
		service.Spec.ClusterIP = corev1.ClusterIPNone
	}
	return service
}

func servicePorts(ports []provider.Port) []corev1.ServicePort {
	var converted []corev1.ServicePort
	for _, port := range ports {
		converted = append(converted, corev1.ServicePort{
			Name:       port.Name,
			Protocol:   corev1.ProtocolTCP,
			Port:       int32(port.Number),
			TargetPort: intstr.FromInt(port.Number),
		})
	}
	return converted
}

// NodeSamples returns one sample pod of each node type, each followed by the objects that belong to that node.
func (s *State) NodeSamples() []*apply.Object {
	var samples []*apply.Object
	for _, blueprint := range s.Blueprints {
		pod := blueprint.NodePod("sample", 0, nil)
		samples = append(samples, apply.From(pod))
		for _, attachment := range blueprint.Attachments(pod.Name) {
			samples = append(samples, apply.From(attachment))
		}
	}
	return samples
}

// CompanionSamples returns one sample pod of each companion. A dry run needs them, because admission control checks
// pods and not the templates of Deployments and Jobs.
func (s *State) CompanionSamples() []*apply.Object {
	var samples []*apply.Object
	for _, companion := range s.Shaper.Companions {
		if companion.Template == nil {
			continue
		}
		pod := companion.FinalPod()
		pod.Name = companion.ObjectName + "-sample"
		pod.GenerateName = ""
		samples = append(samples, s.own(podshape.CompanionComponent, pod))
	}
	return samples
}
