package kubernetes

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

// resolvedDesign connects, and makes a design that knows where each of its kinds is served.
func (p *podProvider) resolvedDesign(ctx context.Context, spec provider.Spec) (*connection, *design, error) {
	d := p.design(spec)
	if err := podshape.Err(d.problems); err != nil {
		return nil, nil, err
	}
	c, err := p.open()
	if err != nil {
		return nil, nil, err
	}
	return c, d, c.resolve(ctx, d)
}

func (c *connection) resolve(ctx context.Context, d *design) (err error) {
	for _, kind := range apply.KindsOf(d.beside()) {
		if given := kind.GroupVersionKind(); !slices.Contains(apply.Kinds, kind) {
			if d.served[given], err = c.discover(ctx, given); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *connection) discover(ctx context.Context, kind schema.GroupVersionKind) (apply.Kind, error) {
	list, err := apierr.Fetch(ctx, func() (*metav1.APIResourceList, error) {
		return c.typed.Discovery().ServerResourcesForGroupVersion(kind.GroupVersion().String())
	})
	if apierrors.IsNotFound(err) {
		list = &metav1.APIResourceList{}
	} else if err != nil {
		return apply.Kind{}, apierr.Wrap(err, "looking for the kind %s", kind.Kind)
	}
	for _, resource := range list.APIResources {
		if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
			return apply.Kind{GroupVersionResource: kind.GroupVersion().WithResource(resource.Name), Name: kind.Kind, ClusterWide: !resource.Namespaced}, nil
		}
	}
	if kind.Group == podshape.IstioGroup {
		return apply.Kind{}, provider.Errorf(provider.ErrNotFound, "Istio's CRD for %s (%s) is missing from this Kubernetes cluster; install Istio 1.22 or later, or expose by ingress", kind.Kind, kind.GroupVersion())
	}
	return apply.Kind{}, provider.Errorf(provider.ErrNotFound, "this Kubernetes cluster has no kind %s in %s; check the manifest's apiVersion and kind, or install its CRD", kind.Kind, kind.GroupVersion())
}
