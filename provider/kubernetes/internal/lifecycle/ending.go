package lifecycle

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/backend"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/store"
)

// orphansTimeout bounds the wait for the pods of a deleted RayCluster, so that a stuck one keeps nothing else running.
const orphansTimeout = 2 * time.Minute

// End implements [provider.Ender]. The record owns all else, the autoscaler and its rights included. So deleting it is
// the one last step, and the garbage collector needs nobody's help to finish.
func (m *Manager) End(ctx context.Context, ending []byte) error {
	client, err := m.connector.ForCluster()
	if err != nil {
		return err
	}
	record, err := store.GetRecord(ctx, client)
	if err != nil {
		return err
	}
	// A full quota must not keep the cluster running. The event says the same, for as long as events are kept.
	if err := store.WriteEnding(ctx, client, record, ending); err != nil {
		client.Log.Warnf("cannot store why the cluster ends: %v", err)
	}
	t := &teardown{client: client, incarnation: record.UID, podDeleted: m.backend.MarkDeleted}
	if err := m.removeNodes(ctx, t, record); err != nil {
		return err
	}
	// The record cannot own what is in no namespace. Only an autoscaler with a user's rights may delete that.
	clusterWide := slices.DeleteFunc(apply.ParseKinds(record.Annotations[store.AnnotationKinds]),
		func(kind apply.Kind) bool { return !kind.ClusterWide || kind == apply.Volume })
	if err := t.deleteAndWait(ctx, clusterWide, isStuck); err != nil && !errors.Is(err, provider.ErrDenied) {
		return err
	}
	return t.delete(ctx, apply.ConfigMap, &record.ObjectMeta)
}

func (m *Manager) removeNodes(ctx context.Context, t *teardown, record *corev1.ConfigMap) error {
	mode := backend.RecordedMode(t.client.Cluster, record)
	if mode.Object().Name == "" {
		nodes := &teardown{
			client:      t.client,
			incarnation: t.incarnation,
			knownKinds:  []apply.Kind{apply.Pod},
			onlyLabeled: names.NodeRoles,
			podDeleted:  t.podDeleted,
		}
		return nodes.deleteAndWait(ctx, nodes.knownKinds, isStuck)
	}
	object, err := t.client.Get(ctx, apply.RayCluster, mode.Object().Name)
	switch {
	case apierrors.IsNotFound(err):
	case err != nil:
		return apierr.Wrap(err, "reading %s", apply.RayCluster.Describe(mode.Object().Name))
	case metav1.IsControlledBy(object, record):
		if err := t.client.Applier.Delete(ctx, apply.RayCluster, object.GetName(), object.GetUID()); err != nil {
			return err
		}
	}
	// The autoscaler has no right to delete the operator's pods, so it leaves them to the garbage collector.
	waiting, cancel := context.WithTimeout(ctx, orphansTimeout)
	defer cancel()
	_ = m.drivers(t.client, mode).Cleanup(waiting, func([]metav1.PartialObjectMetadata) error { return nil })
	return ctx.Err()
}
