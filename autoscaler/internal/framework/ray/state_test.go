package ray

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"

	"github.com/podscale/podscale/autoscaler/internal/framework/ray/gcs"
	"github.com/podscale/podscale/autoscaler/internal/plan"
)

func TestRaysDemandIsReadWhole(t *testing.T) {
	const cpu = `resources {key: "CPU" value: 1}`
	group := func(placement string) string {
		return "groups {" + strings.Repeat("bundles {"+cpu+placement+"}", 2) + "}"
	}
	const notInZone = ` selectors {terms {key: "zone" operator: NOT_IN values: "a"}}`
	reserved := `resources {key: "CPU_group_0_` + strings.Repeat("a", 36) + `" value: 1}`
	waiting := func(bundle string) string { return "waiting {count: 3 bundle {" + bundle + "}}" }
	for state, want := range map[string]string{
		group(""):             "2 × {CPU: 1}",
		group("") + group(""): "2 × {CPU: 1}; 2 × {CPU: 1}",
		group(`placement {together {name: "g"}}`): "1 × {CPU: 2}",
		group(`placement {apart {name: "g"}}`):    "2 × {CPU: 1}, each on its own node",
		waiting(cpu + notInZone):                  "{CPU: 1} on zone!=a",
		waiting(reserved):                         "",
	} {
		var message gcs.State
		if err := prototext.Unmarshal([]byte(state), &message); err != nil {
			t.Fatal(err)
		}
		var got []string
		demand := snapshotOf(&message).Demand
		for _, gang := range demand.Gangs {
			for range gang.Count {
				got = append(got, plan.DescribeGroup(gang))
			}
		}
		for _, request := range demand.Waiting {
			got = append(got, plan.Describe(request))
		}
		if text := strings.Join(got, "; "); text != want {
			t.Errorf("%s:\ngot  %s\nwant %s", state, text, want)
		}
	}
}
