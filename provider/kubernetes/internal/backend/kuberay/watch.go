package kuberay

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/podcache"
)

// viewInterval is how soon a watcher learns of a change that comes from the RayCluster and not from a pod.
const viewInterval = 500 * time.Millisecond

// watchNodes reports the differences between successive views of the nodes. It takes a new view after each event of a
// pod, and at every viewInterval.
func watchNodes(ctx context.Context, v *viewer, notify func(provider.Event)) error {
	ctx, stop := context.WithCancelCause(ctx)
	var watchingPods sync.WaitGroup
	defer watchingPods.Wait()
	defer stop(nil)

	differ := &nodeDiffer{notify: notify}
	podChanged := make(chan struct{}, 1)
	watchingPods.Go(func() {
		err := v.pods.Watch(ctx, func(event provider.Event) {
			if event.Deleted {
				differ.deletedNodes.Store(event.Node.ID, event.Node)
			}
			select {
			case podChanged <- struct{}{}:
			default:
			}
		})
		stop(err)
	})

	ticker := time.NewTicker(viewInterval)
	defer ticker.Stop()
	for {
		nodes, err := v.list(ctx, provider.Filter{All: true})
		if err != nil && !errors.Is(err, context.Canceled) {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		differ.report(nodes)
		select {
		case <-podChanged:
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

// nodeDiffer turns successive lists of nodes into watch events.
type nodeDiffer struct {
	notify func(provider.Event)
	// previous is the last list, by id. It is nil before the first.
	previous map[string]provider.Node
	// deletedNodes has the final state of deleted pods, by id. That state may say why the pod ended.
	deletedNodes sync.Map
}

func (d *nodeDiffer) report(nodes []provider.Node) {
	current := map[string]provider.Node{}
	for _, node := range nodes {
		current[node.ID] = node
		if !reflect.DeepEqual(node, d.previous[node.ID]) {
			d.notify(provider.Event{Node: (&podcache.Entry{Node: node}).Copy()})
		}
	}
	for id, node := range d.previous {
		if _, exists := current[id]; exists {
			continue
		}
		final, found := d.deletedNodes.LoadAndDelete(id)
		if found {
			node = final.(provider.Node)
		}
		d.notify(provider.Event{Node: node, Deleted: true})
	}
	if d.previous == nil {
		d.notify(provider.Event{Synced: true})
	}
	d.previous = current
}
