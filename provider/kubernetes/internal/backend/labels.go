package backend

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

// concurrentLabelings bounds the goroutines. Each write also waits for the client's limit.
const concurrentLabelings = 32

// AddMissingLabels gives running nodes the labels that new ones get from patches that replace no node. A NetworkPolicy
// that selects by such a label would otherwise cut the old nodes off from the new.
//
// A failure is only a warning. The cluster may have no such policy, and must still be scaled.
func AddMissingLabels(ctx context.Context, client *kube.Client, source Source, shaper *podshape.Shaper) (done bool) {
	if shaper.ObjectName() != "" || !shaper.HasUnhashedLabels() {
		return true
	}
	err := addMissingLabels(ctx, client, source, shaper)
	if err != nil && ctx.Err() == nil {
		client.Log.Warnf("some running pods lack labels that new ones get, so a NetworkPolicy may keep them apart: %v",
			err)
	}
	return err == nil
}

func addMissingLabels(ctx context.Context, client *kube.Client, source Source, shaper *podshape.Shaper) error {
	backend, err := source.Backend(ctx)
	if err != nil {
		return err
	}
	nodes, err := backend.List(ctx, provider.Filter{})
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(concurrentLabelings)
	for _, node := range nodes {
		labels := shaper.MissingLabels(node)
		if len(labels) == 0 {
			continue
		}
		if err := client.Applier.MayWrite(ctx); err != nil {
			return errors.Join(err, group.Wait())
		}
		group.Go(func() error {
			if err := backend.SetTags(ctx, node.ID, labels); !errors.Is(err, provider.ErrNotFound) {
				return err
			}
			return nil
		})
	}
	return group.Wait()
}
