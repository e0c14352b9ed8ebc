package podshape

import (
	"cmp"
	"maps"
	"math"
	"path"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/kueue"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

const (
	// TokenComponent names the Secret that holds the cluster's token.
	TokenComponent = "token"
	// TokenKey is the token's key in that Secret.
	TokenKey = "token"
	// AutoscalerComponent names the ServiceAccount and the other objects of an autoscaler that runs in Kubernetes.
	AutoscalerComponent = "autoscaler"
)

// addUnhashed is the second phase of [Shaper.Blueprint]. It adds what podscale needs to run the node's process.
// The revision has been computed by now, so a release can change these additions without replacing running nodes.
func (s *Shaper) addUnhashed(pod *corev1.Pod, template provider.Template) {
	main := podnode.Main(pod)
	process := template.Process
	setCommand(main, process)
	if process.Files.Size > 0 {
		s.mountFiles(pod, main, process.Files)
	}
	if process.JobInputs.Size > 0 {
		mountInputs(pod, main, process.JobInputs)
	}
	s.mountCertificate(pod, process.Certificate)
	addEnv(main, s.nodeEnv(template))
	addMetricsPort(pod, main, process.MetricsPort)
	reportLogsOnError(main)
	if process.RunOnce || pod.Spec.RestartPolicy == "" {
		pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	}
	if pod.Spec.HostNetwork {
		pod.Spec.DNSPolicy = cmp.Or(pod.Spec.DNSPolicy, corev1.DNSClusterFirstWithHostNet)
	}
	// Kueue can be set to evict a pod that is not ready, as a healthy worker is while it has nothing to serve.
	mayStayUnready := process.HealthPath != "" && template.Role != provider.Head
	if len(process.Ports) > 0 && main.ReadinessProbe == nil && (!mayStayUnready || !kueue.IsQueued(pod)) {
		main.ReadinessProbe = tcpReadinessProbe(intstr.FromInt(process.Ports[0].Number))
		if process.HealthPath != "" {
			main.ReadinessProbe = httpReadinessProbe(process.Ports[0].Number, process.HealthPath)
		}
	}
	if len(process.StartCheck) > 0 && main.StartupProbe == nil {
		main.StartupProbe = patientStartupProbe(process.StartCheck)
	}
	if len(process.BeforeStop) > 0 {
		hook := &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: slices.Clone(process.BeforeStop)}}
		main.Lifecycle = cmp.Or(main.Lifecycle, &corev1.Lifecycle{})
		main.Lifecycle.PreStop = cmp.Or(main.Lifecycle.PreStop, hook)
	}
	if process.SharedMemory {
		addSharedMemory(pod, main)
	}
	if process.ManagesNodes && pod.Spec.ServiceAccountName == "" {
		pod.Spec.ServiceAccountName = s.autoscalerAccount()
	}
}

// setCommand makes a container run the process's command, if it has one, under the process's wrapper.
func setCommand(main *corev1.Container, process provider.Process) {
	if len(process.Command)+len(process.Args) > 0 {
		main.Command = Literal(process.Command...)
		main.Args = Literal(process.Args...)
	}
	if len(main.Command) > 0 {
		main.Command = append(Literal(process.Wrapper...), main.Command...)
	} else {
		main.Args = append(Literal(process.Wrapper...), main.Args...)
	}
}

// reportLogsOnError makes the kubelet put the end of a failed container's log in its status, unless the user
// chose another policy.
func reportLogsOnError(container *corev1.Container) {
	if container.TerminationMessagePolicy == "" {
		container.TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	}
}

// tcpReadinessProbe returns a probe that passes quickly and fails slowly, so that a busy pod stays in its Service.
func tcpReadinessProbe(port intstr.IntOrString) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:     corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: port}},
		PeriodSeconds:    1,
		TimeoutSeconds:   5,
		FailureThreshold: 30,
	}
}

// httpReadinessProbe returns a probe that fails quickly, so that a Service soon stops sending requests to the pod.
func httpReadinessProbe(port int, path string) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:     corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt(port)}},
		PeriodSeconds:    2,
		TimeoutSeconds:   5,
		FailureThreshold: 1,
	}
}

// patientStartupProbe returns a probe that never gives up, since the autoscaler has its own limit on a node's start.
func patientStartupProbe(command []string) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:     corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: slices.Clone(command)}},
		PeriodSeconds:    1,
		TimeoutSeconds:   5,
		FailureThreshold: math.MaxInt32,
	}
}

func (s *Shaper) autoscalerAccount() string {
	if account := s.Settings.ServiceAccount; account != nil {
		return account.Name
	}
	return s.Cluster.Own(AutoscalerComponent)
}

// escapedReference matches a ${PODSCALE_…} in the value of an alias, after [Literal] has doubled its dollar sign.
var escapedReference = regexp.MustCompile(`\$\$\{(PODSCALE_\w+)\}`)

// nodeEnv returns the variables that tell a node about itself and its cluster, along with those of its process.
func (s *Shaper) nodeEnv(template provider.Template) []corev1.EnvVar {
	process := template.Process
	env := []corev1.EnvVar{
		envFromField("PODSCALE_NODE_ID", "metadata.name"),
		envFromField("PODSCALE_NODE_IP", "status.podIP"),
	}
	if template.Hosts > 1 {
		env = append(env,
			envFromField("PODSCALE_SLICE", "metadata.labels['"+provider.TagSlice+"']"),
			envFromField("PODSCALE_HOST_INDEX", "metadata.labels['"+names.LabelHost+"']"),
		)
	}
	values := map[string]string{
		"PODSCALE_CLUSTER":      string(s.Cluster),
		"PODSCALE_NODE_TYPE":    template.Type,
		"PODSCALE_HEAD_ADDRESS": s.Cluster.Head(),
	}
	maps.Copy(values, process.Env)
	env = slices.Concat(env, literalEnv(values), s.redisEnv(process.Redis))
	// Aliases come after the variables that they refer to. The kubelet expands $(NAME), but not ${NAME}.
	for _, name := range slices.Sorted(maps.Keys(process.Aliases)) {
		value := escapedReference.ReplaceAllString(escape(process.Aliases[name]), "$$($1)")
		env = append(env, corev1.EnvVar{Name: name, Value: value})
	}
	if process.TokenEnv != "" {
		env = append(env, s.envFromToken(process.TokenEnv, nil))
	}
	if process.OptionalTokenEnv != "" {
		env = append(env, s.envFromToken(process.OptionalTokenEnv, new(true)))
	}
	return env
}

func (s *Shaper) envFromToken(name string, optional *bool) corev1.EnvVar {
	return envFromSecret(name, s.Cluster.Own(TokenComponent), TokenKey, optional)
}

func envFromField(name, fieldPath string) corev1.EnvVar {
	field := &corev1.ObjectFieldSelector{FieldPath: fieldPath}
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: field}}
}

func addSharedMemory(pod *corev1.Pod, main *corev1.Container) {
	const volume, mountPath = "podscale-shm", "/dev/shm"
	for _, mount := range main.VolumeMounts {
		if path.Clean(mount.MountPath) == mountPath {
			return
		}
	}
	// Without a sizeLimit, the volume can grow to the pod's memory limit.
	memory := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: volume, VolumeSource: memory})
	main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: mountPath})
}
