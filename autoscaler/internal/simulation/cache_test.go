package simulation

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

// cache is a plugin's view of the pods: what its watch has delivered, and the answers to its own requests.
// The world's mutex guards it.
type cache struct {
	pods map[string]podEvent
	// deleted has the pods that are known to be deleted, whatever the watch still delivers.
	deleted map[string]bool
	// goneAt has the last version of each pod that had gone before a catch-up. The watch may not have delivered it yet.
	goneAt map[string]int
	// events are the changes of the view, for those who watch it.
	events  []provider.Event
	changed signal
	stopped bool
	cancel  context.CancelFunc
}

func (k *cache) stop() {
	k.stopped = true
	k.cancel()
	k.changed.fire()
}

// take ignores a state that is older than the one that it has.
func (k *cache) take(e podEvent) {
	if e.version > k.pods[e.node.ID].version {
		if k.deleted[e.node.ID] || e.version <= k.goneAt[e.node.ID] {
			e.node.State = provider.Terminating
			e.node.Ready = false
		}
		k.pods[e.node.ID] = e
		k.events = append(k.events, provider.Event{Node: e.node, Deleted: e.gone})
		k.changed.fire()
	}
}

// markDeleted shows a pod as terminating, and keeps its version so that the watch can still report its end.
func (k *cache) markDeleted(id string) {
	if e, known := k.pods[id]; known && !e.gone && e.node.State != provider.Terminating {
		e.node.State = provider.Terminating
		e.node.Ready = false
		k.pods[id] = e
		k.deleted[id] = true
		k.events = append(k.events, provider.Event{Node: e.node})
		k.changed.fire()
	}
}

func (k *cache) nodes() []provider.Node {
	var nodes []provider.Node
	for _, e := range k.pods {
		if !e.gone {
			e.node.Tags = maps.Clone(e.node.Tags)
			if e.node.Fault != nil {
				e.node.Fault = new(*e.node.Fault)
			}
			nodes = append(nodes, e.node)
		}
	}
	slices.SortFunc(nodes, func(a, b provider.Node) int { return strings.Compare(a.ID, b.ID) })
	return nodes
}

// listPods returns the pods that exist, and how many pod events that reflects.
func (c *client) listPods(ctx context.Context) (pods []podEvent, seen int, err error) {
	var listed []podEvent
	var position int
	err = c.retry(ctx, read("list pods", func() error {
		listed = nil
		for _, p := range c.cluster.pods {
			listed = append(listed, p.event())
		}
		position = len(c.cluster.podEvents)
		return nil
	}))
	c.Lock()
	defer c.Unlock()
	return listed, position, err
}

// startedCache returns the cache, and starts it at its first use.
func (c *client) startedCache(ctx context.Context) (*cache, error) {
	var k *cache
	c.locked(func() { k = c.cache })
	if k != nil {
		return k, nil
	}
	pods, seen, err := c.listPods(ctx)
	c.Lock()
	defer c.Unlock()
	switch {
	case err != nil:
		return nil, errRefused
	case c.dead:
		return nil, errDead
	case c.cache == nil:
		lifetime, cancel := context.WithCancel(context.Background())
		c.cache = &cache{pods: map[string]podEvent{}, deleted: map[string]bool{}, cancel: cancel}
		c.cache.goneAt = map[string]int{}
		for _, e := range pods {
			c.cache.take(e)
		}
		go c.followPods(lifetime, c.cache, seen)
	}
	return c.cache, nil
}

// followPods is the plugin's watch.
func (c *client) followPods(ctx context.Context, k *cache, seen int) {
	for ; ; seen++ {
		if !c.await(ctx, &c.cluster.podsChanged, func() bool { return len(c.cluster.podEvents) > seen }) {
			return
		}
		if !c.watchDelay(ctx, "pods") {
			return
		}
		c.locked(func() { k.take(c.cluster.podEvents[seen]) })
	}
}

// watchDelay waits for as long as one event of a watch takes to arrive.
func (c *client) watchDelay(ctx context.Context, what string) bool {
	c.stagger(what)
	var delay time.Duration
	c.locked(func() {
		d := c.dice(c.name, what)
		delay = max(0, time.Until(c.outageUntil)) + d.between(1, 3*time.Millisecond)
		if c.strikes(d, staleWatch, c.name+" "+what) {
			delay += d.between(0, pick(d, 300*time.Millisecond, 300*time.Millisecond, 2*time.Second, 25*time.Second))
		}
	})
	if !pause.For(ctx, delay) {
		return false
	}
	return c.awaitPlugin(ctx) == nil
}

// await waits until a condition holds, which it tests under the world's mutex.
func (w *world) await(ctx context.Context, changed *signal, holds func() bool) bool {
	for {
		var next <-chan struct{}
		w.locked(func() {
			if !holds() {
				next = changed.next()
			}
		})
		if next == nil {
			return ctx.Err() == nil
		}
		select {
		case <-next:
		case <-ctx.Done():
			return false
		}
	}
}
