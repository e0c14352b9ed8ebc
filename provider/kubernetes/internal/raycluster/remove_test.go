package raycluster

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/podscale/podscale/provider"
)

// parseNode makes a node of group g from "ID STATE [SLICE]". The state "unmade" makes a placeholder.
func parseNode(text string) provider.Node {
	words := append(strings.Fields(text), "")
	node := provider.Node{
		ID:    words[0],
		State: provider.State(words[1]),
		Tags:  map[string]string{LabelGroup: "g", provider.TagSlice: words[2]},
	}
	if node.State == "unmade" {
		node.State = provider.Pending
		node.Tags[provider.TagUnmade] = "true"
	}
	return node
}

func TestRemoveNeverLetsTheOperatorChooseWhichPodToDelete(t *testing.T) {
	for name, c := range map[string]struct {
		replicas, hosts int
		pods            []string
		remove          string
		// want is a part of the error, or the new replicas and workersToDelete, or empty for no change.
		want string
	}{
		"a terminating pod is listed too": {
			2, 1, []string{"a running", "b running", "c terminating"}, "a", "1 [a c]",
		},
		"a pod that has exited is left to the operator": {
			2, 1, []string{"a exited", "b running"}, "a", "",
		},
		"replicas never fall below the pods that stay": {
			2, 1, []string{"a running", "b running", "c running"}, "a", "2 [a]",
		},
		"a pod that the operator is creating cannot be removed": {
			2, 1, []string{"a running", "b unmade"}, "b", "cannot be named until",
		},
		"a slice is removed as a whole": {
			2, 2, []string{"a running s", "b running s", "c running t", "d running t"}, "a", "1 [a b]",
		},
		"a slice is not removed while the operator replaces one of its hosts": {
			2, 2, []string{"a exited s", "b running s", "c running t", "d running t"}, "a b", "cannot be named until",
		},
		"a guessed slice takes no host that was not requested": {
			2, 2, []string{"a terminating", "b running", "c running", "d running"}, "a b", "node c seems to be one",
		},
	} {
		edit := &Edit{Cluster: &Cluster{}}
		edit.Spec.Groups = []Group{{Name: "g", Replicas: c.replicas, NumOfHosts: c.hosts}}
		var nodes []provider.Node
		for _, text := range c.pods {
			nodes = append(nodes, parseNode(text))
		}
		edit.FillSlices(nodes)
		var got string
		if err := edit.Remove(nodes, strings.Fields(c.remove)); err != nil {
			got = err.Error()
		} else if len(edit.operations) > 0 {
			strategy := edit.operations[1]["value"].(map[string]any)
			got = fmt.Sprint(edit.operations[0]["value"], " ", strategy["workersToDelete"])
		}
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestThePlaceholderForAnExitedWorkerGetsAFaultOnlyAfterTheTimeout(t *testing.T) {
	now := time.Now()
	c := &Cluster{}
	c.Spec.Groups = []Group{{Name: "g", Replicas: 1}}
	c.Spec.Suspend = true
	nodes := []provider.Node{
		parseNode("a exited"),
		{ID: "h", State: provider.Running, Tags: map[string]string{LabelGroup: HeadGroup}},
	}
	for sinceIdle, faults := range map[time.Duration]int{time.Second: 0, OperatorTimeout + time.Second: 1} {
		placeholders := c.Placeholders(nodes, "train", now.Add(-sinceIdle), now)
		if len(placeholders) != 1 || len(placeholders[0].Status.Conditions) != faults {
			t.Errorf("after %s: got %v", sinceIdle, placeholders)
		}
	}
}
