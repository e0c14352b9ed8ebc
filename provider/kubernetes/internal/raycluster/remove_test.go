package raycluster

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/podscale/podscale/provider"
)

// pod makes a node from "ID STATE SLICE".
func pod(text string) provider.Node {
	words := append(strings.Fields(text), "")
	node := provider.Node{ID: words[0], State: provider.State(words[1]), Tags: map[string]string{LabelGroup: "g", provider.TagSlice: words[2]}}
	if node.State == "unmade" {
		node.State, node.Tags[provider.TagUnmade] = provider.Pending, "true"
	}
	return node
}

func TestTheOperatorIsNeverLeftToChoose(t *testing.T) {
	for name, c := range map[string]struct {
		replicas, hosts int
		pods            []string
		remove, want    string
	}{
		"a terminating pod is named too":            {2, 1, []string{"a running", "b running", "c terminating"}, "a", "1 [a c]"},
		"a pod that has exited is left to it":       {2, 1, []string{"a exited", "b running"}, "a", ""},
		"replicas never fall below what stays":      {2, 1, []string{"a running", "b running", "c running"}, "a", "2 [a]"},
		"a pod that it is making cannot be removed": {2, 1, []string{"a running", "b unmade"}, "b", "cannot be named until"},
		"a slice goes whole":                        {2, 2, []string{"a running s", "b running s", "c running t", "d running t"}, "a", "1 [a b]"},
		"but not while it replaces a host":          {2, 2, []string{"a exited s", "b running s", "c running t", "d running t"}, "a b", "cannot be named until"},
		"a guess takes no host that was not named":  {2, 2, []string{"a terminating", "b running", "c running", "d running"}, "a b", "node c seems to be one"},
	} {
		edit := &Edit{Cluster: &Cluster{}}
		edit.Spec.Groups = []Group{{Name: "g", Replicas: c.replicas, NumOfHosts: c.hosts}}
		var nodes []provider.Node
		for _, text := range c.pods {
			nodes = append(nodes, pod(text))
		}
		edit.FillSlices(nodes)
		var got string
		if err := edit.Remove(nodes, strings.Fields(c.remove)); err != nil {
			got = err.Error()
		} else if len(edit.operations) > 0 {
			got = fmt.Sprint(edit.operations[0]["value"], " ", edit.operations[1]["value"].(map[string]any)["workersToDelete"])
		}
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAWorkerThatExitedHasAStandInThatIsNotYetAFault(t *testing.T) {
	now, c := time.Now(), &Cluster{}
	c.Spec.Groups, c.Spec.Suspend = []Group{{Name: "g", Replicas: 1}}, true
	nodes := []provider.Node{pod("a exited"), {ID: "h", State: provider.Running, Tags: map[string]string{LabelGroup: HeadGroup}}}
	for since, faults := range map[time.Duration]int{time.Second: 0, Patience + time.Second: 1} {
		if unmade := c.Unmade(nodes, "train", now.Add(-since), now); len(unmade) != 1 || len(unmade[0].Status.Conditions) != faults {
			t.Errorf("after %s: got %v", since, unmade)
		}
	}
}
