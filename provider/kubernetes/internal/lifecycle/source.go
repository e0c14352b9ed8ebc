package lifecycle

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/desired"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

// readSource returns the source's ConfigMap if the cluster is brought up from one. It refuses any other bootstrap of
// a cluster that has a source, which the source's autoscaler would undo.
func readSource(
	ctx context.Context, client *kube.Client, record *corev1.ConfigMap, options provider.BootstrapOptions,
) (metav1.Object, error) {
	// A record that has no owner was not made from a source, and one that has just been applied will take it over.
	if !options.FromSource && (options.DryRun || record.UID != "" && len(record.OwnerReferences) == 0) {
		return nil, nil
	}
	name := client.Cluster.Own(names.ComponentSource)
	source, err := client.Get(ctx, apply.ConfigMap, name)
	switch {
	case !options.FromSource && err == nil && client.Cluster.Owns(source.GetLabels()):
		return nil, provider.Errorf(provider.ErrInvalid, "cluster %s comes from the objects of `podscale render -d`; "+
			"to change it, render the file again and apply that", client.Cluster)
	case !options.FromSource:
		return nil, nil
	case err != nil:
		return nil, apierr.Wrap(err, "reading configmap/%s", name)
	case source.GetDeletionTimestamp() != nil:
		return nil, provider.Errorf(provider.ErrNotFound, "configmap/%s is being deleted", name)
	}
	return source, nil
}

// adoptRecord hands a cluster that is up already to its source, so that deleting that takes the cluster down.
func (b *bootstrap) adoptRecord(ctx context.Context) error {
	if b.record.UID == "" || b.source == nil || metav1.IsControlledBy(b.record, b.source) {
		return nil
	}
	patch, _ := json.Marshal(map[string]any{
		"metadata": map[string]any{"uid": b.record.UID, "ownerReferences": apply.OwnedBy(apply.ConfigMap, b.source)},
	})
	_, err := apierr.Fetch(ctx, func() (*corev1.ConfigMap, error) {
		return b.client.ConfigMaps().Patch(ctx, b.record.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	})
	return apierr.Wrap(err, "giving the record its owner")
}

// isSurplusOfSource reports whether an object holds file mounts of an earlier source, and the present one has no part
// of that name. A plain `kubectl apply` would leave it for good.
func (b *bootstrap) isSurplusOfSource(kind apply.Kind, live metav1.Object) bool {
	if b.source == nil || kind != apply.Secret || live.GetLabels()[names.LabelComponent] != names.ComponentSource {
		return false
	}
	index, indexErr := strconv.Atoi(strings.TrimPrefix(live.GetName(), b.source.GetName()+"-"))
	parts, partsErr := strconv.Atoi(b.source.GetAnnotations()[desired.AnnotationParts])
	return indexErr == nil && partsErr == nil && index >= parts
}
