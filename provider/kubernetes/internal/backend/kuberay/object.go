package kuberay

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/raycluster"
	"github.com/podscale/podscale/provider/kubernetes/internal/watchloop"
)

// revertNoticeDuration is how long a revert is still reported after podscale has set the replicas again.
const revertNoticeDuration = 10 * time.Minute

// objectCache holds the newest version of the RayCluster that a watch, a read or one of our patches has returned.
type objectCache struct {
	client *kube.Client
	name   string

	mu     sync.Mutex
	latest *raycluster.Cluster // nil if the object does not exist
	synced bool                // true while a watch keeps latest up to date
	// revert describes the last time that something else changed the replicas, and revertSeen is when that was seen.
	revert     string
	revertSeen time.Time
}

// get returns the RayCluster, or nil if it does not exist. It asks the API server unless the watch has the object.
func (c *objectCache) get(ctx context.Context) (*raycluster.Cluster, error) {
	if cluster, synced := c.cached(); synced && cluster != nil {
		return cluster, nil
	}
	if err := c.refresh(ctx); err != nil {
		return nil, err
	}
	cluster, _ := c.cached()
	return cluster, nil
}

func (c *objectCache) cached() (cluster *raycluster.Cluster, synced bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latest, c.synced
}

// revertNotice returns the message about a recent revert. It reports false if there was none.
func (c *objectCache) revertNotice(now time.Time) (string, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.revert, now.Sub(c.revertSeen) < revertNoticeDuration
}

// watch keeps the cache up to date until ctx ends.
func (c *objectCache) watch(ctx context.Context) {
	objects := c.client.StreamingDynamic.Resource(apply.RayCluster.GroupVersionResource).Namespace(c.client.Namespace)
	// No failure ends the loop. While the cache is not synced, each read asks the API server and reports the error.
	_ = watchloop.Loop{
		Open: func(ctx context.Context) (watch.Interface, error) {
			return objects.Watch(ctx, kube.WatchOne(c.name))
		},
		RetryOpen: func(error) bool { return true },
		OnOpen: func(ctx context.Context) error {
			err := c.refresh(ctx)
			c.setSynced(err == nil)
			return nil
		},
		OnEvent: func(event watch.Event) (bool, error) {
			object, ok := event.Object.(*unstructured.Unstructured)
			if !ok || event.Type == watch.Error || event.Type == watch.Deleted {
				return true, nil
			}
			err := c.update(object)
			c.setSynced(err == nil)
			return false, nil
		},
		OnClose: func() { c.setSynced(false) },
		Timeout: kube.WatchTimeout,
		Delay:   time.Second,
	}.Run(ctx)
}

func (c *objectCache) setSynced(synced bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.synced = synced
}

// refresh reads the RayCluster from the API server into the cache.
func (c *objectCache) refresh(ctx context.Context) error {
	object, err := c.client.Get(ctx, apply.RayCluster, c.name)
	if apierrors.IsNotFound(err) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.latest = nil
		return nil
	}
	if err != nil {
		return apierr.Wrap(err, "reading raycluster/%s", c.name)
	}
	return c.update(object)
}

// update stores a version of the RayCluster, unless the cache has a newer one.
func (c *objectCache) update(object *unstructured.Unstructured) error {
	cluster, err := raycluster.Read(object)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.latest != nil {
		order, err := resourceversion.CompareResourceVersion(cluster.ResourceVersion, c.latest.ResourceVersion)
		if err == nil && order <= 0 {
			return nil
		}
		// Whoever replaces the whole object also removes podscale's annotation, which is needed to notice a revert.
		if len(cluster.History.Replicas) == 0 {
			cluster.History.Replicas = c.latest.History.Replicas
		}
	}
	c.latest = cluster
	if revert := cluster.Revert(); revert != "" {
		c.revert = revert
		c.revertSeen = time.Now()
	}
	return nil
}
