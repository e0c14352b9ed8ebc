package lifecycle

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/backend"
	"github.com/podscale/podscale/provider/kubernetes/internal/desired"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
	"github.com/podscale/podscale/provider/kubernetes/internal/store"
)

// Clusters implements [provider.Store]. It also lists the clusters that have nodes but no record, since those nodes
// cost money all the same.
func (m *Manager) Clusters(ctx context.Context) ([]provider.ClusterInfo, error) {
	client, err := m.connector.ForNamespace()
	if err != nil {
		return nil, err
	}
	configMaps := client.Applier.Metadata.Resource(apply.ConfigMap.GroupVersionResource).Namespace(client.Namespace)
	selector := provider.TagCluster + "," + names.LabelComponent + "=" + names.ComponentRecord
	records, err := configMaps.List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, apierr.Wrap(err, "listing clusters")
	}

	var leaders map[string]string
	if len(records.Items) > 0 {
		leaders, err = store.Leaders(ctx, client)
		if err != nil {
			return nil, err
		}
	}

	clusters := map[string]provider.ClusterInfo{}
	// Listings are keyed by selector, so that each runs once. The one for plain pods runs even if there is no record.
	plain := desired.PodMode{}.NodeListing()
	listings := map[string]desired.NodeListing{plain.Selector: plain}
	for i := range records.Items {
		record := &records.Items[i]
		name := podnode.Tags(record)[provider.TagCluster]
		leader := leaders[names.Cluster(name).Own(names.ComponentLock)]
		clusters[name] = provider.ClusterInfo{Name: name, Created: record.CreationTimestamp.UTC(), Leader: leader}
		listing := backend.RecordedMode(names.Cluster(name), record).NodeListing()
		listings[listing.Selector] = listing
	}
	for _, listing := range listings {
		if err := countNodes(ctx, client, listing, clusters); err != nil {
			return nil, apierr.Wrap(err, "listing the clusters' nodes")
		}
	}
	byName := func(a, b provider.ClusterInfo) int { return cmp.Compare(a.Name, b.Name) }
	return slices.SortedFunc(maps.Values(clusters), byName), nil
}

// countNodes adds the pending and running nodes that a listing finds to clusters.
func countNodes(
	ctx context.Context, client *kube.Client, listing desired.NodeListing, clusters map[string]provider.ClusterInfo,
) error {
	return client.EachPod(ctx, metav1.ListOptions{LabelSelector: listing.Selector}, func(pod *corev1.Pod) {
		node := podnode.From(pod)
		if !node.Alive() {
			return
		}
		name := cmp.Or(listing.Cluster, node.Tags[provider.TagCluster])
		info, known := clusters[name]
		if !known {
			info = provider.ClusterInfo{Name: name, Created: node.Created}
		}
		info.Nodes++
		info.GPUs += podshape.Resources(podnode.Main(pod))["GPU"]
		clusters[name] = info
	})
}
