package podshape

import (
	"maps"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podscale/podscale/internal/document"
)

const (
	mainContainer = "main"
	nvidiaGPU     = "nvidia.com/gpu"
)

// Shorthand is the short form of a node_config: one container.
type Shorthand struct {
	Image        string              `json:"image" doc:"The container image."`
	CPU          *resource.Quantity  `json:"cpu" doc:"The CPU request and limit."`
	Memory       *resource.Quantity  `json:"memory" doc:"The memory request and limit."`
	GPU          int                 `json:"gpu" doc:"The number of NVIDIA GPUs."`
	Requests     corev1.ResourceList `json:"requests" doc:"Requests that differ from the limits."`
	Limits       corev1.ResourceList `json:"limits" doc:"Further limits, such as another accelerator."`
	Env          *yaml.Node          `json:"env" doc:"A map of variables, or Kubernetes' list."`
	Command      []string            `json:"command" doc:"The container's command."`
	Args         []string            `json:"args" doc:"The container's arguments."`
	NodeSelector map[string]string   `json:"node_selector" doc:"Labels that the machine must have."`
	Tolerations  []corev1.Toleration `json:"tolerations" doc:"Taints that the pod accepts."`
	PullSecrets  []string            `json:"pull_secrets" doc:"Names of image pull secrets."`
}

func readShorthand(r *report, root *yaml.Node) *corev1.Pod {
	var short Shorthand
	r.take(document.Decode(root, &short))
	return short.pod(r, nil)
}

func (short Shorthand) pod(r *report, path []string) *corev1.Pod {
	if short.GPU < 0 {
		r.fail(at(path, "gpu"), "must not be negative")
	}
	checkLabels(r, at(path, "node_selector"), short.NodeSelector)
	requests, limits := corev1.ResourceList{}, corev1.ResourceList{}
	for name, size := range map[corev1.ResourceName]*resource.Quantity{corev1.ResourceCPU: short.CPU, corev1.ResourceMemory: short.Memory} {
		if size == nil {
			continue
		}
		if requests[name], limits[name] = *size, *size; size.Sign() < 0 {
			r.fail(at(path, string(name)), "must not be negative")
		}
	}
	if short.GPU > 0 {
		limits[nvidiaGPU] = *resource.NewQuantity(int64(short.GPU), resource.DecimalSI)
	}
	maps.Copy(requests, short.Requests)
	maps.Copy(limits, short.Limits)
	main := corev1.Container{
		Name: mainContainer, Image: short.Image, Command: short.Command, Args: short.Args, Env: readEnv(r, at(path, "env"), short.Env),
		Resources: corev1.ResourceRequirements{Requests: requests, Limits: limits},
	}
	checkResources(r, path, main.Resources)
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{main}, NodeSelector: short.NodeSelector, Tolerations: short.Tolerations}}
	for _, name := range short.PullSecrets {
		pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	return pod
}

// readEnv keeps a map's order, since a value may refer to the variables before it.
func readEnv(r *report, path []string, node *yaml.Node) []corev1.EnvVar {
	var env []corev1.EnvVar
	if node == nil || node.Kind != yaml.MappingNode {
		r.take(document.Decode(node, &env, path...))
		return env
	}
	for key, value := range document.Entries(node) {
		variable := corev1.EnvVar{Name: key.Value}
		r.take(document.Decode(value, &variable.Value, at(path, key.Value)...))
		env = append(env, variable)
	}
	return env
}
