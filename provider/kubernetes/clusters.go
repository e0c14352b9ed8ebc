package kubernetes

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
	"github.com/podscale/podscale/provider/kubernetes/internal/raycluster"
)

// Clusters also finds those that have nodes but no record, since they cost money all the same.
func (p *podProvider) Clusters(ctx context.Context) ([]provider.ClusterInfo, error) {
	c, err := p.connect()
	if err != nil {
		return nil, err
	}
	records, err := c.applier.Metadata.Resource(apply.ConfigMap.GroupVersionResource).Namespace(c.namespace).List(ctx,
		metav1.ListOptions{LabelSelector: provider.TagCluster + "," + names.LabelComponent + "=" + componentRecord})
	if err != nil {
		return nil, apierr.Wrap(err, "listing clusters")
	}
	clusters := map[string]provider.ClusterInfo{}
	// Each selector maps to the cluster whose operator's pods it finds. Plain pods name their own.
	selectors := map[string]string{provider.TagCluster + "," + names.NodeRoles: ""}
	for i := range records.Items {
		info := provider.ClusterInfo{Name: podnode.Tags(&records.Items[i])[provider.TagCluster], Created: records.Items[i].CreationTimestamp.UTC()}
		if info.Leader, err = c.leader(ctx, names.Cluster(info.Name).Own(componentLock)); err != nil {
			return nil, err
		}
		if clusters[info.Name] = info; records.Items[i].Annotations[annotationObject] != "" {
			selectors[raycluster.Selector(records.Items[i].Annotations[annotationObject])] = info.Name
		}
	}
	pods := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.pods().List(ctx, options)
	})
	for selector, cluster := range selectors {
		err = pods.EachListItem(ctx, metav1.ListOptions{LabelSelector: selector}, func(item runtime.Object) error {
			pod := item.(*corev1.Pod)
			if node := podnode.From(pod); node.Alive() {
				name := cmp.Or(cluster, node.Tags[provider.TagCluster])
				info := cmp.Or(clusters[name], provider.ClusterInfo{Name: name, Created: node.Created})
				info.Nodes, info.GPUs = info.Nodes+1, info.GPUs+podshape.Resources(podnode.Main(pod))["GPU"]
				clusters[name] = info
			}
			return nil
		})
		if err != nil {
			return nil, apierr.Wrap(err, "listing the clusters' nodes")
		}
	}
	return slices.SortedFunc(maps.Values(clusters), func(a, b provider.ClusterInfo) int { return cmp.Compare(a.Name, b.Name) }), nil
}
