package desired

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

// autoscalerObjects lists the objects of whatever scales the cluster from inside. That is podscale's autoscaler with
// its account, or only an account for a node that runs the framework's own autoscaler, or nothing.
func (s *State) autoscalerObjects() []*apply.Object {
	account := s.autoscalerName()
	usesAccount := func(b *podshape.Blueprint) bool { return b.Pod.Spec.ServiceAccountName == account }
	switch {
	case s.Spec.Autoscaler != nil:
		objects := append(s.Shaper.Account(account, s.autoscalerRules()), s.autoscalerDeployment())
		return s.ownAll(podshape.AutoscalerComponent, objects)
	case slices.ContainsFunc(s.Blueprints, usesAccount):
		return s.ownAll(podshape.AutoscalerComponent, s.Shaper.Account(account, s.nodeManagerRules()))
	}
	return nil
}

// autoscalerName is the name of the autoscaler's Deployment and ServiceAccount.
func (s *State) autoscalerName() string { return s.Shaper.Cluster.Own(podshape.AutoscalerComponent) }

func (s *State) autoscalerDeployment() *appsv1.Deployment {
	labels := map[string]string{
		provider.TagCluster:  names.LabelValue(string(s.Shaper.Cluster)),
		names.LabelComponent: podshape.AutoscalerComponent,
	}
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: s.autoscalerPod()}
	return &appsv1.Deployment{Spec: appsv1.DeploymentSpec{
		Replicas:             new(int32(1)),
		RevisionHistoryLimit: new(int32(1)),
		Selector:             &metav1.LabelSelector{MatchLabels: labels},
		Template:             podshape.Stamped(template),
	}}
}

func (s *State) autoscalerPod() corev1.PodSpec {
	pod := corev1.PodSpec{
		ServiceAccountName: s.autoscalerName(),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot:   new(true),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Volumes: []corev1.Volume{
			{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
		},
		Containers: []corev1.Container{autoscalerContainer(s.Spec.Autoscaler, s.Shaper.Namespace)},
	}
	// The image is pulled with the head's secrets, or with the first node type's if there is no head.
	if len(s.Blueprints) > 0 {
		pod.ImagePullSecrets = cmp.Or(s.HeadBlueprint(), s.Blueprints[0]).Pod.Spec.ImagePullSecrets
	}
	return pod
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
