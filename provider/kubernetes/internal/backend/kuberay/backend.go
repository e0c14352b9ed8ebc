package kuberay

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/backend/podset"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/raycluster"
)

// Backend implements [backend.Backend]. Its nodes are the operator's pods, plus placeholders.
type Backend struct {
	*podset.Set
	client *kube.Client
	object *objectCache
	viewer *viewer
	// editing keeps this process's patches of the object, and its tagging of pods with a request's id, from racing.
	editing  sync.Mutex
	watching sync.WaitGroup
}

// Wait implements [backend.Backend].
func (b *Backend) Wait() {
	b.Set.Wait()
	b.watching.Wait()
}

// List implements [backend.Backend].
func (b *Backend) List(ctx context.Context, filter provider.Filter) ([]provider.Node, error) {
	return b.viewer.list(ctx, filter)
}

// Watch implements [backend.Backend].
func (b *Backend) Watch(ctx context.Context, notify func(provider.Event)) error {
	return watchNodes(ctx, b.viewer, notify)
}

// Get implements [backend.Backend].
func (b *Backend) Get(ctx context.Context, id string) (provider.Node, error) {
	// Find caches a pod that the watch has not reported yet. An id that it does not find may be a placeholder's.
	if _, err := b.Find(ctx, id); err != nil && !errors.Is(err, provider.ErrNotFound) {
		return provider.Node{}, err
	}
	nodes, err := b.List(ctx, provider.Filter{All: true})
	if err != nil {
		return provider.Node{}, err
	}
	index := slices.IndexFunc(nodes, func(node provider.Node) bool { return node.ID == id })
	if index < 0 {
		return provider.Node{}, b.NotFound(id)
	}
	return nodes[index], nil
}

// Terminate implements [backend.Backend]. It deletes the head's pod directly, and asks the operator to remove workers.
func (b *Backend) Terminate(ctx context.Context, ids ...string) error {
	var workers []string
	for _, id := range ids {
		entry, err := b.Lookup(ctx, id)
		if err != nil {
			return err
		}
		if entry == nil || entry.Node.Role() != provider.Head {
			workers = append(workers, id)
			continue
		}
		if err := b.DeletePod(ctx, entry); err != nil {
			return err
		}
	}
	if len(workers) == 0 {
		return nil
	}
	err := b.edit(ctx, func(edit *raycluster.Edit) error {
		// The operator deletes any pod that the object names, so Remove only names those that are among the nodes.
		current, err := b.viewer.compute(ctx, edit.Cluster, provider.Filter{All: true})
		if err != nil {
			return err
		}
		return edit.Remove(current.nodes, workers)
	})
	if errors.Is(err, provider.ErrNotFound) {
		return nil
	}
	return err
}

// edit changes the RayCluster with [raycluster.Change], and makes the result visible to reads.
func (b *Backend) edit(ctx context.Context, decide func(*raycluster.Edit) error) error {
	b.editing.Lock()
	defer b.editing.Unlock()
	object, err := raycluster.Change(ctx, b.client.Applier.Client(apply.RayCluster), b.object.name, decide)
	if err != nil {
		return err
	}
	return b.object.update(object)
}
