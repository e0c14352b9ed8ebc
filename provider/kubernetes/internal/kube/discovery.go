package kube

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
)

// Discover finds where the server serves exactly this kind. It reports false if the server does not have it.
//
// It asks for the kind's own group and version, and does not use [Client.NewMapper]. A RESTMapper reads the whole API
// and leaves out the groups that fail to answer, so it would report an aggregated API that is down as a missing kind.
func (c *Client) Discover(ctx context.Context, kind schema.GroupVersionKind) (apply.Kind, bool, error) {
	list, err := apierr.Fetch(ctx, func() (*metav1.APIResourceList, error) {
		return c.Typed.Discovery().ServerResourcesForGroupVersion(kind.GroupVersion().String())
	})
	if apierrors.IsNotFound(err) {
		return apply.Kind{}, false, nil
	}
	if err != nil {
		return apply.Kind{}, false, apierr.Wrap(err, "looking for the kind %s", kind.Kind)
	}
	for _, served := range list.APIResources {
		isSubresource := strings.Contains(served.Name, "/")
		if served.Kind == kind.Kind && !isSubresource {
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
func (c *Client) NewMapper() meta.RESTMapper {
	discovery := memory.NewMemCacheClient(c.Typed.Discovery())
	return restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(discovery), discovery, nil)
}

// MissingCRD returns the error for a custom kind that is not installed.
func MissingCRD(kind string) error {
	return provider.Errorf(provider.ErrNotFound, "the CRD for %s is missing from this Kubernetes cluster; "+
		"install it with its operator, or run the manifest as plain pods with `podscale up`", kind)
}
