// Package podcache answers reads of a cluster's nodes from one watch, and sees every write that was acknowledged.
package podcache

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/podscale/podscale/provider"
)

const (
	// recovery is how long a read waits for a watch that has just broken.
	recovery = 3 * time.Second
	// firstList is how long a read waits for a list that has not failed yet.
	firstList = time.Minute
	// maxBacklog bounds the events that wait for a slow watcher.
	maxBacklog = 200_000
)

var errNotListed = provider.Errorf(provider.ErrUnavailable, "listing nodes: the API server has not answered")

// Cache holds one cluster's nodes.
type Cache struct {
	*store
	pods     corev1client.PodInterface
	selector string
	adapt    func(*corev1.Pod) bool
	done     <-chan struct{}
	running  sync.WaitGroup

	// Guarded by the store's lock.
	watchers      map[*watcher]bool
	watchMachines func() // starts the watch on events; nil once it has
	staleErr      error  // why the contents may be stale
	staleSince    time.Time
	trustChanged  chan struct{}
}

type watcher struct {
	backlog []provider.Event
	wake    chan struct{}
}

// Start begins to watch the pods that a selector matches, until ctx ends. adapt may change each before it is read.
func Start(ctx context.Context, pods corev1client.PodInterface, events corev1client.EventInterface, selector string, adapt func(*corev1.Pod) bool) *Cache {
	c := &Cache{pods: pods, selector: selector, adapt: adapt, done: ctx.Done(), watchers: map[*watcher]bool{}, staleErr: errNotListed, trustChanged: make(chan struct{})}
	c.store = newStore(c.publish)
	c.watchMachines = func() { c.followMachines(ctx, events) }
	c.running.Go(func() { c.followPods(ctx) })
	return c
}

// Wait returns when the cache's watches have ended.
func (c *Cache) Wait() { c.running.Wait() }

func (c *Cache) publish(event provider.Event) {
	if fault := event.Node.Fault; c.watchMachines != nil && fault != nil && fault.Kind == provider.Unschedulable {
		c.watchMachines()
		c.watchMachines = nil
	}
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

func (c *Cache) setDistrust(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil && (c.staleErr == nil || errors.Is(c.staleErr, errNotListed)) {
		c.staleSince = time.Now()
	}
	c.staleErr = err
	close(c.trustChanged)
	c.trustChanged = make(chan struct{})
}

// read runs visit under the lock once the contents can be trusted, or says why they cannot.
func (c *Cache) read(ctx context.Context, visit func()) error {
	for start := time.Now(); ; {
		c.mu.Lock()
		staleErr, giveUp, changed := c.staleErr, c.staleSince.Add(recovery), c.trustChanged
		if staleErr == nil {
			visit()
		}
		c.mu.Unlock()
		if errors.Is(staleErr, errNotListed) {
			giveUp = start.Add(firstList)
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

// Lookup returns the entry under a name, or nil.
func (c *Cache) Lookup(ctx context.Context, name string) (entry *Entry, err error) {
	err = c.read(ctx, func() { entry = c.view(name) })
	return entry, err
}

// List returns the nodes that match, ordered by id.
func (c *Cache) List(ctx context.Context, filter provider.Filter) ([]provider.Node, error) {
	matches, err := compile(filter)
	if err != nil {
		return nil, err
	}
	var entries []*Entry
	if err := c.read(ctx, func() { c.each(func(e *Entry) { entries = append(entries, e) }) }); err != nil {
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

// ListWith is List over the nodes and those that more adds to them. finish may change any of them first.
func (c *Cache) ListWith(ctx context.Context, filter provider.Filter, more func([]provider.Node) []*Entry, finish func([]provider.Node)) ([]provider.Node, error) {
	matches, err := compile(filter)
	if err != nil {
		return nil, err
	}
	var entries []*Entry
	var nodes []provider.Node
	if err := c.read(ctx, func() { c.each(func(e *Entry) { entries, nodes = append(entries, e), append(nodes, e.Node) }) }); err != nil {
		return nil, err
	}
	entries, nodes = append(entries, more(nodes)...), nil
	slices.SortFunc(entries, func(a, b *Entry) int { return cmp.Compare(a.Node.ID, b.Node.ID) })
	for _, entry := range entries {
		nodes = append(nodes, entry.Copy())
	}
	finish(nodes)
	var matching []provider.Node
	for i, entry := range entries {
		finished := *entry
		if finished.Node = nodes[i]; matches(&finished) {
			matching = append(matching, nodes[i])
		}
	}
	return matching, nil
}

// Watch implements [provider.NodeProvider.Watch].
func (c *Cache) Watch(ctx context.Context, notify func(provider.Event)) error {
	w := &watcher{wake: make(chan struct{}, 1)}
	if err := c.read(ctx, func() {
		c.each(func(e *Entry) { w.backlog = append(w.backlog, provider.Event{Node: e.Node}) })
		w.backlog, c.watchers[w] = append(w.backlog, provider.Event{Synced: true}), true
	}); err != nil {
		return err
	}
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.watchers, w)
	}()
	for {
		var events []provider.Event
		var trustChanged <-chan struct{}
		if err := c.read(ctx, func() { events, w.backlog, trustChanged = w.backlog, nil, c.trustChanged }); err != nil {
			return err
		}
		if len(events) > maxBacklog {
			return provider.Errorf(provider.ErrUnavailable, "watching nodes: the watcher fell %d events behind", maxBacklog)
		}
		for _, event := range events {
			event.Node = (&Entry{Node: event.Node}).Copy()
			notify(event)
		}
		select {
		case <-w.wake:
		case <-trustChanged:
		case <-c.done:
			return provider.Errorf(provider.ErrUnavailable, "the provider is closed")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
