package lifecycle

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

// prunable selects the cluster's components, except stored data, the token, which running nodes may still need, and the
// evidence, which no spec lists.
const prunable = names.LabelComponent + "," + names.LabelComponent +
	" notin (" + podshape.TokenComponent + "," + names.ComponentData + "," + names.ComponentEvidence + ")"

// prune deletes the cluster's objects that have left the spec. In a dry run it only returns what it would delete.
// It keeps the file mounts that the record still names, since an autoscaler launches nodes from the record.
func (b *bootstrap) prune(ctx context.Context, dryRun bool) ([]provider.Change, error) {
	applier := b.holding().Applier
	var changes []provider.Change
	for _, kind := range b.kinds {
		// Every PersistentVolume is stored data, and listing them would need a ClusterRole.
		if kind == apply.Volume {
			continue
		}
		owned, err := applier.Owned(ctx, kind, prunable)
		if errors.Is(err, provider.ErrDenied) && b.source != nil {
			// The Role is rendered from the new file, which says nothing of a custom kind that has left it.
			b.client.Log.Warnf("any %s that has left the file stays until the cluster goes: %v", kind.Name, err)
			continue
		}
		if err != nil {
			return changes, err
		}
		for _, live := range owned {
			inSpec := slices.ContainsFunc(b.objects, func(object *apply.Object) bool {
				return object.Kind.GroupResource() == kind.GroupResource() && object.GetName() == live.Name
			})
			isOwn := createdByBootstrap(applier.Cluster, &live) || b.isSurplusOfSource(kind, &live)
			if inSpec || !isOwn || holdsFilesOfRecord(&live, b.record) {
				continue
			}
			if dryRun && live.DeletionTimestamp != nil {
				continue // An earlier bootstrap has deleted it, and a finalizer holds it up.
			}
			if !dryRun {
				if err := applier.Delete(ctx, kind, live.Name, live.UID); err != nil {
					return changes, err
				}
			}
			changes = append(changes, provider.Change{Kind: kind.Name, Name: live.Name, Action: provider.Deleted})
		}
	}
	return changes, nil
}

// createdByBootstrap is false for an object that a controller derived from one of podscale's, and gave the same labels.
func createdByBootstrap(cluster names.Cluster, live metav1.Object) bool {
	if owner := metav1.GetControllerOf(live); owner != nil {
		return owner.Kind == apply.ConfigMap.Name && owner.Name == cluster.Own(names.ComponentRecord)
	}
	return live.GetAnnotations()[apply.AnnotationApplied] != ""
}

// holdsFilesOfRecord reports whether an object is a Secret with file mounts that the record still refers to.
func holdsFilesOfRecord(live metav1.Object, record *corev1.ConfigMap) bool {
	digest := live.GetLabels()[podshape.LabelDigest]
	return digest != "" && strings.Contains(record.Data[names.ComponentRecord], digest)
}
