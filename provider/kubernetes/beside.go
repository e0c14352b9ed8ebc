package kubernetes

import (
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

// beside lists what the settings put beside the nodes, in the order of creation: stored data, other objects, companions.
func (d *design) beside() (objects []*apply.Object) {
	for _, typed := range d.Data {
		object := d.own(componentData, typed)
		_, spelledOut := typed.(*unstructured.Unstructured)
		object.MustOwn = !spelledOut
		objects = append(objects, object)
	}
	for _, typed := range d.Objects {
		objects = append(objects, d.own(componentFile, typed))
	}
	for _, companion := range d.Companions {
		for _, typed := range d.Compose(companion, d.near[companion.Name]) {
			objects = append(objects, d.own(componentCompanion, typed))
		}
	}
	if head := d.head(); head >= 0 {
		for _, typed := range d.Dashboard(d.headSelector(), d.spec.Templates[head].Process.Ports) {
			objects = append(objects, d.own(componentCompanion, typed))
		}
	}
	for _, object := range objects {
		switch object.Kind.Name {
		case apply.Job.Name:
			d.markRun(object)
		case "StatefulSet":
			d.markClaims(object)
		case "HorizontalPodAutoscaler":
			leaveReplicasTo(object, objects)
		}
	}
	return objects
}

// markClaims makes stored data of the claims that a StatefulSet will make.
func (d *design) markClaims(set *apply.Object) {
	templates, _, _ := unstructured.NestedFieldNoCopy(set.Object, "spec", "volumeClaimTemplates")
	list, _ := templates.([]any)
	for _, template := range list {
		if fields, ok := template.(map[string]any); ok {
			podnode.SetTags(&unstructured.Unstructured{Object: fields}, map[string]string{provider.TagCluster: string(d.Cluster), names.LabelComponent: componentData})
		}
	}
}

// leaveReplicasTo keeps an autoscaler's changes from counting as drift.
func leaveReplicasTo(autoscaler *apply.Object, objects []*apply.Object) {
	target, _, _ := unstructured.NestedStringMap(autoscaler.Object, "spec", "scaleTargetRef")
	for _, object := range objects {
		if object.Kind.Name == target["kind"] && object.GetName() == target["name"] {
			unstructured.RemoveNestedField(object.Object, "spec", "replicas")
		}
	}
}

// markRun makes sure that a Job says what it does, and keeps one that has done that, and may have expired, from running again.
func (d *design) markRun(job *apply.Object) {
	meta := metav1.ObjectMeta{Annotations: job.GetAnnotations()}
	if !metav1.HasAnnotation(meta, names.AnnotationRun) {
		spec, _, _ := unstructured.NestedMap(job.Object, "spec")
		maps.DeleteFunc(spec, func(key string, _ any) bool { return slices.Contains(apply.JobSettings, key) })
		text, _ := json.Marshal(spec)
		metav1.SetMetaDataAnnotation(&meta, names.AnnotationRun, names.Hash(string(text)))
		job.SetAnnotations(meta.Annotations)
	}
	job.SkipIfMissing = expires(job) && d.ran[job.GetName()] == meta.Annotations[names.AnnotationRun]
}

func expires(job *apply.Object) bool {
	_, found, _ := unstructured.NestedFieldNoCopy(job.Object, "spec", "ttlSecondsAfterFinished")
	return found
}

func isData(object *apply.Object) bool {
	return object.GetLabels()[names.LabelComponent] == componentData
}

// tended lists what an autoscaler restores. It has no rights on what is in no namespace, nor those of a role from elsewhere.
func (d *design) tended() []*apply.Object {
	objects := d.beside()
	return slices.DeleteFunc(slices.Clone(objects), func(object *apply.Object) bool {
		role, binds, _ := unstructured.NestedStringMap(object.Object, "roleRef")
		return isData(object) || object.Kind.ClusterWide || binds && !slices.ContainsFunc(objects, func(o *apply.Object) bool {
			return o.Kind == apply.Role && role["kind"] == apply.Role.Name && o.GetName() == role["name"]
		})
	})
}

// recall takes up what earlier bootstraps have noted on the record.
func (d *design) recall(notes map[string]string) {
	d.near, d.ran = parsePairs(notes[annotationNear]), parsePairs(notes[annotationRan])
}

// companionSamples returns a pod of each companion, since admission judges pods and not their templates.
func (d *design) companionSamples() (samples []*apply.Object) {
	for _, companion := range d.Companions {
		if companion.Template != nil {
			pod := companion.Template.DeepCopy()
			pod.Name, pod.GenerateName = companion.ObjectName+"-sample", ""
			samples = append(samples, d.own(componentCompanion, pod))
		}
	}
	return samples
}
