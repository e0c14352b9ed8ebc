package apply

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

// Delete removes one very object, never a later one of the same name. That it is gone already is no error.
func (a Applier) Delete(ctx context.Context, kind Kind, name string, uid types.UID) error {
	return a.DeleteThrough(ctx, func(ctx context.Context, name string, options metav1.DeleteOptions) error {
		return a.Metadata.Resource(kind.GroupVersionResource).Namespace(a.namespaceOf(kind)).Delete(ctx, name, options)
	}, kind, name, uid)
}

// DeleteThrough is Delete by a typed client, which speaks protobuf both ways.
func (a Applier) DeleteThrough(ctx context.Context, call func(context.Context, string, metav1.DeleteOptions) error, kind Kind, name string, uid types.UID) error {
	err := apierr.Retry(ctx, apierr.IsTransient, func() error {
		return call(ctx, name, metav1.DeleteOptions{
			Preconditions: &metav1.Preconditions{UID: &uid}, PropagationPolicy: new(metav1.DeletePropagationBackground), DryRun: a.dryRun(),
		})
	})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return apierr.Wrap(err, "deleting %s", kind.Describe(name))
}

// Owned lists the cluster's objects of a kind. A further selector starts with a comma.
func (a Applier) Owned(ctx context.Context, kind Kind, selector string) ([]metav1.PartialObjectMetadata, error) {
	if kind.ClusterWide {
		selector += "," + names.LabelNamespace + "=" + a.Namespace
	}
	return a.Matching(ctx, kind, a.Cluster.Selector()+selector)
}

// Matching lists the objects of a kind that a selector matches. A kind that the server lacks has none.
func (a Applier) Matching(ctx context.Context, kind Kind, selector string) ([]metav1.PartialObjectMetadata, error) {
	var owned []metav1.PartialObjectMetadata
	for options := (metav1.ListOptions{LabelSelector: selector, Limit: 1000}); ; {
		page, err := apierr.Fetch(ctx, func() (*metav1.PartialObjectMetadataList, error) {
			return a.Metadata.Resource(kind.GroupVersionResource).Namespace(a.namespaceOf(kind)).List(ctx, options)
		})
		if apierrors.IsNotFound(err) {
			return nil, nil
		} else if err != nil {
			return nil, apierr.Wrap(err, "listing %s", kind.Resource)
		}
		for _, item := range page.Items {
			item.ManagedFields = nil
			owned = append(owned, item)
		}
		if options.Continue = page.Continue; page.Continue == "" {
			return owned, nil
		}
	}
}
