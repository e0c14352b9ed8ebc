package kuberay

import (
	"fmt"
	"slices"
	"testing"

	"github.com/podscale/podscale/provider"
)

func TestTheDifferReportsChangesAndTheFinalStateOfDeletedPods(t *testing.T) {
	var events []string
	differ := &nodeDiffer{notify: func(event provider.Event) {
		switch {
		case event.Synced:
			events = append(events, "synced")
		case event.Deleted:
			events = append(events, fmt.Sprintf("%s deleted as %s", event.Node.ID, event.Node.State))
		default:
			events = append(events, fmt.Sprintf("%s %s", event.Node.ID, event.Node.State))
		}
	}}
	pod := provider.Node{ID: "pod", State: provider.Running}
	placeholder := provider.Node{ID: "placeholder", State: provider.Pending}

	differ.report([]provider.Node{pod, placeholder})
	differ.report([]provider.Node{pod})
	differ.deletedNodes.Store(pod.ID, provider.Node{ID: pod.ID, State: provider.Exited})
	differ.report(nil)
	differ.report(nil)

	want := []string{
		"pod running", "placeholder pending", "synced", "placeholder deleted as pending", "pod deleted as exited",
	}
	if !slices.Equal(events, want) {
		t.Errorf("got %q, want %q", events, want)
	}
}
