package kube

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/kubeapi"
)

// Discover finds where the server serves exactly this kind. It reports false if the server does not have it.
//
// It asks for the kind's own group and version, and does not use [Client.NewMapper]. A mapper reads the whole API
// and leaves out the groups that fail to answer, so it would report an aggregated API that is down as a missing kind.
func (c *Client) Discover(ctx context.Context, kind schema.GroupVersionKind) (apply.Kind, bool, error) {
	resources, err := apierr.Fetch(ctx, func() ([]metav1.APIResource, error) {
		return c.Typed.ServedResources(ctx, kind.GroupVersion())
	})
	if apierrors.IsNotFound(err) {
		return apply.Kind{}, false, nil
	}
	if err != nil {
		return apply.Kind{}, false, apierr.Wrap(err, "looking for the kind %s", kind.Kind)
	}
	for _, served := range resources {
		if served.Kind == kind.Kind {
			return apply.Kind{
				GroupVersionResource: kind.GroupVersion().WithResource(served.Name),
				Name:                 kind.Kind,
				ClusterWide:          !served.Namespaced,
			}, true, nil
		}
	}
	return apply.Kind{}, false, nil
}

// NewMapper returns a mapper that resolves names as kubectl does, including plurals and short names.
// The mapper caches what it reads. Use a new one for each call, since CRDs are installed and removed at any time.
func (c *Client) NewMapper() *kubeapi.Mapper { return c.Typed.NewMapper() }

// MissingCRD returns the error for a custom kind that is not installed.
func MissingCRD(kind string) error {
	return provider.Errorf(provider.ErrNotFound, "the CRD for %s is missing from this Kubernetes cluster; "+
		"install it with its operator, or run the manifest as plain pods with `podscale up`", kind)
}
