package evidence

import (
	"cmp"

	"github.com/podscale/podscale/provider"
)

// Unquote takes the node's own output out of its fault's message, which goes into the status, events and logs.
// The output stays in the fault, for the [Collector].
func Unquote(node *provider.Node) {
	if node.Fault != nil {
		fault := *node.Fault
		fault.Message = cmp.Or(fault.Summary, fault.Message)
		node.Fault = &fault
	}
}
