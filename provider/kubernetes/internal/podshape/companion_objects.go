package podshape

import (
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
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

// CompanionComponent is the component label of a companion's objects and pods.
const CompanionComponent = "companion"

// Compose returns a companion's objects, in the order of creation.
// If machine is not empty, the companion's pods prefer the Kubernetes node of that name.
func (s *Shaper) Compose(c *Companion, machine string) []settings.Object {
	if c.Template == nil {
		return nil
	}
	// Package settings lists the same kinds, to report other objects that would collide with these.
	var objects []settings.Object
	if len(c.Rules) > 0 {
		objects = s.Account(c.ObjectName, c.Rules)
	}
	selector := s.CompanionSelector(c)
	if len(c.ServicePorts) > 0 {
		objects = append(objects, &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: c.ObjectName},
			Spec:       corev1.ServiceSpec{Selector: selector, Ports: c.ServicePorts},
		})
	}
	template := c.podTemplate(selector, machine)
	if c.Kind == settings.KindJob {
		objects = append(objects, c.job(template))
	} else {
		objects = append(objects, c.deployment(selector, template))
	}
	if c.Expose != nil {
		objects = append(objects, s.exposeObjects(*c.Expose, c.ObjectName)...)
	}
	for _, object := range objects {
		object.SetLabels(map[string]string{names.LabelCompanion: c.Name})
	}
	return objects
}

// CompanionSelector returns the labels that select a companion's pods.
func (s *Shaper) CompanionSelector(c *Companion) map[string]string {
	return map[string]string{provider.TagCluster: names.LabelValue(string(s.Cluster)), names.LabelCompanion: c.Name}
}

// Stamp returns the template hash with which [Shaper.Compose] annotates a companion's pods. See [Stamped].
func (s *Shaper) Stamp(c *Companion, machine string) string {
	return c.podTemplate(s.CompanionSelector(c), machine).Annotations[names.AnnotationTemplate]
}

// Stamped annotates a pod template with its own hash, so that its pods can be told from those of an earlier template.
func Stamped(template corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	text, _ := json.Marshal(template)
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, names.AnnotationTemplate, names.Hash(string(text)))
	return template
}

// Account returns a ServiceAccount, and a Role and a RoleBinding that grant it exactly the given rules.
func (s *Shaper) Account(name string, rules []rbacv1.PolicyRule) []settings.Object {
	meta := metav1.ObjectMeta{Name: name}
	return []settings.Object{
		&corev1.ServiceAccount{ObjectMeta: meta},
		&rbacv1.Role{ObjectMeta: meta, Rules: rules},
		&rbacv1.RoleBinding{
			ObjectMeta: meta,
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: name, Namespace: s.Namespace}},
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name},
		},
	}
}

func (c *Companion) podTemplate(selector map[string]string, machine string) corev1.PodTemplateSpec {
	pod := c.FinalPod()
	labels := map[string]string{names.LabelComponent: CompanionComponent}
	maps.Copy(labels, pod.Labels)
	maps.Copy(labels, selector)
	if machine != "" {
		preferMachines(pod, corev1.NodeSelectorTerm{MatchFields: requireValue(metav1.ObjectNameField, machine)})
	}
	return Stamped(corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: pod.Annotations},
		Spec:       pod.Spec,
	})
}

func (c *Companion) job(template corev1.PodTemplateSpec) *batchv1.Job {
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Name:        c.ObjectName,
			Annotations: map[string]string{names.AnnotationRun: c.runHash},
		},
		Spec: batchv1.JobSpec{
			Parallelism:             c.Replicas,
			Completions:             c.Completions,
			CompletionMode:          new(batchv1.IndexedCompletion),
			BackoffLimit:            c.Retries,
			TTLSecondsAfterFinished: c.TTLSeconds,
			Template:                template,
		},
	}
}

func (c *Companion) deployment(selector map[string]string, template corev1.PodTemplateSpec) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: c.ObjectName},
		Spec: appsv1.DeploymentSpec{
			Replicas:             c.Replicas,
			RevisionHistoryLimit: new(int32(1)),
			Selector:             &metav1.LabelSelector{MatchLabels: selector},
			Strategy:             c.strategy(),
			Template:             template,
		},
	}
}

func (c *Companion) strategy() appsv1.DeploymentStrategy {
	// The old pod must release its claims first, since the new pod may be unable to mount them at the same time.
	if len(Claims(c.Template)) > 0 {
		return appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	}
	// These are Kubernetes' defaults. They are set explicitly because server-side apply cannot remove a field that
	// the server defaulted, which a later change to Recreate needs to do.
	quarter := new(intstr.FromString("25%"))
	return appsv1.DeploymentStrategy{
		Type:          appsv1.RollingUpdateDeploymentStrategyType,
		RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: quarter, MaxUnavailable: quarter},
	}
}
