package lifecycle

import (
	"context"

	"github.com/podscale/podscale/provider/kubernetes/internal/desired"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
)

// ungrantable returns the resources of those optional rights of the autoscaler that the user lacks. Kubernetes would
// refuse the whole Role if it had one of them.
func ungrantable(ctx context.Context, client *kube.Client, state *desired.State) []string {
	if state.Spec.Autoscaler == nil {
		return nil
	}
	var resources []string
	for _, rule := range state.OptionalAutoscalerRules() {
		// If the question fails, the attempt to write the Role gives the answer.
		if missing, _ := missingVerbs(ctx, client, client.Namespace, rule); len(missing) > 0 {
			resources = append(resources, rule.Resources...)
		}
	}
	return resources
}
