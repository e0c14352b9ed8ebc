package desired

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/podscale/podscale/provider/kubernetes/internal/kueue"
)

// Queues names the LocalQueues of the pods that podscale makes for the nodes and the driver.
func (s *State) Queues() []string {
	if s.Mode.Object().Name != "" {
		return nil
	}
	var queues []string
	for _, blueprint := range s.Blueprints {
		queues = append(queues, blueprint.Shape.Queue)
	}
	if s.driverPod != nil {
		queues = append(queues, s.driverPod.Labels[kueue.LabelQueue])
	}
	slices.Sort(queues)
	return slices.DeleteFunc(slices.Compact(queues), func(queue string) bool { return queue == "" })
}

// workloadRules allows reading why Kueue holds a pod. Without them, its Events tell most of that.
func (s *State) workloadRules() []rbacv1.PolicyRule {
	if len(s.Queues()) == 0 {
		return nil
	}
	return []rbacv1.PolicyRule{rule(kueue.Group, "workloads", "list", "watch")}
}

// userQueueRules adds the right with which a bootstrap sees that a queue is missing.
func (s *State) userQueueRules() []rbacv1.PolicyRule {
	if len(s.Queues()) == 0 {
		return nil
	}
	return append(s.workloadRules(), rule(kueue.Group, "localqueues", "get"))
}
