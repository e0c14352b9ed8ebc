package providertest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/podscale/podscale/internal/nodefilter"
	"github.com/podscale/podscale/provider"
)

// Memory is an in-memory back end, for testing code that uses a provider. Its nodes are reported as running as soon
// as they are created, but run no process. The zero value is ready for use.
type Memory struct {
	mu       sync.Mutex
	clusters map[string]*memoryCluster
	created  int           // counts the nodes ever created, to give each its own IP address
	changed  chan struct{} // closed and replaced at each change
}

// memoryCluster is the provider for one cluster. The mutex of its Memory guards all of its state.
type memoryCluster struct {
	provider.Unsupported
	*Memory
	name   string
	nodes  map[string]provider.Node
	events []provider.Event // every change so far; each watch keeps its own position
	store  *memoryStore     // nil unless the cluster is up
}

// Open is a [provider.Opener]. Providers for the same cluster share its state.
func (m *Memory) Open(_ context.Context, config provider.Config) (provider.Provider, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.clusters == nil {
		m.clusters = map[string]*memoryCluster{}
		m.changed = make(chan struct{})
	}
	if m.clusters[config.Cluster] == nil {
		m.clusters[config.Cluster] = &memoryCluster{Memory: m, name: config.Cluster, nodes: map[string]provider.Node{}}
	}
	return m.clusters[config.Cluster], nil
}

// broadcast wakes every call that is blocked in await. The caller must hold the mutex.
func (m *Memory) broadcast() {
	close(m.changed)
	m.changed = make(chan struct{})
}

// await calls step with the mutex held, now and after each change, until step returns true.
func (m *Memory) await(ctx context.Context, step func() bool) error {
	for {
		m.mu.Lock()
		done := step()
		changed := m.changed
		m.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *memoryCluster) put(node provider.Node) {
	c.nodes[node.ID] = node
	c.events = append(c.events, provider.Event{Node: node})
	c.broadcast()
}

func (c *memoryCluster) remove(id string) {
	if node, exists := c.nodes[id]; exists {
		delete(c.nodes, id)
		c.events = append(c.events, provider.Event{Node: node, Deleted: true})
		c.broadcast()
	}
}

func cloneNode(node provider.Node) provider.Node {
	node.Tags = maps.Clone(node.Tags)
	return node
}

func (c *memoryCluster) Create(_ context.Context, r provider.CreateRequest) ([]provider.Node, error) {
	if err := r.Validate(); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var nodes []provider.Node
	for index := range r.Count {
		id := fmt.Sprintf("%s-%s-%d", c.name, r.ID, index)
		if _, exists := c.nodes[id]; !exists {
			c.created++
			c.put(c.newNode(id, r, index))
		}
		nodes = append(nodes, cloneNode(c.nodes[id]))
	}
	return nodes, nil
}

// newNode builds the node at an index of a request.
func (c *memoryCluster) newNode(id string, r provider.CreateRequest, index int) provider.Node {
	tags := map[string]string{
		provider.TagCluster:  c.name,
		provider.TagRole:     string(cmp.Or(r.Template.Role, provider.Worker)),
		provider.TagNodeType: r.Template.Type,
		provider.TagRequest:  r.ID,
	}
	maps.Copy(tags, r.Tags)
	if r.Template.Hosts > 1 {
		tags[provider.TagSlice] = fmt.Sprintf("%s-%d", r.ID, index/r.Template.Hosts)
	}
	ip := netip.AddrFrom4([4]byte{127, byte(c.created>>16) + 1, byte(c.created >> 8), byte(c.created)})
	return provider.Node{
		ID:         id,
		InternalIP: ip.String(),
		Tags:       tags,
		State:      provider.Running,
		Ready:      true,
		Created:    time.Now().UTC(),
		Machine:    "memory",
	}
}

func (c *memoryCluster) Terminate(_ context.Context, ids ...string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range ids {
		c.remove(id)
	}
	return nil
}

// TerminateUnplaced implements [provider.UnplacedTerminator]. Every node here has a machine from the start.
func (c *memoryCluster) TerminateUnplaced(_ context.Context, ids ...string) ([]string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return c.nodes[id].ID == "" }), nil
}

func (c *memoryCluster) List(_ context.Context, filter provider.Filter) ([]provider.Node, error) {
	matches, err := nodefilter.Compile(filter)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var nodes []provider.Node
	for _, id := range slices.Sorted(maps.Keys(c.nodes)) {
		if node := c.nodes[id]; matches(node) {
			nodes = append(nodes, cloneNode(node))
		}
	}
	return nodes, nil
}

func (c *memoryCluster) find(id string) (provider.Node, error) {
	node, exists := c.nodes[id]
	if !exists {
		return node, provider.Errorf(provider.ErrNotFound, "cluster %s has no node %q", c.name, id)
	}
	return cloneNode(node), nil
}

func (c *memoryCluster) Get(_ context.Context, id string) (provider.Node, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.find(id)
}

func (c *memoryCluster) SetTags(_ context.Context, id string, tags map[string]string) error {
	if err := provider.CheckUserTags(tags); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	node, err := c.find(id)
	if err != nil {
		return err
	}
	maps.Copy(node.Tags, tags)
	c.put(node)
	return nil
}

func (c *memoryCluster) Watch(ctx context.Context, notify func(provider.Event)) error {
	var events []provider.Event
	c.mu.Lock()
	for _, node := range c.nodes {
		events = append(events, provider.Event{Node: node})
	}
	events = append(events, provider.Event{Synced: true})
	seen := len(c.events)
	c.mu.Unlock()
	for {
		for _, event := range events {
			event.Node = cloneNode(event.Node)
			notify(event)
		}
		err := c.await(ctx, func() bool {
			events = c.events[seen:]
			seen = len(c.events)
			return len(events) > 0
		})
		if err != nil {
			return err
		}
	}
}
