package podcache

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/kubeapi"
)

const (
	// pageSize bounds the number of complete pods that are in memory at once.
	pageSize = 500
	// watchSettleTime is how long a resumed watch must stay open before the cache counts as current again.
	// A watch that the API server rejects can look open at first.
	watchSettleTime = 250 * time.Millisecond
	// watchIdleTimeout ends a watch that delivers nothing. It allows for two of the bookmarks that the API server sends
	// every minute.
	watchIdleTimeout = 150 * time.Second
	// watchTimeoutMargin is how long a watch may outlast the timeout that the API server was given. After that, the
	// connection must be dead.
	watchTimeoutMargin = 30 * time.Second
)

// pagedListWatch makes the reflector list pods in pages instead of streaming the list. Streaming would keep every
// complete pod in memory until the last one has arrived.
type pagedListWatch struct{ *cache.ListWatch }

func (pagedListWatch) IsWatchListSemanticsUnSupported() bool { return true }

// followPods fills the store from a reflector until ctx ends. The reflector retries without reporting its failures,
// so the list and watch functions themselves mark the cache as stale.
func (c *Cache) followPods(ctx context.Context) {
	justListed := false
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			list := &internalversion.List{}
			version, err := c.eachPod(ctx, func(pod *corev1.Pod) { list.Items = append(list.Items, NewEntry(pod)) })
			list.ResourceVersion = version
			justListed = err == nil
			if err != nil {
				c.setStale(apierr.Wrap(err, "listing nodes"))
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = c.selector
			serverTimeout := time.Duration(*options.TimeoutSeconds) * time.Second
			ctx, cancel := context.WithTimeout(ctx, serverTimeout+watchTimeoutMargin)
			stream, err := c.pods.Watch(ctx, options)
			followsList := justListed
			justListed = false
			if err != nil {
				c.setStale(apierr.Wrap(err, "watching nodes"))
				cancel()
				return nil, err
			}
			if followsList {
				c.setStale(nil)
			}
			return c.monitor(ctx, cancel, stream), nil
		},
	}
	cache.NewReflectorWithOptions(pagedListWatch{source}, &corev1.Pod{}, c.store, cache.ReflectorOptions{
		Name: "nodes",
		Backoff: &wait.Backoff{
			Duration: 100 * time.Millisecond,
			Factor:   2,
			Jitter:   0.5,
			Steps:    10,
			Cap:      2 * time.Second,
		},
	}).RunWithContext(ctx)
}

// monitor passes a watch's events on to the reflector. It marks the cache as current once the watch has lasted for
// watchSettleTime, and as stale when the watch fails or ends.
func (c *Cache) monitor(ctx context.Context, cancel func(), stream watch.Interface) watch.Interface {
	events := make(chan watch.Event)
	proxy := watch.NewProxyWatcher(events)
	c.running.Go(func() {
		defer close(events)
		defer cancel()
		defer stream.Stop()
		settled := time.After(watchSettleTime)
		idle := time.NewTimer(watchIdleTimeout)
		for {
			select {
			case <-proxy.StopChan():
				return
			case <-settled:
				c.setStale(nil)
			case <-idle.C:
				cancel()
			case event, open := <-stream.ResultChan():
				if !open {
					c.setStale(apierr.Wrap(apierrors.NewServiceUnavailable("the watch was cut"), "watching nodes"))
					return
				}
				if pod, ok := event.Object.(*corev1.Pod); ok {
					c.adapt(pod)
				} else if event.Type == watch.Error {
					c.setStale(apierr.Wrap(apierrors.FromObject(event.Object), "watching nodes"))
				}
				select {
				case events <- event:
				case <-proxy.StopChan():
					return
				case <-ctx.Done():
				}
				if event.Type == watch.Error {
					return
				}
			}
			idle.Reset(watchIdleTimeout)
		}
	})
	return proxy
}

// CatchUp makes reads show the nodes that exist now, however far the watch lags. Those that have gone are shown as
// terminating until the watch reports them.
func (c *Cache) CatchUp(ctx context.Context) error {
	exists := map[types.UID]bool{}
	version, err := c.eachPod(ctx, func(pod *corev1.Pod) {
		c.RecordWrite(pod)
		exists[pod.UID] = true
	})
	if err != nil {
		return apierr.Wrap(err, "listing nodes")
	}
	c.markAbsent(exists, version)
	return nil
}

// eachPod visits the pods, and returns the list's resource version. It always asks for the newest state, because a
// list from the API server's cache could miss a pod that the previous leader has just created.
func (c *Cache) eachPod(ctx context.Context, visit func(*corev1.Pod)) (version string, err error) {
	options := metav1.ListOptions{LabelSelector: c.selector, Limit: pageSize}
	for {
		page, err := listPage(ctx, c.pods, options)
		if err != nil {
			return "", err
		}
		for i := range page.Items {
			c.adapt(&page.Items[i])
			visit(&page.Items[i])
		}
		if page.Continue == "" {
			return page.ResourceVersion, nil
		}
		options.Continue = page.Continue
	}
}

func listPage(ctx context.Context, pods kubeapi.Pods, opts metav1.ListOptions) (*corev1.PodList, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	return pods.List(ctx, opts)
}
