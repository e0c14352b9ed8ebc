// Package kuberay is the backend in which nodes are replicas of a RayCluster. podscale edits the object's worker
// groups, and the KubeRay operator creates and deletes the pods.
//
// A replica that the object asks for, and whose pod does not exist yet, is reported as a placeholder: a pending node
// with the tag [provider.TagUnmade].
package kuberay

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/backend"
	"github.com/podscale/podscale/provider/kubernetes/internal/backend/podset"
	"github.com/podscale/podscale/provider/kubernetes/internal/desired"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/poll"
	"github.com/podscale/podscale/provider/kubernetes/internal/raycluster"
)

const cleanupPollInterval = 300 * time.Millisecond

// Driver implements [backend.Driver].
type Driver struct {
	Client *kube.Client
	// Name is the RayCluster's name.
	Name string
}

// Start implements [backend.Driver].
func (d Driver) Start(lifetime context.Context) backend.Backend {
	asNode := func(pod *corev1.Pod) bool { return raycluster.AsNode(pod, d.Name, string(d.Client.Cluster)) }
	set := podset.Start(lifetime, d.Client, raycluster.Selector(d.Name), asNode)
	object := &objectCache{client: d.Client, name: d.Name}
	b := &Backend{
		Set:    set,
		client: d.Client,
		object: object,
		viewer: newViewer(d.Client.Cluster, set.Cache, object),
	}
	b.watching.Go(func() { object.watch(lifetime) })
	b.watching.Go(func() { b.viewer.trackIdle(lifetime) })
	return b
}

// BeforeBootstrap implements [backend.Driver]. It fails if KubeRay's CRD is missing, or if the RayCluster exists and
// has an autoscaler of its own.
func (d Driver) BeforeBootstrap(ctx context.Context) error {
	_, err := d.Client.Typed.ServedResources(ctx, apply.RayCluster.GroupVersion())
	if apierrors.IsNotFound(err) {
		return kube.MissingCRD(apply.RayCluster.Name)
	}
	object, err := d.getObject(ctx)
	if object == nil {
		return err
	}
	cluster, err := raycluster.Read(object)
	if err != nil {
		return err
	}
	return cluster.CheckScalable()
}

// getObject returns nil if there is no such RayCluster.
func (d Driver) getObject(ctx context.Context) (*unstructured.Unstructured, error) {
	object, err := d.Client.Applier.Client(apply.RayCluster).Get(ctx, d.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, apierr.Wrap(err, "reading raycluster/%s", d.Name)
	}
	return object, nil
}

// AfterBootstrap implements [backend.Driver]. It updates the RayCluster's pod templates, and waits for the operator
// to create the head.
func (d Driver) AfterBootstrap(
	ctx context.Context, source backend.Source, state *desired.State, changes []provider.Change,
) error {
	running, err := source.Backend(ctx)
	if err != nil {
		return err
	}
	// The provider may have started another backend before the cluster was up, and a backend is never replaced.
	b, ok := running.(*Backend)
	if !ok {
		return provider.Errorf(provider.ErrInvalid,
			"provider.object must be among the settings that the provider is opened with")
	}
	changed, err := b.updateTemplates(ctx, state, d.Client.Applier.MayWrite)
	for i := range changes {
		if changed && changes[i].Kind == apply.RayCluster.Name {
			changes[i].Action = provider.Changed
		}
	}
	if err != nil {
		return err
	}
	return b.awaitHead(ctx, state.HeadBlueprint())
}

// Cleanup implements [backend.Driver]. It deletes the pods of a RayCluster that is gone, because the garbage collector
// is slow. An adopted RayCluster outlives the teardown, and keeps its pods.
func (d Driver) Cleanup(ctx context.Context, deletePods func([]metav1.PartialObjectMetadata) error) error {
	var remaining int
	var roundErr error
	err := poll.Until(ctx, cleanupPollInterval, func(ctx context.Context) (bool, error) {
		remaining, roundErr = d.deleteOrphans(ctx, deletePods)
		return remaining == 0, roundErr
	})
	if err != nil && roundErr == nil { // ctx ended between two rounds.
		return provider.Errorf(err, "%d pods of raycluster/%s have not gone yet", remaining, d.Name)
	}
	return err
}

// deleteOrphans deletes the RayCluster's pods if the RayCluster is gone, and returns how many it found.
func (d Driver) deleteOrphans(ctx context.Context, deletePods func([]metav1.PartialObjectMetadata) error) (int, error) {
	if object, err := d.getObject(ctx); object != nil || err != nil {
		return 0, err
	}
	orphans, err := d.Client.Applier.Matching(ctx, apply.Pod, raycluster.Selector(d.Name))
	if err != nil {
		return 0, err
	}
	return len(orphans), deletePods(orphans)
}
