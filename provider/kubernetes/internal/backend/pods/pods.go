// Package pods is the backend in which podscale creates and deletes each node's pod itself.
package pods

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/backend"
	"github.com/podscale/podscale/provider/kubernetes/internal/backend/podset"
	"github.com/podscale/podscale/provider/kubernetes/internal/desired"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

// Driver implements [backend.Driver]. Plain pods add no steps to a bootstrap or a teardown.
type Driver struct {
	Client *kube.Client
}

// Start implements [backend.Driver].
func (d Driver) Start(lifetime context.Context) backend.Backend {
	cluster := d.Client.Cluster
	selector := cluster.Selector() + "," + names.NodeRoles
	isNode := func(pod *corev1.Pod) bool { return cluster.HasNode(pod.Labels) }
	return &Backend{Set: podset.Start(lifetime, d.Client, selector, isNode), client: d.Client}
}

// BeforeBootstrap implements [backend.Driver].
func (Driver) BeforeBootstrap(context.Context) error { return nil }

// AfterBootstrap implements [backend.Driver].
func (Driver) AfterBootstrap(context.Context, backend.Source, *desired.State, []provider.Change) error {
	return nil
}

// Cleanup implements [backend.Driver]. The pods carry the cluster's label, so the teardown has deleted them already.
func (Driver) Cleanup(context.Context, func([]metav1.PartialObjectMetadata) error) error { return nil }

// Backend implements [backend.Backend]. Its nodes are exactly its pods, so List and Watch come from the pod cache.
type Backend struct {
	*podset.Set
	client *kube.Client
}

// Get implements [backend.Backend].
func (b *Backend) Get(ctx context.Context, id string) (provider.Node, error) {
	entry, err := b.Find(ctx, id)
	if err != nil {
		return provider.Node{}, err
	}
	return entry.Copy(), nil
}

// Terminate implements [backend.Backend].
func (b *Backend) Terminate(ctx context.Context, ids ...string) error {
	return b.client.Writes.Each(ctx, len(ids), func(i int) error {
		entry, err := b.Find(ctx, ids[i])
		if errors.Is(err, provider.ErrNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		if entry.Node.State == provider.Terminating { // The call that created it may have been cut off before this.
			return b.FreeFromGroup(ctx, entry)
		}
		return b.DeletePod(ctx, entry)
	})
}
