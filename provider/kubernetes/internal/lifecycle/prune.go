package lifecycle

import (
	"context"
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

// prune deletes the cluster's objects of some kinds that are not among keep, because they have left the spec.
// It keeps the file mounts that the record still names, since an autoscaler launches nodes from the record.
func prune(
	ctx context.Context, applier apply.Applier, kinds []apply.Kind, keep []*apply.Object, record *corev1.ConfigMap,
) ([]provider.Change, error) {
	var changes []provider.Change
	for _, kind := range kinds {
		// Every PersistentVolume is stored data, and listing them would need a ClusterRole.
		if kind == apply.Volume {
			continue
		}
		owned, err := applier.Owned(ctx, kind, prunable)
		if err != nil {
			return changes, err
		}
		for _, live := range owned {
			inSpec := slices.ContainsFunc(keep, func(object *apply.Object) bool {
				return object.Kind.GroupResource() == kind.GroupResource() && object.GetName() == live.Name
			})
			if inSpec || !createdByBootstrap(applier.Cluster, &live) || holdsFilesOfRecord(&live, record) {
				continue
			}
			if err := applier.Delete(ctx, kind, live.Name, live.UID); err != nil {
				return changes, err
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
