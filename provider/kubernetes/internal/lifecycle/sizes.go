package lifecycle

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

// resizeWarning compares a node's pod with what admission control made of it in a dry run. It returns "" if both offer
// the same resources, or if the pod is no node's.
func resizeWarning(submitted, admitted *unstructured.Unstructured) string {
	var before, after corev1.Pod
	converter := runtime.DefaultUnstructuredConverter
	if converter.FromUnstructured(submitted.Object, &before) != nil ||
		converter.FromUnstructured(admitted.Object, &after) != nil {
		return ""
	}
	nodeType := podnode.From(&before).Tags[provider.TagNodeType]
	planned, given := podshape.Offered(&before), podshape.Offered(&after)
	if nodeType == "" || maps.Equal(planned, given) {
		return ""
	}
	return fmt.Sprintf("Kubernetes gives the pods of node type %s %s, where its node_config has %s; "+
		"a LimitRange or a webhook can do that. podscale goes by the file, so state the sizes there",
		nodeType, describeSize(given), describeSize(planned))
}

func describeSize(resources map[string]float64) string {
	if len(resources) == 0 {
		return "no size"
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		amount := fmt.Sprint(resources[name])
		if name == "memory" {
			amount = resource.NewQuantity(int64(resources[name]), resource.BinarySI).String()
		}
		parts = append(parts, name+": "+amount)
	}
	return "{" + strings.Join(parts, ", ") + "}"
}
