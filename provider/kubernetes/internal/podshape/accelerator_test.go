package podshape

import (
	"testing"

	"github.com/podscale/podscale/provider"
)

func TestTheAcceleratorComesFromGKEsLabels(t *testing.T) {
	gpu := func(name string) string { return "{image: x, gpu: 1, node_selector: {" + labelGPU + ": " + name + "}}" }
	tpu := func(name, topology string) string {
		return "{image: x, limits: {google.com/tpu: 4}, " +
			"node_selector: {" + labelTPU + ": " + name + ", " + labelTPUTopology + ": " + topology + "}}"
	}
	affinity := func(values string) string {
		return "spec: {containers: [{name: main, image: x, resources: {limits: {nvidia.com/gpu: 1}}}], " +
			"affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: " +
			"[{matchExpressions: [{key: " + labelGPU + ", operator: In, values: [" + values + "]}]}]}}}}"
	}
	for config, want := range map[string]string{
		gpu("nvidia-l4"):                       "L4/",
		gpu("nvidia-tesla-t4"):                 "T4/",
		gpu("nvidia-h100-mega-80gb"):           "H100/",
		gpu("unheard-of"):                      "/",
		affinity("nvidia-l4"):                  "L4/",
		affinity("nvidia-l4, nvidia-tesla-t4"): "/",
		tpu("tpu-v4-podslice", "2x2x2"):        "TPU-V4/v4-16",
		tpu("tpu-v5-lite-podslice", "2x4"):     "TPU-V5LITEPOD/v5litepod-8",
		tpu("tpu-v6e-slice", "4x4"):            "TPU-V6E/",
		tpu("tpu-v6e-slice", "wide"):           "TPU-V6E/",

		"{image: x, node_selector: {" + labelGPU + ": nvidia-l4}}": "/",
	} {
		shape := build(t, "", provider.Template{Config: []byte(config), Hosts: 2}).Shape
		if got := shape.Accelerator + "/" + shape.TPUSlice; got != want {
			t.Errorf("%s: got %s, want %s", config, got, want)
		}
	}
}
