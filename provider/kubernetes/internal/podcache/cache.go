// Package podcache serves reads of a cluster's nodes from a single watch on its pods.
// Reads also reflect every write of this process that the API server has acknowledged, even if the watch is behind.
package podcache

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/kubeapi"
)

const (
	// recoveryTimeout is how long reads wait for a broken watch to be restored before they fail.
	recoveryTimeout = 3 * time.Second
	// listTimeout bounds each page of a list of pods, and how long a read waits for the first list.
	listTimeout = time.Minute
	// maxBacklog is the most events that are queued for a slow watcher.
	maxBacklog = 200_000
)

var errNotListed = provider.Errorf(provider.ErrUnavailable, "listing nodes: the API server has not answered")

// Cache holds one cluster's nodes.
type Cache struct {
	*store
	pods     kubeapi.Pods
	selector string
	adapt    func(*corev1.Pod) bool
	done     <-chan struct{}
	running  sync.WaitGroup
	// listed is closed once the pods have been listed, and explained once the Events of those that wait are known.
	listed, explained chan struct{}
	closeListed       func()

	// The store's lock guards these fields.
	watchers     map[*watcher]bool
	staleErr     error // why the contents may be stale; nil if they are current
	staleSince   time.Time
	staleChanged chan struct{} // closed and replaced whenever staleErr is set
}

type watcher struct {
	backlog []provider.Event
	wake    chan struct{}
}

// Start returns a cache that watches the pods that a selector matches, until ctx ends.
// The cache calls adapt on each pod before reading it, and adapt may change the pod.
func Start(
	ctx context.Context,
	pods kubeapi.Pods,
	events kubeapi.Events,
	selector string,
	adapt func(*corev1.Pod) bool,
) *Cache {
	c := &Cache{
		pods:         pods,
		selector:     selector,
		adapt:        adapt,
		done:         ctx.Done(),
		listed:       make(chan struct{}),
		explained:    make(chan struct{}),
		watchers:     map[*watcher]bool{},
		staleErr:     errNotListed,
		staleChanged: make(chan struct{}),
	}
	c.store = newStore(c.publish)
	c.closeListed = sync.OnceFunc(func() { close(c.listed) })
	c.running.Go(func() { c.followPods(ctx) })
	c.running.Go(func() { c.followEvents(ctx, events) })
	return c
}

// Wait returns when the cache's watches have ended.
func (c *Cache) Wait() { c.running.Wait() }

// publish queues an event for every watcher. The caller holds the lock.
func (c *Cache) publish(event provider.Event) {
	for w := range c.watchers {
		if len(w.backlog) <= maxBacklog {
			w.backlog = append(w.backlog, event)
		}
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
}

// setStale records why the contents may be stale, or that they are current if err is nil.
func (c *Cache) setStale(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil && (c.staleErr == nil || errors.Is(c.staleErr, errNotListed)) {
		c.staleSince = time.Now()
	}
	if err == nil {
		c.closeListed()
	}
	c.staleErr = err
	close(c.staleChanged)
	c.staleChanged = make(chan struct{})
}

// read waits until the contents are current, and then runs visit under the lock.
// If they stay stale, it returns the reason.
func (c *Cache) read(ctx context.Context, visit func()) error {
	for start := time.Now(); ; {
		c.mu.Lock()
		staleErr := c.staleErr
		giveUp := c.staleSince.Add(recoveryTimeout)
		changed := c.staleChanged
		if staleErr == nil {
			visit()
		}
		c.mu.Unlock()
		if errors.Is(staleErr, errNotListed) {
			giveUp = start.Add(listTimeout)
		}
		if !errors.Is(staleErr, provider.ErrUnavailable) {
			return staleErr
		}
		select {
		case <-changed:
		case <-time.After(time.Until(giveUp)):
			return staleErr
		case <-c.done:
			return provider.Errorf(provider.ErrUnavailable, "the provider is closed")
		case <-ctx.Done():
			return provider.Errorf(ctx.Err(), "%w", staleErr)
		}
	}
}

// Lookup returns the entry of the pod with a name, or nil.
func (c *Cache) Lookup(ctx context.Context, name string) (entry *Entry, err error) {
	lookUp := func() { entry = c.view(name) }
	err = c.read(ctx, lookUp)
	if entry != nil && entry.wait != nil {
		err = c.readExplained(ctx, lookUp)
	}
	return entry, err
}

// List returns the nodes that match, ordered by id.
func (c *Cache) List(ctx context.Context, filter provider.Filter) ([]provider.Node, error) {
	matches, err := compileFilter(filter)
	if err != nil {
		return nil, err
	}
	var entries []*Entry
	collect := func(e *Entry) { entries = append(entries, e) }
	if err := c.readExplained(ctx, func() { c.each(collect) }); err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e *Entry) bool { return !matches(e) })
	slices.SortFunc(entries, func(a, b *Entry) int { return cmp.Compare(a.Node.ID, b.Node.ID) })
	nodes := make([]provider.Node, len(entries))
	for i, entry := range entries {
		nodes[i] = entry.Copy()
	}
	return nodes, nil
}

// ListWith is like List, with two hooks that run before the filter. more is given the cached nodes and returns
// extra entries. finish is given all the nodes, and may change them.
func (c *Cache) ListWith(
	ctx context.Context,
	filter provider.Filter,
	more func([]provider.Node) []*Entry,
	finish func([]provider.Node),
) ([]provider.Node, error) {
	matches, err := compileFilter(filter)
	if err != nil {
		return nil, err
	}
	var entries []*Entry
	var nodes []provider.Node
	collect := func(e *Entry) {
		entries = append(entries, e)
		nodes = append(nodes, e.Node)
	}
	if err := c.readExplained(ctx, func() { c.each(collect) }); err != nil {
		return nil, err
	}
	entries = append(entries, more(nodes)...)
	nodes = nil
	slices.SortFunc(entries, func(a, b *Entry) int { return cmp.Compare(a.Node.ID, b.Node.ID) })
	for _, entry := range entries {
		nodes = append(nodes, entry.Copy())
	}
	finish(nodes)
	var matching []provider.Node
	for i, entry := range entries {
		finished := *entry
		finished.Node = nodes[i]
		if matches(&finished) {
			matching = append(matching, nodes[i])
		}
	}
	return matching, nil
}

// Watch implements [provider.NodeProvider.Watch].
func (c *Cache) Watch(ctx context.Context, notify func(provider.Event)) error {
	w := &watcher{wake: make(chan struct{}, 1)}
	subscribe := func() {
		c.each(func(e *Entry) { w.backlog = append(w.backlog, provider.Event{Node: e.Node}) })
		w.backlog = append(w.backlog, provider.Event{Synced: true})
		c.watchers[w] = true
	}
	if err := c.read(ctx, subscribe); err != nil {
		return err
	}
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.watchers, w)
	}()
	for {
		var events []provider.Event
		var staleChanged <-chan struct{}
		takeBacklog := func() {
			events = w.backlog
			w.backlog = nil
			staleChanged = c.staleChanged
		}
		if err := c.read(ctx, takeBacklog); err != nil {
			return err
		}
		if len(events) > maxBacklog {
			return provider.Errorf(provider.ErrUnavailable,
				"watching nodes: the watcher fell %d events behind", maxBacklog)
		}
		for _, event := range events {
			event.Node = (&Entry{Node: event.Node}).Copy()
			notify(event)
		}
		select {
		case <-w.wake:
		case <-staleChanged:
		case <-c.done:
			return provider.Errorf(provider.ErrUnavailable, "the provider is closed")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
