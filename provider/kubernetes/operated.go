package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/podcache"
	"github.com/podscale/podscale/provider/kubernetes/internal/raycluster"
)

// revertMemory is how long a revert is reported after podscale has set the replicas again.
const revertMemory = 10 * time.Minute

// operated is a cluster whose pods KubeRay makes. This file reads it; operated_write.go changes it.
type operated struct {
	*podProvider
	c      *connection
	name   string
	client dynamic.ResourceInterface
	// editing spares this process's own patches, and its claims on pods, from racing each other.
	editing sync.Mutex

	mu         sync.Mutex
	latest     *raycluster.Cluster // nil if there is no such object
	current    bool                // latest is being kept up by a watch
	whole      time.Time           // see raycluster.Cluster.Unmade
	revert     string
	revertSeen time.Time
}

// follow keeps the object current until ctx ends. Whenever it does not, reads ask the server.
func (o *operated) follow(ctx context.Context) {
	setCurrent := func(current bool) {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.current = current
	}
	for ctx.Err() == nil {
		span, cancel := context.WithTimeout(ctx, watchSpan)
		stream, err := o.c.streamingDynamic.Resource(apply.RayCluster.GroupVersionResource).Namespace(o.c.namespace).Watch(span,
			metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", o.name).String(), ResourceVersion: "0"})
		if err == nil {
			setCurrent(o.fetch(span) == nil)
			for event := range stream.ResultChan() {
				object, ok := event.Object.(*unstructured.Unstructured)
				if !ok || event.Type == watch.Error || event.Type == watch.Deleted {
					break
				}
				setCurrent(o.observe(object) == nil)
			}
			setCurrent(false)
			stream.Stop()
		}
		cancel()
		pause.For(ctx, time.Second)
	}
}

func (o *operated) fetch(ctx context.Context) error {
	object, err := apierr.Fetch(ctx, func() (*unstructured.Unstructured, error) { return o.client.Get(ctx, o.name, metav1.GetOptions{}) })
	if apierrors.IsNotFound(err) {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.latest = nil
		return nil
	} else if err != nil {
		return apierr.Wrap(err, "reading raycluster/%s", o.name)
	}
	return o.observe(object)
}

// observe keeps the newest of what the watch and our own patches have shown.
func (o *operated) observe(object *unstructured.Unstructured) error {
	cluster, err := raycluster.Read(object)
	if err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.latest != nil {
		if order, err := resourceversion.CompareResourceVersion(cluster.ResourceVersion, o.latest.ResourceVersion); err == nil && order <= 0 {
			return nil
		}
		if len(cluster.Notes.Replicas) == 0 { // whoever replaced the object took the notes with it
			cluster.Notes.Replicas = o.latest.Notes.Replicas
		}
	}
	o.latest = cluster
	if revert := cluster.Revert(); revert != "" {
		o.revert, o.revertSeen = revert, time.Now()
	}
	return nil
}

// view returns the nodes that match, with those that the operator has yet to make.
func (o *operated) view(ctx context.Context, filter provider.Filter) ([]provider.Node, error) {
	o.mu.Lock()
	trusted := o.current && o.latest != nil
	o.mu.Unlock()
	if !trusted {
		if err := o.fetch(ctx); err != nil {
			return nil, err
		}
	}
	o.mu.Lock()
	cluster := o.latest
	o.mu.Unlock()
	if cluster == nil {
		return o.cache.List(ctx, filter)
	}
	return o.viewOf(ctx, cluster, filter)
}

func (o *operated) viewOf(ctx context.Context, cluster *raycluster.Cluster, filter provider.Filter) ([]provider.Node, error) {
	return o.cache.ListWith(ctx, filter, func(nodes []provider.Node) []*podcache.Entry {
		o.mu.Lock()
		defer o.mu.Unlock()
		cluster.MarkVictims(nodes)
		// The operator makes nothing in a group until the pods that it deleted there are gone.
		if slices.ContainsFunc(nodes, func(n provider.Node) bool { return time.Now().Before(n.Deadline) }) {
			o.whole = time.Now()
		}
		var unmade []*podcache.Entry
		for _, pod := range cluster.Unmade(nodes, string(o.cluster), o.whole, time.Now()) {
			unmade = append(unmade, podcache.NewEntry(pod))
		}
		if len(unmade) == 0 {
			o.whole = time.Now()
		}
		return unmade
	}, func(nodes []provider.Node) {
		cluster.MarkVictims(nodes)
		cluster.FillSlices(nodes)
		o.mu.Lock()
		defer o.mu.Unlock()
		if i := slices.IndexFunc(nodes, func(n provider.Node) bool { return n.Role() == provider.Head }); i >= 0 && time.Since(o.revertSeen) < revertMemory {
			nodes[i].Tags[provider.TagNotice] = o.revert
		}
	})
}

func (o *operated) get(ctx context.Context, id string) (provider.Node, error) {
	nodes, err := o.view(ctx, provider.Filter{All: true})
	if i := slices.IndexFunc(nodes, func(n provider.Node) bool { return n.ID == id }); i >= 0 {
		return nodes[i], nil
	}
	return provider.Node{}, cmp.Or(err, o.noSuchNode(id))
}

// watch reports the differences between views. It looks after each event of a pod, and now and then for those of the object.
func (o *operated) watch(ctx context.Context, notify func(provider.Event)) error {
	ctx, stop := context.WithCancelCause(ctx)
	var following sync.WaitGroup
	defer following.Wait()
	defer stop(nil)
	var lastWords sync.Map
	changed := make(chan struct{}, 1)
	following.Go(func() {
		stop(o.cache.Watch(ctx, func(event provider.Event) {
			if event.Deleted {
				lastWords.Store(event.Node.ID, event.Node)
			}
			select {
			case changed <- struct{}{}:
			default:
			}
		}))
	})
	var known map[string]provider.Node
	for tick := time.Tick(500 * time.Millisecond); ; {
		nodes, err := o.view(ctx, provider.Filter{All: true})
		if err != nil && !errors.Is(err, context.Canceled) {
			return err
		} else if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		now := map[string]provider.Node{}
		for _, node := range nodes {
			if now[node.ID] = node; !reflect.DeepEqual(node, known[node.ID]) {
				notify(provider.Event{Node: (&podcache.Entry{Node: node}).Copy()})
			}
		}
		for id, node := range known {
			if _, still := now[id]; !still {
				last, _ := lastWords.LoadOrStore(id, node)
				lastWords.Delete(id)
				notify(provider.Event{Node: last.(provider.Node), Deleted: true})
			}
		}
		if known == nil {
			notify(provider.Event{Synced: true})
		}
		known = now
		select {
		case <-changed:
		case <-tick:
		case <-ctx.Done():
		}
	}
}
