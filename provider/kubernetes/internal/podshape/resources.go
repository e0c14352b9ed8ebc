package podshape

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// gpuShare matches the resources by which a device plugin divides a GPU's memory or cores. They count no GPUs.
var gpuShare = regexp.MustCompile(`gpu[-._]?(mem|core|percent)`)

// rayName is what Ray calls a Kubernetes resource, or "".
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

// Resources is what a container offers a framework, in Ray's names.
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

// accelerators lists the keys of the taints that keep other pods off the machines that a container needs.
func accelerators(container *corev1.Container) []string {
	var keys []string
	for resource, size := range limitsElseRequests(container) {
		switch name := rayName(resource); {
		case name == "" || name == "CPU" || name == "memory" || size.IsZero():
		case strings.HasPrefix(string(resource), "nvidia.com/"):
			keys = append(keys, nvidiaGPU)
		default:
			keys = append(keys, string(resource))
		}
	}
	slices.Sort(keys)
	return keys
}
