package lifecycle

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

// ownersOfRecord returns the source's ConfigMap if the cluster is brought up from one, so that deleting it takes the
// cluster down. It refuses any other bootstrap of such a cluster, which the next apply would undo.
func ownersOfRecord(
	ctx context.Context, client *kube.Client, record *corev1.ConfigMap, options provider.BootstrapOptions,
) ([]metav1.OwnerReference, error) {
	name := client.Cluster.Own(names.ComponentSource)
	if options.FromSource {
		source, err := client.Get(ctx, apply.ConfigMap, name)
		if err != nil {
			return nil, apierr.Wrap(err, "reading configmap/%s", name)
		}
		if source.GetDeletionTimestamp() != nil {
			return nil, provider.Errorf(provider.ErrNotFound, "configmap/%s is being deleted", name)
		}
		return apply.OwnedBy(apply.ConfigMap, source), nil
	}
	hasSource := slices.ContainsFunc(record.OwnerReferences, func(o metav1.OwnerReference) bool { return o.Name == name })
	if hasSource && !options.DryRun {
		return nil, provider.Errorf(provider.ErrInvalid, "cluster %s comes from the objects of `podscale render -d`; "+
			"to change it, render the file again and apply that", client.Cluster)
	}
	return nil, nil
}

// adoptRecord hands a cluster that is up already to its source.
func (b *bootstrap) adoptRecord(ctx context.Context) error {
	owner := metav1.GetControllerOf(b.record)
	if b.record.UID == "" || b.sources == nil || owner != nil && owner.UID == b.sources[0].UID {
		return nil
	}
	patch, _ := json.Marshal(map[string]any{
		"metadata": map[string]any{"uid": b.record.UID, "ownerReferences": b.sources},
	})
	_, err := apierr.Fetch(ctx, func() (*corev1.ConfigMap, error) {
		return b.client.ConfigMaps().Patch(ctx, b.record.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	})
	return apierr.Wrap(err, "giving the record its owner")
}
