package podshape

import (
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/provider"
)

// GKE labels each machine with its accelerator.
const (
	labelGPU         = "cloud.google.com/gke-accelerator"
	labelTPU         = "cloud.google.com/gke-tpu-accelerator"
	labelTPUTopology = "cloud.google.com/gke-tpu-topology"
)

// gpuModel finds the model in GKE's name of a GPU, such as nvidia-tesla-t4 or nvidia-h100-80gb.
var gpuModel = regexp.MustCompile(`^nvidia-(?:tesla-)?([a-z]+\d+)(?:-|$)`)

// tpuGenerations has, for GKE's name of a TPU, the name that its machines report to Ray.
var tpuGenerations = map[string]struct {
	name         string
	coresPerChip int
}{
	"tpu-v4-podslice":      {"v4", 2},
	"tpu-v5-lite-device":   {"v5litepod", 1},
	"tpu-v5-lite-podslice": {"v5litepod", 1},
	"tpu-v5p-slice":        {"v5p", 2},
	"tpu-v6e-slice":        {"v6e", 1},
	"tpu7x":                {"v7x", 2},
}

// describeAccelerator adds to a shape what the pod's choice of machines says about its accelerator.
func describeAccelerator(shape *provider.Shape, pod *corev1.Pod, hosts int) {
	if match := gpuModel.FindStringSubmatch(requiredLabel(pod, labelGPU)); match != nil && shape.Resources["GPU"] > 0 {
		shape.Accelerator = strings.ToUpper(match[1])
	}
	generation, known := tpuGenerations[requiredLabel(pod, labelTPU)]
	if !known || shape.Resources["TPU"] == 0 {
		return
	}
	shape.Accelerator = "TPU-" + strings.ToUpper(generation.name)
	chips := 1
	for side := range strings.SplitSeq(requiredLabel(pod, labelTPUTopology), "x") {
		length, _ := strconv.Atoi(side)
		chips *= length
	}
	// A worker that is only a part of a slice cannot stand for it.
	if chips == int(shape.Resources["TPU"])*hosts {
		shape.TPUSlice = generation.name + "-" + strconv.Itoa(chips*generation.coresPerChip)
	}
}

// requiredLabel returns the value that a label has on every machine that a pod accepts, or "" if it may vary.
func requiredLabel(pod *corev1.Pod, key string) string {
	if value := pod.Spec.NodeSelector[key]; value != "" {
		return value
	}
	affinity := pod.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil {
		return ""
	}
	required := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		return ""
	}
	var common string
	for _, term := range required.NodeSelectorTerms {
		var value string
		for _, rule := range term.MatchExpressions {
			if rule.Key == key && rule.Operator == corev1.NodeSelectorOpIn && len(rule.Values) == 1 {
				value = rule.Values[0]
			}
		}
		if value == "" || common != "" && value != common {
			return ""
		}
		common = value
	}
	return common
}
