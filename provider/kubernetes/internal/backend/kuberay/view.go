package kuberay

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podcache"
	"github.com/podscale/podscale/provider/kubernetes/internal/raycluster"
)

// viewer combines the operator's pods and the RayCluster into the cluster's nodes. It also tracks when the operator
// was last idle, because a placeholder gets a fault only after the operator has been behind for some time.
type viewer struct {
	cluster names.Cluster
	pods    *podcache.Cache
	object  *objectCache

	mu sync.Mutex
	// lastIdle is when the operator was last seen to have no pod to create, or a reason to wait.
	lastIdle time.Time
}

// view is the cluster's nodes at one moment.
type view struct {
	nodes []provider.Node
	// idleAt is that moment if the operator was idle then, and zero otherwise.
	idleAt time.Time
}

// observe is observeWith for the newest RayCluster.
func (v *viewer) observe(ctx context.Context, filter provider.Filter) ([]provider.Node, error) {
	object, err := v.object.get(ctx)
	if err != nil {
		return nil, err
	}
	if object == nil {
		return v.pods.List(ctx, filter)
	}
	return v.observeWith(ctx, object, filter)
}

// observeWith returns the nodes that match, and records whether it found the operator idle.
func (v *viewer) observeWith(
	ctx context.Context, object *raycluster.Cluster, filter provider.Filter,
) ([]provider.Node, error) {
	current, err := v.compute(ctx, object, filter)
	if err != nil {
		return nil, err
	}
	v.recordOperatorIdle(current.idleAt)
	return current.nodes, nil
}

func (v *viewer) recordOperatorIdle(at time.Time) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if at.After(v.lastIdle) {
		v.lastIdle = at
	}
}

func (v *viewer) operatorLastIdle() time.Time {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.lastIdle
}

// compute returns the view for one version of the RayCluster. It changes nothing.
func (v *viewer) compute(ctx context.Context, object *raycluster.Cluster, filter provider.Filter) (view, error) {
	var idleAt time.Time
	placeholders := func(nodes []provider.Node) []*podcache.Entry {
		now := time.Now()
		lastIdle := v.operatorLastIdle()
		object.MarkWorkersToDelete(nodes)
		// The operator creates no pod in a group until the pods that it deleted there are gone.
		waiting := slices.ContainsFunc(nodes, func(node provider.Node) bool { return now.Before(node.Deadline) })
		if waiting {
			lastIdle = now
		}
		var entries []*podcache.Entry
		for _, pod := range object.Placeholders(nodes, string(v.cluster), lastIdle, now) {
			entries = append(entries, podcache.NewEntry(pod))
		}
		if waiting || len(entries) == 0 {
			idleAt = now
		}
		return entries
	}
	finish := func(nodes []provider.Node) {
		object.MarkWorkersToDelete(nodes)
		object.FillSlices(nodes)
		head := slices.IndexFunc(nodes, func(node provider.Node) bool { return node.Role() == provider.Head })
		if notice, recent := v.object.revertNotice(time.Now()); recent && head >= 0 {
			nodes[head].Tags[provider.TagNotice] = notice
		}
	}
	nodes, err := v.pods.ListWith(ctx, filter, placeholders, finish)
	return view{nodes: nodes, idleAt: idleAt}, err
}
