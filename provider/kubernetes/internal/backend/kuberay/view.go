package kuberay

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podcache"
	"github.com/podscale/podscale/provider/kubernetes/internal/raycluster"
)

// viewer combines the operator's pods and the RayCluster into the cluster's nodes.
type viewer struct {
	cluster names.Cluster
	pods    *podcache.Cache
	object  *objectCache
	// lastIdle is when the operator last had nothing to create, or was waiting for deleted pods to go. A placeholder
	// gets a fault only once the operator has been behind for some time since then. Only trackIdle writes it.
	lastIdle atomic.Pointer[time.Time]
}

func newViewer(cluster names.Cluster, pods *podcache.Cache, object *objectCache) *viewer {
	v := &viewer{cluster: cluster, pods: pods, object: object}
	v.lastIdle.Store(&time.Time{})
	return v
}

// view is the cluster's nodes at one moment.
type view struct {
	nodes []provider.Node
	// idleAt is that moment if the operator was idle then, and zero otherwise.
	idleAt time.Time
}

// list returns the nodes that match, for the newest RayCluster.
func (v *viewer) list(ctx context.Context, filter provider.Filter) ([]provider.Node, error) {
	object, err := v.object.get(ctx)
	if err != nil {
		return nil, err
	}
	if object == nil {
		return v.pods.List(ctx, filter)
	}
	current, err := v.compute(ctx, object, filter)
	return current.nodes, err
}

// trackIdle keeps lastIdle up to date until ctx ends. It reads only the caches, so it makes no request.
func (v *viewer) trackIdle(ctx context.Context) {
	onlyHead := provider.Filter{Tags: map[string]string{provider.TagRole: string(provider.Head)}}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		object, _ := v.object.cached()
		if object == nil {
			return
		}
		// The filter only keeps the result small: idleAt is worked out from all of the nodes.
		if current, err := v.compute(ctx, object, onlyHead); err == nil && !current.idleAt.IsZero() {
			v.lastIdle.Store(&current.idleAt)
		}
	}, viewInterval)
}

// compute returns the view for one version of the RayCluster. It changes nothing.
func (v *viewer) compute(ctx context.Context, object *raycluster.Cluster, filter provider.Filter) (view, error) {
	var idleAt time.Time
	placeholders := func(nodes []provider.Node) []*podcache.Entry {
		now := time.Now()
		lastIdle := *v.lastIdle.Load()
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
