package ray

import (
	"fmt"
	"strings"
	"testing"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/framework/ray/gcs"
	"github.com/podscale/podscale/autoscaler/internal/plan"
)

func TestTheConfigCountsHostsWithinTheClustersMaximum(t *testing.T) {
	capacity := framework.Capacity{MaxWorkers: 4, Types: []plan.Type{
		{Name: "head", Head: true, Hosts: 1, Resources: plan.Resources{"CPU": 1, "GPU": 0}},
		{Name: "small", Min: 1, Max: 9, Hosts: 1, Resources: plan.Resources{"CPU": 2, "GPU": 1}},
		{Name: "slice", Max: 2, Hosts: 4, Resources: plan.Resources{"CPU": 1, "lead": 1}, SliceResource: "lead"},
	}}
	reserved := "CPU_group_" + strings.Repeat("a", 36)
	config := configOf(capacity, []*gcs.Raylet{
		{NodeType: "small", Total: plan.Resources{"CPU": 64, "accelerator_type:T4": 1, "node:a": 1, reserved: 1}},
		{NodeType: "small", Total: plan.Resources{"gone": 1}, Status: gcs.Raylet_DEAD},
		{NodeType: "removed", Total: plan.Resources{"other": 1}},
	})
	var got string
	for _, group := range config.Groups {
		got += fmt.Sprintln(group.Name, group.MinCount, group.MaxCount, group.Resources)
	}
	got += fmt.Sprint(config.MaxResources)
	const want = `head 1 1 map[CPU:1]
small 1 4 map[CPU:2 GPU:1 accelerator_type:T4:1]
slice 0 8 map[CPU:1 lead:1]
map[CPU:13 GPU:4 accelerator_type:T4:4 lead:2]`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
