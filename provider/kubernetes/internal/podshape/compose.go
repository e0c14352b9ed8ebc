package podshape

import (
	"cmp"
	"encoding/json"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

// CompanionComponent marks a companion's objects and pods.
const CompanionComponent = "companion"

// Compose returns a companion's objects, in the order of creation. Its pods prefer the machine that near names, if any.
func (s *Shaper) Compose(c *Companion, near string) []Object {
	if c.Template == nil {
		return nil
	}
	meta := metav1.ObjectMeta{Name: c.ObjectName}
	selector := s.selectorOf(c)
	var objects []Object
	if len(c.Rules) > 0 {
		objects = s.Account(c.ObjectName, c.Rules)
	}
	if len(c.ports) > 0 {
		objects = append(objects, &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Selector: selector, Ports: c.ports}})
	}
	if template := c.podTemplate(selector, near); c.Kind == KindJob {
		meta.Annotations = map[string]string{names.AnnotationRun: c.run}
		objects = append(objects, &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{
			Parallelism: c.Replicas, Completions: c.Completions, CompletionMode: new(batchv1.IndexedCompletion),
			BackoffLimit: c.Retries, TTLSecondsAfterFinished: c.TTLSeconds, Template: template,
		}})
	} else {
		objects = append(objects, &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
			Replicas: c.Replicas, RevisionHistoryLimit: new(int32(1)), Selector: &metav1.LabelSelector{MatchLabels: selector}, Strategy: c.strategy(), Template: template,
		}})
	}
	objects = append(objects, c.Expose.objects(s.Namespace, c.ObjectName)...)
	for _, object := range objects {
		object.SetLabels(map[string]string{names.LabelCompanion: c.Name})
	}
	return objects
}

func (s *Shaper) selectorOf(c *Companion) map[string]string {
	return map[string]string{provider.TagCluster: names.LabelValue(string(s.Cluster)), names.LabelCompanion: c.Name}
}

// Stamp is the mark that Compose gives a companion's pods.
func (s *Shaper) Stamp(c *Companion, near string) string {
	return c.podTemplate(s.selectorOf(c), near).Annotations[names.AnnotationTemplate]
}

// Account returns a ServiceAccount that has some rules and no others.
func (s *Shaper) Account(name string, rules []rbacv1.PolicyRule) []Object {
	meta := metav1.ObjectMeta{Name: name}
	return []Object{&corev1.ServiceAccount{ObjectMeta: meta}, &rbacv1.Role{ObjectMeta: meta, Rules: rules}, &rbacv1.RoleBinding{
		ObjectMeta: meta, Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: name, Namespace: s.Namespace}},
		RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name},
	}}
}

func (c *Companion) podTemplate(selector map[string]string, near string) corev1.PodTemplateSpec {
	pod := c.Template.DeepCopy()
	labels := map[string]string{names.LabelComponent: CompanionComponent}
	maps.Copy(labels, pod.Labels)
	maps.Copy(labels, selector)
	if near != "" {
		affinity := nodeAffinity(pod)
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution, corev1.PreferredSchedulingTerm{
			Weight: 100, Preference: corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{near}}}},
		})
	}
	return Stamped(corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: pod.Annotations}, Spec: pod.Spec})
}

// Stamped marks a template, so that its pods can be told from an earlier one's.
func Stamped(template corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	text, _ := json.Marshal(template)
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, names.AnnotationTemplate, names.Hash(string(text)))
	return template
}

// strategy lets the old pod give up its claims first, since the new one may be unable to share them. It spells out Kubernetes' default,
// since an apply cannot take a defaulted field away again.
func (c *Companion) strategy() appsv1.DeploymentStrategy {
	if len(Claims(c.Template)) > 0 {
		return appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	}
	quarter := new(intstr.FromString("25%"))
	return appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: quarter, MaxUnavailable: quarter}}
}

func nodeAffinity(pod *corev1.Pod) *corev1.NodeAffinity {
	pod.Spec.Affinity = cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
	pod.Spec.Affinity.NodeAffinity = cmp.Or(pod.Spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	return pod.Spec.Affinity.NodeAffinity
}
