package podnode

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// describeOOMKill says which limit a container had when it was killed for lack of memory.
func describeOOMKill(pod *corev1.Pod, status corev1.ContainerStatus) string {
	killed := fmt.Sprintf("container %s: OOMKilled", status.Name)
	// The status comes first, since it has the limit in force while a resize is under way.
	limit := memoryLimit(status.Resources)
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if limit == "" && container.Name == status.Name {
			limit = memoryLimit(&container.Resources)
		}
	}
	if limit != "" {
		return killed + ", with a memory limit of " + limit
	}
	if shared := memoryLimit(pod.Spec.Resources); shared != "" {
		return killed + ", with a memory limit of " + shared + " for the whole pod"
	}
	return killed + ", with no memory limit, so its machine ran out"
}

func memoryLimit(resources *corev1.ResourceRequirements) string {
	if resources == nil || resources.Limits.Memory().IsZero() {
		return ""
	}
	return resources.Limits.Memory().String()
}

// fullDisk matches the kubelet's words for an eviction over a container's, a pod's or a machine's disk space.
var fullDisk = regexp.MustCompile(`ephemeral[ -](local )?storage|DiskPressure`)

// withDiskAdvice adds the setting to change to the message of an eviction for disk space. The kubelet does not spell
// it as a file does, and the limit may be a default that the user has never seen, as on GKE Autopilot.
func withDiskAdvice(message string) string {
	switch {
	case fullDisk.MatchString(message):
		return strings.TrimSpace(message) + " (give it more ephemeral-storage in its requests and limits)"
	case strings.Contains(message, "Usage of EmptyDir volume"):
		return strings.TrimSpace(message) + " (raise the volume's sizeLimit; on disk it counts as ephemeral-storage)"
	}
	return message
}
