package kubernetes

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

// account returns a ServiceAccount that has some rules.
func (d *design) account(component string, rules []rbacv1.PolicyRule) (objects []*apply.Object) {
	for _, typed := range d.Account(d.Cluster.Own(component), rules) {
		objects = append(objects, d.own(component, typed))
	}
	return objects
}

// autoscaler returns the Deployment that runs the autoscaler inside the cluster, and its rights.
func (d *design) autoscaler() []*apply.Object {
	name := d.Cluster.Own(componentAutoscaler)
	labels := map[string]string{provider.TagCluster: names.LabelValue(string(d.Cluster)), names.LabelComponent: componentAutoscaler}
	return append(d.account(componentAutoscaler, d.autoscalerRules()), d.own(componentAutoscaler, &appsv1.Deployment{Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(1)), RevisionHistoryLimit: new(int32(1)), Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: podshape.Stamped(corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: d.autoscalerPod(name)}),
	}}))
}

func (d *design) autoscalerPod(account string) corev1.PodSpec {
	autoscaler := d.spec.Autoscaler
	probe := func(path string, period, failures int32) *corev1.Probe {
		get := &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt(autoscaler.HealthPort)}
		return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: get}, PeriodSeconds: period, TimeoutSeconds: 5, FailureThreshold: failures}
	}
	pod := corev1.PodSpec{
		ServiceAccountName: account,
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Volumes: []corev1.Volume{{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
		Containers: []corev1.Container{{
			Name: componentAutoscaler, Image: autoscaler.Image,
			Args:           podshape.Literal(append([]string{"--namespace=" + d.Namespace}, autoscaler.Args...)...),
			Ports:          []corev1.ContainerPort{{Name: "metrics", ContainerPort: int32(autoscaler.HealthPort)}},
			VolumeMounts:   []corev1.VolumeMount{{Name: "tmp", MountPath: "/tmp"}},
			ReadinessProbe: probe("/readyz", 2, 3), LivenessProbe: probe("/healthz", 10, 6),
			Resources: corev1.ResourceRequirements{ // a quota refuses a pod that leaves out any of these
				Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("50m"), corev1.ResourceMemory: resource.MustParse("128Mi")},
				Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("512Mi")},
			},
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		}},
	}
	if len(d.blueprints) > 0 {
		pod.ImagePullSecrets = d.blueprints[max(d.head(), 0)].Pod.Spec.ImagePullSecrets
	}
	return pod
}
