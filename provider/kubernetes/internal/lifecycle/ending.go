package lifecycle

import (
	"context"
	"slices"

	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/backend"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/store"
)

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
	t := &teardown{
		client:      client,
		incarnation: record.UID,
		knownKinds:  []apply.Kind{apply.Pod},
		onlyLabeled: names.NodeRoles,
		podDeleted:  m.backend.MarkDeleted,
	}
	// An operator would replace the pods. Its RayCluster goes with the record.
	if backend.RecordedMode(client.Cluster, record).Object().Name == "" {
		if err := t.deleteAndWait(ctx, []apply.Kind{apply.Pod}, isStuck); err != nil {
			return err
		}
	}
	// The record cannot own what is in no namespace. Only an autoscaler with a user's rights may list and delete that.
	t.onlyLabeled = ""
	clusterWide := slices.DeleteFunc(apply.ParseKinds(record.Annotations[store.AnnotationKinds]),
		func(kind apply.Kind) bool { return !kind.ClusterWide || kind == apply.Volume })
	if err := t.deleteAndWait(ctx, clusterWide, isStuck); err != nil {
		return err
	}
	return t.delete(ctx, apply.ConfigMap, &record.ObjectMeta)
}
