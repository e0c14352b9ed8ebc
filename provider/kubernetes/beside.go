package kubernetes

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

// beside lists what the settings put beside the nodes, in the order of creation: stored data, other objects, companions.
func (d *design) beside() (objects []*apply.Object) {
	for _, typed := range d.Data {
		object := d.own(componentData, typed)
		_, spelledOut := typed.(*unstructured.Unstructured)
		object.Essential = !spelledOut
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
		if object.Kind == apply.Job {
			d.markRun(object)
		}
	}
	return objects
}

// markRun makes sure that a Job says what it does, and keeps one that has done that, and may have expired, from running again.
func (d *design) markRun(job *apply.Object) {
	meta := metav1.ObjectMeta{Annotations: job.GetAnnotations()}
	if !metav1.HasAnnotation(meta, names.AnnotationRun) {
		metav1.SetMetaDataAnnotation(&meta, names.AnnotationRun, fingerprint([]*apply.Object{job}))
		job.SetAnnotations(meta.Annotations)
	}
	job.Spent = expires(job) && d.ran[job.GetName()] == meta.Annotations[names.AnnotationRun]
}

func expires(job *apply.Object) bool {
	_, found, _ := unstructured.NestedFieldNoCopy(job.Object, "spec", "ttlSecondsAfterFinished")
	return found
}

func isData(object *apply.Object) bool {
	return object.GetLabels()[names.LabelComponent] == componentData
}

// tended lists what an autoscaler restores. No Role could give it the rights for an object that is in no namespace.
func (d *design) tended() []*apply.Object {
	return slices.DeleteFunc(d.beside(), func(object *apply.Object) bool { return isData(object) || object.Kind.ClusterWide })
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
