package podshape

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

// The Secret that holds the cluster's token.
const (
	TokenComponent = "token"
	TokenKey       = "token"
)

// AutoscalerComponent names the account of an autoscaler that runs inside the cluster, and its other objects.
const AutoscalerComponent = "autoscaler"

// reference matches an alias's ${PODSCALE_…} after it was made literal.
var reference = regexp.MustCompile(`\$\$\{(PODSCALE_\w+)\}`)

// Literal keeps the kubelet from expanding $(NAME) in commands and variables.
func Literal(texts ...string) []string {
	var escaped []string
	for _, text := range texts {
		escaped = append(escaped, strings.ReplaceAll(text, "$", "$$"))
	}
	return escaped
}

func (s *Shaper) addProcess(pod *corev1.Pod, template provider.Template) {
	main, process := podnode.Main(pod), template.Process
	if len(process.Command)+len(process.Args) > 0 {
		main.Command, main.Args = Literal(process.Command...), Literal(process.Args...)
	}
	if len(main.Command) > 0 {
		main.Command = append(Literal(process.Wrapper...), main.Command...)
	} else {
		main.Args = append(Literal(process.Wrapper...), main.Args...)
	}
	if process.Files.Size > 0 {
		s.mountFiles(pod, main, process.Files)
	}
	defaultVariables(main, s.environment(template))
	main.TerminationMessagePolicy = cmp.Or(main.TerminationMessagePolicy, corev1.TerminationMessageFallbackToLogsOnError)
	if process.RunOnce || pod.Spec.RestartPolicy == "" {
		pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	}
	if pod.Spec.HostNetwork {
		pod.Spec.DNSPolicy = cmp.Or(pod.Spec.DNSPolicy, corev1.DNSClusterFirstWithHostNet)
	}
	if len(process.Ports) > 0 && main.ReadinessProbe == nil {
		// Quick to turn ready and slow to turn back: a head under load must stay in its Service.
		main.ReadinessProbe = &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt(process.Ports[0].Number)}},
			PeriodSeconds: 1, TimeoutSeconds: 5, FailureThreshold: 30,
		}
	}
	if len(process.BeforeStop) > 0 {
		main.Lifecycle = cmp.Or(main.Lifecycle, &corev1.Lifecycle{})
		main.Lifecycle.PreStop = cmp.Or(main.Lifecycle.PreStop, &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: slices.Clone(process.BeforeStop)}})
	}
	if process.SharedMemory {
		addSharedMemory(pod, main)
	}
	if process.ManagesNodes && pod.Spec.ServiceAccountName == "" {
		pod.Spec.ServiceAccountName = s.Cluster.Own(AutoscalerComponent)
		if s.Settings.ServiceAccount != nil {
			pod.Spec.ServiceAccountName = s.Settings.ServiceAccount.Name
		}
	}
}

func (s *Shaper) environment(template provider.Template) []corev1.EnvVar {
	field := func(name, path string) corev1.EnvVar {
		return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}
	}
	env := []corev1.EnvVar{field("PODSCALE_NODE_ID", "metadata.name"), field("PODSCALE_NODE_IP", "status.podIP")}
	if template.Hosts > 1 {
		env = append(env, field("PODSCALE_SLICE", "metadata.labels['"+provider.TagSlice+"']"), field("PODSCALE_HOST_INDEX", "metadata.labels['"+names.LabelHost+"']"))
	}
	values := map[string]string{"PODSCALE_CLUSTER": string(s.Cluster), "PODSCALE_NODE_TYPE": template.Type, "PODSCALE_HEAD_ADDRESS": s.Cluster.Head()}
	maps.Copy(values, template.Process.Env)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		env = append(env, corev1.EnvVar{Name: name, Value: Literal(values[name])[0]})
	}
	for _, name := range slices.Sorted(maps.Keys(template.Process.Aliases)) {
		env = append(env, corev1.EnvVar{Name: name, Value: reference.ReplaceAllString(Literal(template.Process.Aliases[name])[0], "$$($1)")})
	}
	if name := template.Process.TokenEnv; name != "" {
		env = append(env, corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: s.Cluster.Own(TokenComponent)}, Key: TokenKey,
		}}})
	}
	return env
}

func addSharedMemory(pod *corev1.Pod, main *corev1.Container) {
	const volume, mountPath = "podscale-shm", "/dev/shm"
	if slices.ContainsFunc(main.VolumeMounts, func(m corev1.VolumeMount) bool { return path.Clean(m.MountPath) == mountPath }) {
		return
	}
	// With no size of its own it is as large as the pod's memory limit.
	memory := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: volume, VolumeSource: memory})
	main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: mountPath})
}
