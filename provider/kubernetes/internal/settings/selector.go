package settings

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/provider"
)

// sharedLabels maps each label that pods of many clusters have in common to the one that tells their clusters apart.
var sharedLabels = map[string]string{
	"ray.io/node-type":   "ray.io/cluster",
	"ray.io/group":       "ray.io/cluster",
	"ray.io/is-ray-node": "ray.io/cluster",
	"dask.org/component": "dask.org/cluster-name",
	"ray-node-type":      provider.TagCluster,
	provider.TagRole:     provider.TagCluster,
	provider.TagNodeType: provider.TagCluster,
}

// checkSelector warns of a Service that would also send traffic to the pods of other clusters. Any label beside the
// shared ones may be the user's way to tell them apart.
func (p *Parsed) checkSelector(r *report, path []string, service *corev1.Service) {
	if service.Name == p.Cluster.Head() { // Package desired narrows the selector of this one.
		return
	}
	var missing string
	for _, key := range slices.Sorted(maps.Keys(service.Spec.Selector)) {
		value := service.Spec.Selector[key]
		isKubeRays := key == "app.kubernetes.io/name" && value == "kuberay" ||
			key == "app.kubernetes.io/created-by" && value == "kuberay-operator"
		switch {
		case isKubeRays:
			missing = "ray.io/cluster"
		case sharedLabels[key] != "":
			missing = sharedLabels[key]
		default:
			return
		}
	}
	if missing != "" {
		r.warn(at(path, "spec", "selector"), "also selects such pods of any other cluster in the namespace, "+
			"which would then get some of this Service's traffic; add the label %s, with this cluster's name", missing)
	}
}
