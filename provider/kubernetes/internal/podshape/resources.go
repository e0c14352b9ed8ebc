package podshape

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

// gpuShare matches the resources with which a device plugin divides up a GPU's memory or cores.
// Their quantities are not numbers of GPUs.
var gpuShare = regexp.MustCompile(`gpu[-._]?(mem|core|percent)`)

// rayName returns Ray's name for a Kubernetes resource, or "" if Ray has none.
func rayName(resource corev1.ResourceName) string {
	switch name := strings.ToLower(string(resource)); {
	case name == "cpu":
		return "CPU"
	case name == "memory":
		return name
	case name == "google.com/tpu":
		return "TPU"
	case name == "aws.amazon.com/neuroncore":
		return "neuron_cores"
	case name == "habana.ai/gaudi":
		return "HPU"
	case strings.HasPrefix(name, "nvidia.com/mig-"), strings.Contains(name, "gpu") && !gpuShare.MatchString(name):
		return "GPU"
	}
	return ""
}

func limitsElseRequests(container *corev1.Container) corev1.ResourceList {
	sizes := corev1.ResourceList{}
	maps.Copy(sizes, container.Resources.Requests)
	maps.Copy(sizes, container.Resources.Limits)
	return sizes
}

// Resources returns the resources that a container offers to a framework, under Ray's names for them.
func Resources(container *corev1.Container) map[string]float64 {
	resources := map[string]float64{}
	for resource, size := range limitsElseRequests(container) {
		switch name := rayName(resource); {
		case name == "" || size.IsZero():
		case name == "CPU":
			resources[name] = float64(size.MilliValue()) / 1000
		default:
			resources[name] += float64(size.Value())
		}
	}
	return resources
}

// acceleratorTaints returns the keys of the taints that reserve the machines with a container's accelerators.
// The tolerations for them are hashed, so a new name in rayName changes the revision of nodes that use that resource.
func acceleratorTaints(container *corev1.Container) []string {
	var keys []string
	for resource, size := range limitsElseRequests(container) {
		switch name := rayName(resource); {
		case name == "" || name == "CPU" || name == "memory" || size.IsZero():
		case strings.HasPrefix(string(resource), "nvidia.com/"):
			keys = append(keys, settings.NvidiaGPU)
		default:
			keys = append(keys, string(resource))
		}
	}
	slices.Sort(keys)
	return keys
}
