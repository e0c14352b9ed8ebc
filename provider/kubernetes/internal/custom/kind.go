package custom

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/kubeapi"
)

// The kinds whose operators podscale knows.
var (
	rayCluster      = schema.GroupKind{Group: "ray.io", Kind: "RayCluster"}
	daskCluster     = schema.GroupKind{Group: "kubernetes.dask.org", Kind: "DaskCluster"}
	daskWorkerGroup = schema.GroupKind{Group: "kubernetes.dask.org", Kind: "DaskWorkerGroup"}
)

// kindClient is the client for the objects of one kind that the API server has.
type kindClient struct {
	dynamic.ResourceInterface
	kind   schema.GroupKind
	client *kube.Client
}

// findKind resolves a kind that is given in any form that kubectl takes.
func findKind(client *kube.Client, name string) (kindClient, error) {
	mapper := client.NewMapper()
	kind, err := mapper.KindFor(schema.ParseGroupResource(strings.ToLower(name)).WithVersion(""))
	switch {
	case meta.IsNoMatchError(err):
		return kindClient{}, kube.MissingCRD(name)
	case meta.IsAmbiguousError(err):
		return kindClient{}, provider.Errorf(provider.ErrInvalid, "%w; add the group, as in KIND.GROUP", err)
	case err != nil:
		return kindClient{}, apierr.Wrap(err, "looking for the kind %s", name)
	}
	return newKindClient(client, mapper, kind)
}

func newKindClient(client *kube.Client, mapper *kubeapi.Mapper, kind schema.GroupVersionKind) (kindClient, error) {
	mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if meta.IsNoMatchError(err) {
		return kindClient{}, kube.MissingCRD(kind.Kind + " in " + kind.GroupVersion().String())
	}
	if err != nil {
		return kindClient{}, apierr.Wrap(err, "looking for the kind %s", kind.Kind)
	}
	served := apply.Kind{
		GroupVersionResource: mapping.Resource,
		Name:                 kind.Kind,
		ClusterWide:          mapping.Scope.Name() == meta.RESTScopeNameRoot,
	}
	return kindClient{ResourceInterface: client.Applier.Client(served), kind: kind.GroupKind(), client: client}, nil
}

// describe names an object as kubectl does.
func (k kindClient) describe(name string) string { return strings.ToLower(k.kind.Kind) + "/" + name }

func (k kindClient) get(ctx context.Context, name string) (*unstructured.Unstructured, error) {
	object, err := apierr.Fetch(ctx, func() (*unstructured.Unstructured, error) {
		return k.Get(ctx, name, metav1.GetOptions{})
	})
	return object, apierr.Wrap(err, "reading %s", k.describe(name))
}
