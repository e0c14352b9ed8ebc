package desired

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

// autoscalerObjects lists the objects of whatever scales the cluster from inside. That is podscale's autoscaler with
// its account, or only an account for a node that runs the framework's own autoscaler, or nothing.
func (s *State) autoscalerObjects() []*apply.Object {
	account := s.autoscalerName()
	usesAccount := func(b *podshape.Blueprint) bool { return b.Pod.Spec.ServiceAccountName == account }
	switch {
	case s.Spec.Autoscaler != nil:
		objects := append(s.autoscalerAccount(s.autoscalerRules()), s.autoscalerDeployment())
		return s.ownAll(podshape.AutoscalerComponent, objects)
	case slices.ContainsFunc(s.Blueprints, usesAccount):
		return s.ownAll(podshape.AutoscalerComponent, s.Shaper.Account(account, s.nodeManagerRules()))
	}
	return nil
}

// autoscalerName is the name of the autoscaler's Deployment and ServiceAccount.
func (s *State) autoscalerName() string {
	if s.hasSource() {
		return s.Shaper.Cluster.Own(names.ComponentSource)
	}
	return s.Shaper.Cluster.Own(podshape.AutoscalerComponent)
}

// autoscalerAccount returns the autoscaler's ServiceAccount, Role and RoleBinding. If a patch gives its pod an account
// of the user's, the Role is bound to that one in place of podscale's.
func (s *State) autoscalerAccount(rules []rbacv1.PolicyRule) []settings.Object {
	objects := s.Shaper.Account(s.autoscalerName(), rules)
	account := s.autoscalerPod.Spec.ServiceAccountName
	for _, object := range objects {
		if binding, isBinding := object.(*rbacv1.RoleBinding); isBinding {
			binding.Subjects[0].Name = account
		}
	}
	return objects
}

func (s *State) autoscalerSelector() map[string]string {
	selector := map[string]string{
		provider.TagCluster:  names.LabelValue(string(s.Shaper.Cluster)),
		names.LabelComponent: podshape.AutoscalerComponent,
	}
	if s.hasSource() {
		selector[labelFromSource] = "true"
	}
	return selector
}

func (s *State) autoscalerDeployment() *appsv1.Deployment {
	template := corev1.PodTemplateSpec{ObjectMeta: s.autoscalerPod.ObjectMeta, Spec: s.autoscalerPod.Spec}
	return &appsv1.Deployment{Spec: appsv1.DeploymentSpec{
		Replicas:             new(int32(1)),
		RevisionHistoryLimit: new(int32(1)),
		Selector:             &metav1.LabelSelector{MatchLabels: s.autoscalerSelector()},
		Template:             podshape.Stamped(*template.DeepCopy()),
	}}
}

// AutoscalerSamples returns a sample of the autoscaler's pod, if it has one. See [State.CompanionSamples].
func (s *State) AutoscalerSamples() []*apply.Object {
	if s.Spec.Autoscaler == nil {
		return nil
	}
	pod := s.autoscalerPod.DeepCopy()
	pod.Name = s.autoscalerName() + "-sample"
	return []*apply.Object{s.own(podshape.AutoscalerComponent, pod)}
}

// shapeAutoscaler builds the autoscaler's pod. It does so even for a spec that has no autoscaler, so that `validate`
// finds the mistakes in its patches.
func (s *State) shapeAutoscaler() []provider.Problem {
	autoscaler := cmp.Or(s.Spec.Autoscaler, &provider.Autoscaler{Image: "podscale"})
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		ServiceAccountName: s.autoscalerName(),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot:   new(true),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Volumes: []corev1.Volume{
			{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
		},
		Containers: []corev1.Container{autoscalerContainer(autoscaler, s.Shaper.Namespace)},
	}}
	if model := s.modelPod(); model != nil {
		pod.Spec.ImagePullSecrets = model.Spec.ImagePullSecrets
		if s.RunsPrograms() {
			podshape.RunPrograms(pod, s.Programs, podnode.Main(model))
		}
	}
	if s.hasSource() {
		s.mountSource(pod)
	}
	pod, problems := s.Shaper.PatchAutoscaler(pod)
	// The labels come last, so that no patch can take the pod away from its Deployment.
	pod.Labels = labels.Merge(pod.Labels, s.autoscalerSelector())
	s.autoscalerPod = pod
	return problems
}

func autoscalerContainer(autoscaler *provider.Autoscaler, namespace string) corev1.Container {
	probe := func(path string, periodSeconds, failures int32) *corev1.Probe {
		get := &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt(autoscaler.HealthPort)}
		return &corev1.Probe{
			ProbeHandler:     corev1.ProbeHandler{HTTPGet: get},
			PeriodSeconds:    periodSeconds,
			TimeoutSeconds:   5,
			FailureThreshold: failures,
		}
	}
	return corev1.Container{
		Name:           podshape.AutoscalerComponent,
		Image:          autoscaler.Image,
		Args:           podshape.Literal(append([]string{"--namespace=" + namespace}, autoscaler.Args...)...),
		Ports:          []corev1.ContainerPort{{Name: "metrics", ContainerPort: int32(autoscaler.HealthPort)}},
		VolumeMounts:   []corev1.VolumeMount{{Name: "tmp", MountPath: "/tmp"}},
		ReadinessProbe: probe("/readyz", 2, 3),
		LivenessProbe:  probe("/healthz", 10, 6),
		// A ResourceQuota rejects a pod that leaves out any of these.
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{
				corev1.ResourceCPU:    resource.MustParse("50m"),
				corev1.ResourceMemory: resource.MustParse("128Mi"),
			},
			Limits: corev1.ResourceList{
				corev1.ResourceCPU:    resource.MustParse("1"),
				corev1.ResourceMemory: resource.MustParse("512Mi"),
			},
		},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
}
