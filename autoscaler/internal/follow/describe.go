package follow

import (
	"fmt"

	"github.com/podscale/podscale/autoscaler/internal/report"
	"github.com/podscale/podscale/provider"
)

// obstacles says what is still missing in a status.
func obstacles(status report.Status) []string {
	var all []string
	if status.Cluster == "" {
		all = append(all, "no autoscaler has reported yet")
	} else if status.Head != nil && !status.Head.Ready {
		all = append(all, describeHead(*status.Head))
	}
	for _, t := range status.Types {
		if t.Running != t.Wanted || t.Draining > 0 {
			all = append(all, describeType(t))
		}
	}
	if status.Conditions != nil {
		all = append(all, status.Conditions.NotServing...)
	}
	for _, reason := range status.Reasons {
		all = append(all, reason.String())
	}
	return all
}

func describeHead(head report.Head) string {
	switch {
	case head.Ready:
		return "head " + head.ID + " is ready"
	case head.State == provider.Running:
		return "head " + head.ID + " is starting"
	case head.ID != "":
		return "head " + head.ID + " is " + string(head.State)
	}
	return "there is no head yet"
}

func describeType(t report.Type) string {
	text := fmt.Sprintf("%s: %d running of %d wanted", t.Name, t.Running, t.Wanted)
	if t.Pending > 0 {
		text += fmt.Sprintf(", %d pending", t.Pending)
	}
	if t.Draining > 0 {
		text += fmt.Sprintf(", %d draining", t.Draining)
	}
	return text
}
