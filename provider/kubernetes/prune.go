package kubernetes

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

// prunable leaves out stored data, and the token, which running nodes may need.
const prunable = "," + names.LabelComponent + "," + names.LabelComponent + " notin (" + podshape.TokenComponent + "," + componentData + ")"

// prune deletes the cluster's objects that have left its spec.
// The file mounts that the stored record still names stay, since an autoscaler launches from that.
func (c *connection) prune(ctx context.Context, kinds []apply.Kind, keep []*apply.Object, record string) ([]provider.Change, error) {
	var changes []provider.Change
	for _, kind := range kinds {
		if kind == apply.Volume { // all are data, and listing them needs a ClusterRole
			continue
		}
		owned, err := c.applier.Owned(ctx, kind, prunable)
		if err != nil {
			return changes, err
		}
		for _, live := range owned {
			digest := live.Labels[podshape.LabelDigest]
			kept := slices.ContainsFunc(keep, func(o *apply.Object) bool {
				return o.Kind.GroupResource() == kind.GroupResource() && o.GetName() == live.Name
			})
			if kept || !c.madeByBootstrap(&live) || digest != "" && strings.Contains(record, digest) {
				continue
			}
			if err := c.applier.Delete(ctx, kind, live.Name, live.UID); err != nil {
				return changes, err
			}
			changes = append(changes, provider.Change{Kind: kind.Name, Name: live.Name, Action: provider.Deleted})
		}
	}
	return changes, nil
}

// madeByBootstrap tells podscale's objects from those that controllers made of them, and gave the same labels.
func (c *connection) madeByBootstrap(live metav1.Object) bool {
	if owner := metav1.GetControllerOf(live); owner != nil {
		return owner.Kind == apply.ConfigMap.Name && owner.Name == c.applier.Cluster.Own(componentRecord)
	}
	return live.GetAnnotations()[apply.AnnotationApplied] != ""
}
