package podshape

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

const (
	metricsPortName     = "metrics"
	metricsPortVariable = "PODSCALE_METRICS_PORT"
)

// addMetricsPort gives a process the port that it asks for its metrics, and names it for monitors to find. The
// container's own variable wins.
func addMetricsPort(pod *corev1.Pod, main *corev1.Container, wanted int) {
	// On the host's network, the pods of one machine would compete for a fixed port.
	if wanted == 0 || pod.Spec.HostNetwork {
		return
	}
	number := int64(wanted)
	if i := slices.IndexFunc(main.Env, func(v corev1.EnvVar) bool { return v.Name == metricsPortVariable }); i >= 0 {
		number, _ = strconv.ParseInt(main.Env[i].Value, 10, 32)
	}
	if number < 1 || number > 65535 {
		return
	}
	port := corev1.ContainerPort{Name: metricsPortName, ContainerPort: int32(number), Protocol: corev1.ProtocolTCP}
	alreadyNamed := false
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, declared := range container.Ports {
			isMetrics := declared.Name == port.Name
			if declared.ContainerPort == port.ContainerPort && (container.Name != main.Name || !isMetrics) {
				return // The port belongs to a program of the user's.
			}
			alreadyNamed = alreadyNamed || isMetrics
		}
	}
	addEnv(main, []corev1.EnvVar{{Name: metricsPortVariable, Value: strconv.Itoa(wanted)}})
	if !alreadyNamed {
		main.Ports = append(main.Ports, port)
	}
}
