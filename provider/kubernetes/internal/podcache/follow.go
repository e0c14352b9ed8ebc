package podcache

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/watchloop"
)

const (
	// pageSize bounds the whole pods that are in memory at once.
	pageSize = 500
	// probation is how long a resumed watch must last to be trusted: one that is refused can look open at first.
	probation = 250 * time.Millisecond
	// longestSilence has room for two of the bookmarks that the server sends each minute.
	longestSilence = 150 * time.Second
)

// plainLists keeps the reflector from streaming its lists: that holds every whole pod until the last has come.
type plainLists struct{ *cache.ListWatch }

func (plainLists) IsWatchListSemanticsUnSupported() bool { return true }

// followPods feeds the store, and tells the cache whenever the feed is broken: the reflector retries in silence.
func (c *Cache) followPods(ctx context.Context) {
	justListed := false
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			list := &internalversion.List{}
			version, err := c.eachPod(ctx, func(pod *corev1.Pod) { list.Items = append(list.Items, NewEntry(pod)) })
			list.ResourceVersion = version
			if justListed = err == nil; err != nil {
				c.setDistrust(apierr.Wrap(err, "listing nodes"))
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = c.selector
			// A watch that outlives the end that the server was asked for is dead.
			ctx, cancel := context.WithTimeout(ctx, time.Duration(*options.TimeoutSeconds)*time.Second+30*time.Second)
			stream, err := c.pods.Watch(ctx, options)
			if err != nil || justListed {
				c.setDistrust(apierr.Wrap(err, "watching nodes"))
			}
			if justListed = false; err != nil {
				cancel()
				return nil, err
			}
			return c.guard(ctx, cancel, stream), nil
		},
	}
	cache.NewReflectorWithOptions(plainLists{source}, &corev1.Pod{}, c.store, cache.ReflectorOptions{
		Name:    "nodes",
		Backoff: &wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 10, Cap: 2 * time.Second},
	}).RunWithContext(ctx)
}

// guard passes a watch's events on, and withdraws trust from its end until the next has proved itself.
func (c *Cache) guard(ctx context.Context, cancel func(), stream watch.Interface) watch.Interface {
	events := make(chan watch.Event)
	guarded := watch.NewProxyWatcher(events)
	c.running.Go(func() {
		defer close(events)
		defer cancel()
		defer stream.Stop()
		for trusted, silence := time.After(probation), time.NewTimer(longestSilence); ; silence.Reset(longestSilence) {
			select {
			case <-guarded.StopChan():
				return
			case <-trusted:
				c.setDistrust(nil)
			case <-silence.C:
				cancel()
			case event, open := <-stream.ResultChan():
				if !open {
					c.setDistrust(apierr.Wrap(apierrors.NewServiceUnavailable("the watch was cut"), "watching nodes"))
					return
				}
				if pod, ok := event.Object.(*corev1.Pod); ok {
					c.adapt(pod)
				} else if event.Type == watch.Error {
					c.setDistrust(apierr.Wrap(apierrors.FromObject(event.Object), "watching nodes"))
				}
				select {
				case events <- event:
				case <-guarded.StopChan():
					return
				case <-ctx.Done():
				}
				if event.Type == watch.Error {
					return
				}
			}
		}
	})
	return guarded
}

// CatchUp has reads see every node that exists now, however far the watch is behind.
func (c *Cache) CatchUp(ctx context.Context) error {
	_, err := c.eachPod(ctx, func(pod *corev1.Pod) { c.RecordWrite(pod) })
	return apierr.Wrap(err, "listing nodes")
}

// eachPod always asks for the newest state. A stale list could miss what a predecessor has just created.
func (c *Cache) eachPod(ctx context.Context, visit func(*corev1.Pod)) (version string, err error) {
	for options := (metav1.ListOptions{LabelSelector: c.selector, Limit: pageSize}); ; {
		page, err := listPage(ctx, c.pods, options)
		if err != nil {
			return "", err
		}
		for i := range page.Items {
			c.adapt(&page.Items[i])
			visit(&page.Items[i])
		}
		if options.Continue = page.Continue; page.Continue == "" {
			return page.ResourceVersion, nil
		}
	}
}

func listPage(ctx context.Context, pods corev1client.PodInterface, options metav1.ListOptions) (*corev1.PodList, error) {
	ctx, cancel := context.WithTimeout(ctx, firstList)
	defer cancel()
	return pods.List(ctx, options)
}

// followMachines watches for the events by which cluster-autoscaler and Karpenter announce a machine for a pod.
// The right to read events is optional, so the watch simply ends if it is forbidden.
func (c *Cache) followMachines(ctx context.Context, events corev1client.EventInterface) {
	for _, reason := range []string{"TriggeredScaleUp", "Nominated"} {
		options := metav1.ListOptions{FieldSelector: "involvedObject.kind=Pod,reason=" + reason, ResourceVersion: "0"}
		loop := watchloop.Loop{
			Open:      func(ctx context.Context) (watch.Interface, error) { return events.Watch(ctx, options) },
			RetryOpen: func(err error) bool { return !apierrors.IsForbidden(err) },
			OnEvent: func(change watch.Event) (bool, error) {
				if event, ok := change.Object.(*corev1.Event); ok {
					c.ExpectMachine(event.InvolvedObject.Name, event.InvolvedObject.UID)
				}
				return false, nil
			},
			Delay:          5 * time.Second,
			DelayFromStart: true,
		}
		c.running.Go(func() { _ = loop.Run(ctx) })
	}
}
