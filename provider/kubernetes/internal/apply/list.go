package apply

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"

	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

func (a Applier) metadataClient(kind Kind) metadata.ResourceInterface {
	return a.Metadata.Resource(kind.GroupVersionResource).Namespace(a.namespaceOf(kind))
}

// Owned lists the metadata of the cluster's objects of a kind. A label selector, if not empty, narrows the list.
func (a Applier) Owned(ctx context.Context, kind Kind, selector string) ([]metav1.PartialObjectMetadata, error) {
	requirements := []string{a.Cluster.Selector()}
	if selector != "" {
		requirements = append(requirements, selector)
	}
	if kind.ClusterWide {
		requirements = append(requirements, names.LabelNamespace+"="+a.Namespace)
	}
	return a.Matching(ctx, kind, strings.Join(requirements, ","))
}

// Matching lists the metadata of the objects of a kind that a label selector matches.
// The list is empty if the API server does not have the kind.
func (a Applier) Matching(ctx context.Context, kind Kind, selector string) ([]metav1.PartialObjectMetadata, error) {
	var objects []metav1.PartialObjectMetadata
	options := metav1.ListOptions{LabelSelector: selector, Limit: 1000}
	for {
		page, err := apierr.Fetch(ctx, func() (*metav1.PartialObjectMetadataList, error) {
			return a.metadataClient(kind).List(ctx, options)
		})
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
		if err != nil {
			return nil, apierr.Wrap(err, "listing %s", kind.Resource)
		}
		for _, item := range page.Items {
			item.ManagedFields = nil
			objects = append(objects, item)
		}
		if page.Continue == "" {
			return objects, nil
		}
		options.Continue = page.Continue
	}
}
