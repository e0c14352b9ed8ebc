package ray

import (
	"maps"
	"slices"
	"strings"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/provider"
)

// addAcceleratorType adds the resource that a task's accelerator_type asks for, unless the file has one. Ray adds it
// only to a node that runs, which is too late for the choice of a type to launch.
func addAcceleratorType(resources plan.Resources, shape provider.Shape) {
	isType := func(name string) bool { return strings.HasPrefix(name, plan.AcceleratorTypePrefix) }
	if hasKnownAccelerator(resources, shape) && !slices.ContainsFunc(slices.Collect(maps.Keys(resources)), isType) {
		resources[plan.AcceleratorTypePrefix+shape.Accelerator] = 1
	}
}

func hasKnownAccelerator(resources plan.Resources, shape provider.Shape) bool {
	return shape.Accelerator != "" && resources["GPU"]+resources["TPU"] > 0
}

// expectAccelerator tells the planner what else Ray gives a node for its accelerator. The first host of a TPU slice
// gets the resource and the label by which a program reserves the whole slice.
func expectAccelerator(start *framework.Start, shape provider.Shape) {
	if !hasKnownAccelerator(start.Resources, shape) {
		return
	}
	start.Labels["ray.io/accelerator-type"] = shape.Accelerator
	if shape.TPUSlice == "" {
		return
	}
	start.Labels["ray.io/tpu-pod-type"] = shape.TPUSlice
	start.Labels["ray.io/tpu-worker-id"] = "0"
	if name := "TPU-" + shape.TPUSlice + "-head"; start.Resources[name] == 0 {
		start.Resources[name] = 1
		start.SliceResource = name
	}
}

// tpuIdentity returns the variables from which Ray learns which TPU slice a node is in, and which of its hosts.
func tpuIdentity(hosts int, resources plan.Resources, shape provider.Shape) map[string]string {
	switch {
	case resources["TPU"] > 0 && hosts > 1:
		return map[string]string{"TPU_NAME": "${PODSCALE_SLICE}", "TPU_WORKER_ID": "${PODSCALE_HOST_INDEX}"}
	case resources["TPU"] > 0 && shape.TPUSlice != "":
		return map[string]string{"TPU_NAME": "${PODSCALE_NODE_ID}", "TPU_WORKER_ID": "0"}
	}
	return nil
}
