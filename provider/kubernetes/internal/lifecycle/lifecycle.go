// Package lifecycle brings a cluster's objects up, restores them and tears them down. It also lists the clusters of a
// namespace, and checks that a user has the rights that a cluster needs.
package lifecycle

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/backend"
	"github.com/podscale/podscale/provider/kubernetes/internal/desired"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
	"github.com/podscale/podscale/provider/kubernetes/internal/store"
)

// Manager implements the calls that act on a cluster as a whole.
type Manager struct {
	connector *kube.Connector
	builder   desired.Builder
	drivers   backend.Drivers
	backend   *backend.Lazy
}

// NewManager returns the manager of the connector's cluster.
func NewManager(
	connector *kube.Connector, builder desired.Builder, drivers backend.Drivers, lazy *backend.Lazy,
) *Manager {
	return &Manager{connector: connector, builder: builder, drivers: drivers, backend: lazy}
}

// connectAndBuild returns a spec's desired state, with its kinds discovered, and the client.
// A mistake in the spec is reported before any problem with the connection.
func connectAndBuild(
	ctx context.Context, connector *kube.Connector, builder desired.Builder, spec provider.Spec,
) (*kube.Client, *desired.State, error) {
	state, err := builder.Build(spec)
	if err != nil {
		return nil, nil, err
	}
	client, err := connector.ForCluster()
	if err != nil {
		return nil, nil, err
	}
	return client, state, discoverKinds(ctx, client, state)
}

// discoverKinds fills in state.ServedKinds. It fails with [provider.ErrNotFound] at the first kind that is missing.
func discoverKinds(ctx context.Context, client *kube.Client, state *desired.State) error {
	for _, guess := range apply.KindsOf(state.ExtraObjects()) {
		if slices.Contains(apply.Kinds, guess) {
			continue
		}
		kind := guess.GroupVersionKind()
		served, found, err := client.Discover(ctx, kind)
		if err != nil {
			return err
		}
		if !found {
			return missingKind(kind)
		}
		state.ServedKinds[kind] = served
	}
	return nil
}

func missingKind(kind schema.GroupVersionKind) error {
	if kind.Group == podshape.IstioGroup {
		return provider.Errorf(provider.ErrNotFound,
			"Istio's CRD for %s (%s) is missing from this Kubernetes cluster; "+
				"install Istio 1.22 or later, or expose by ingress",
			kind.Kind, kind.GroupVersion())
	}
	return provider.Errorf(provider.ErrNotFound,
		"this Kubernetes cluster has no kind %s in %s; check the manifest's apiVersion and kind, or install its CRD",
		kind.Kind, kind.GroupVersion())
}

// loadAnnotations copies what earlier bootstraps have stored on the record into the state.
func loadAnnotations(state *desired.State, record *corev1.ConfigMap) {
	state.PreferredMachines = store.ParsePairs(record.Annotations[store.AnnotationPreferredMachines])
	state.JobRuns = store.ParsePairs(record.Annotations[store.AnnotationJobRuns])
	fitted := strings.Split(record.Annotations[store.AnnotationFitted], ",")
	for _, companion := range state.Shaper.Companions {
		companion.Unfitted = !slices.Contains(fitted, companion.Name)
	}
}

// setOwners sets the owners of all objects that can have one. Stored data must outlive the record, and Kubernetes does
// not let a namespaced object own a cluster-scoped one.
func setOwners(objects []*apply.Object, owners []metav1.OwnerReference) {
	for _, object := range objects {
		if !desired.IsData(object) && !object.Kind.ClusterWide {
			object.SetOwnerReferences(owners)
		}
	}
}
