package podshape

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/kueue"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

// enqueue puts a type's pod in its queue: the type's own, else the one in the pod's label, else the provider block's.
// The queue is no part of the revision, so a node that runs stays when it changes.
func (s *Shaper) enqueue(pod *corev1.Pod, template provider.Template, shape *provider.Shape) []provider.Problem {
	fail := func(format string, args ...any) []provider.Problem {
		message := fmt.Sprintf("node type %s: ", template.Type) + fmt.Sprintf(format, args...)
		return []provider.Problem{{Message: message}}
	}
	shape.Queue = cmp.Or(template.Queue, pod.Labels[kueue.LabelQueue], s.Settings.Queue)
	switch {
	case shape.Queue == "":
		return nil
	case template.Queue == "" && s.Settings.Queue == "":
	case template.Queue != "" && s.Settings.Object != nil:
		return fail("its queue %s", settings.NoQueueWithObject)
	case pod.Spec.NodeName != "":
		return fail("a pod that has a nodeName cannot wait in a queue; use a nodeSelector")
	default:
		kueue.Enqueue(pod, shape.Queue)
	}
	shape.QueuePriority = pod.Labels[kueue.LabelPriority]
	shape.Footprint = footprint(pod)
	return nil
}

// footprint hashes what decides how much quota a pod takes, and of which flavor.
func footprint(pod *corev1.Pod) string {
	spec := pod.Spec
	parts := []any{pod.Labels[kueue.LabelQueue], spec.Resources, spec.NodeSelector, spec.Affinity, spec.Tolerations}
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		parts = append(parts, container.Resources)
	}
	text, _ := json.Marshal(parts)
	return names.Hash(string(text))
}

// joinGroup has Kueue admit a pod together with the rest of its gang, or else of its slice. tags are the pod's own.
func joinGroup(pod *corev1.Pod, cluster names.Cluster, tags map[string]string, role string, hosts int) {
	switch gang, slice := tags[provider.TagGang], tags[provider.TagSlice]; {
	case gang != "":
		kueue.JoinGroup(pod, cluster, gang, tags[provider.TagGangSize], role)
	case slice != "":
		kueue.JoinGroup(pod, cluster, slice, strconv.Itoa(hosts), role)
	}
}
