package desired

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

// ExtraObjects lists the objects that the cluster's file asks for, in the order of creation: network policies, stored
// data, manifests, companions, what exposes the dashboard, and the Service of the nodes that serve.
func (s *State) ExtraObjects() []*apply.Object {
	objects := s.policies()
	for _, typed := range s.Shaper.Data {
		object := s.own(names.ComponentData, typed)
		// Like any other manifest, a volume or claim among the manifests may exist already as somebody else's.
		_, isManifest := typed.(*unstructured.Unstructured)
		object.MustOwn = !isManifest
		if isManifest {
			objects = append(objects, object)
			continue
		}
		// With volumes_of it is another cluster's. It is made if it is missing, and otherwise used as it is.
		owner := podnode.Tags(typed)[provider.TagCluster]
		podnode.SetTags(object, map[string]string{provider.TagCluster: owner})
		object.MustOwn = owner == string(s.Shaper.Cluster)
		object.CreateOnly = !object.MustOwn
		objects = append(objects, s.withoutStoodIn([]*apply.Object{object})...)
	}
	objects = append(objects, s.ownAll(names.ComponentManifest, s.Shaper.Objects)...)
	for _, companion := range s.Shaper.Companions {
		composed := s.Shaper.Compose(companion, s.PreferredMachines[companion.Name])
		objects = append(objects, s.withoutStoodIn(s.ownAll(podshape.CompanionComponent, composed))...)
	}
	if s.hasHead() {
		dashboard := s.Shaper.Dashboard(s.Mode.headSelector(), s.headPorts())
		objects = append(objects, s.withoutStoodIn(s.ownAll(podshape.CompanionComponent, dashboard))...)
	}
	objects = append(objects, s.servedObjects()...)
	for _, object := range objects {
		switch object.Kind.Name {
		case apply.Job.Name:
			ensureRunAnnotation(object)
			// A Job that was started with this same spec is not created again after its TTL has deleted it.
			run := object.GetAnnotations()[names.AnnotationRun]
			object.SkipIfMissing = HasTTL(object) && s.JobRuns[object.GetName()] == run
		case "StatefulSet":
			s.labelClaimTemplates(object)
		case "HorizontalPodAutoscaler":
			removeReplicasOfTarget(object, objects)
		}
	}
	return objects
}

// ensureRunAnnotation gives a Job a hash of what it does, unless it has one. The hash leaves out the fields that can
// be changed without running the Job again.
func ensureRunAnnotation(job *apply.Object) {
	objectMeta := metav1.ObjectMeta{Annotations: job.GetAnnotations()}
	if metav1.HasAnnotation(objectMeta, names.AnnotationRun) {
		return
	}
	spec, _, _ := unstructured.NestedMap(job.Object, "spec")
	for _, field := range apply.MutableJobFields {
		delete(spec, field)
	}
	text, _ := json.Marshal(spec)
	metav1.SetMetaDataAnnotation(&objectMeta, names.AnnotationRun, names.Hash(string(text)))
	job.SetAnnotations(objectMeta.Annotations)
}

// labelClaimTemplates marks the claims that a StatefulSet will create as the cluster's stored data.
func (s *State) labelClaimTemplates(statefulSet *apply.Object) {
	field, _, _ := unstructured.NestedFieldNoCopy(statefulSet.Object, "spec", "volumeClaimTemplates")
	templates, _ := field.([]any)
	for _, template := range templates {
		if body, ok := template.(map[string]any); ok {
			podnode.SetTags(&unstructured.Unstructured{Object: body}, s.tags(names.ComponentData))
		}
	}
}

// removeReplicasOfTarget removes spec.replicas from the object that a HorizontalPodAutoscaler scales, so that its
// changes do not count as drift.
func removeReplicasOfTarget(autoscaler *apply.Object, objects []*apply.Object) {
	target, _, _ := unstructured.NestedStringMap(autoscaler.Object, "spec", "scaleTargetRef")
	for _, object := range objects {
		if object.Kind.Name == target["kind"] && object.GetName() == target["name"] {
			unstructured.RemoveNestedField(object.Object, "spec", "replicas")
		}
	}
}

// RestorableObjects lists the extra objects that an autoscaler restores when someone changes or deletes them.
// It leaves out stored data, and what the autoscaler has no right to write: cluster-scoped objects, and bindings to
// roles that are not the cluster's own.
func (s *State) RestorableObjects() []*apply.Object {
	objects := s.ExtraObjects()
	return slices.DeleteFunc(slices.Clone(objects), func(object *apply.Object) bool {
		return IsData(object) || object.Kind.ClusterWide || bindsOutsideRole(object, objects)
	})
}

// bindsOutsideRole reports whether an object is a binding to a role that is not among objects.
func bindsOutsideRole(object *apply.Object, objects []*apply.Object) bool {
	role, isBinding, _ := unstructured.NestedStringMap(object.Object, "roleRef")
	return isBinding && !slices.ContainsFunc(objects, func(other *apply.Object) bool {
		return other.Kind == apply.Role && role["kind"] == apply.Role.Name && other.GetName() == role["name"]
	})
}

// HasTTL reports whether Kubernetes deletes a Job some time after it has finished.
func HasTTL(job *apply.Object) bool {
	_, found, _ := unstructured.NestedFieldNoCopy(job.Object, "spec", "ttlSecondsAfterFinished")
	return found
}

// IsData reports whether an object is stored data, which outlives the cluster.
func IsData(object *apply.Object) bool {
	return object.GetLabels()[names.LabelComponent] == names.ComponentData
}
