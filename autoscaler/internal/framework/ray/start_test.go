package ray

import (
	"fmt"
	"strings"
	"testing"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/provider"
)

func startOf(t *testing.T, topLevel, headKeys string, shape provider.Shape) framework.Start {
	t.Helper()
	cluster := parse(t, topLevel, headKeys)
	return Framework{}.Start(cluster, cluster.NodeTypes[0], shape)
}

func TestTheClustersTokenNeverReplacesTheUsers(t *testing.T) {
	for variables, want := range map[string]string{
		"":                                  "/PODSCALE_TOKEN",
		"*":                                 "/PODSCALE_TOKEN",
		"RAY_AUTH_MODE *":                   "/PODSCALE_TOKEN",
		"RAY_AUTH_MODE":                     "RAY_AUTH_TOKEN/",
		"RAY_AUTH_TOKEN":                    "/",
		"RAY_AUTH_MODE RAY_AUTH_TOKEN_PATH": "/",
	} {
		process := startOf(t, "", "", provider.Shape{Env: strings.Fields(variables)}).Process
		if got := process.TokenEnv + "/" + process.OptionalTokenEnv; got != want {
			t.Errorf("with %q: got %s, want %s", variables, got, want)
		}
	}
}

func TestAHeadWaitsForItsDashboardUnlessThatIsOff(t *testing.T) {
	for _, test := range []struct {
		topLevel, headKeys string
		want               bool
	}{
		{"", "", true},
		{"", "start_flags: [--include-dashboard=true]", true},
		{"", "start_flags: [--include-dashboard, 'False']", false},
		{"head_start_ray_commands: [ray start --head --include-dashboard=0]", "", false},
	} {
		if got := startOf(t, test.topLevel, test.headKeys, provider.Shape{}).TakesJobs; got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}

func TestTheFilesAcceleratorTypeWinsOverTheMachines(t *testing.T) {
	shape := provider.Shape{Resources: map[string]float64{"GPU": 1}, Accelerator: "L4"}
	for headKeys, want := range map[string]string{
		"":                                     "map[CPU:1 GPU:1 accelerator_type:L4:1]",
		"resources: {GPU: 0}":                  "map[CPU:1 GPU:0]",
		"resources: {'accelerator_type:X': 1}": "map[CPU:1 GPU:1 accelerator_type:X:1]",
	} {
		if got := fmt.Sprint(startOf(t, "", headKeys, shape).Resources); got != want {
			t.Errorf("with %q: got %s, want %s", headKeys, got, want)
		}
	}
}

func TestATPUSliceOffersWhatReservesItButOnlyRayGivesThatToAHost(t *testing.T) {
	shape := provider.Shape{Resources: map[string]float64{"TPU": 4}, Accelerator: "TPU-V4", TPUSlice: "v4-8"}
	start := startOf(t, "", "", shape)
	const head = "TPU-v4-8-head"
	if start.SliceResource != head || start.Resources[head] != 1 || start.Labels["ray.io/tpu-pod-type"] != "v4-8" {
		t.Errorf("the planner expects %v and %v", start.Resources, start.Labels)
	}
	if given := start.Process.Env["RAY_OVERRIDE_RESOURCES"]; strings.Contains(given, head) {
		t.Errorf("every host gets %s", given)
	}
}
