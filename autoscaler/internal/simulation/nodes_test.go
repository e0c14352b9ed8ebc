package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/podscale/podscale/internal/nodefilter"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

// withCache is a call that needs the cache. If the plugin dies meanwhile, the host repeats it on the next one.
func (c *client) withCache(ctx context.Context, method string, body func(*cache) error) error {
	return c.call(ctx, method, func(ctx context.Context) error {
		var earlierErr error
		for {
			k, err := c.startedCache(ctx)
			if err != nil {
				return errors.Join(earlierErr, err)
			}
			err = body(k)
			var hasDied bool
			c.locked(func() { hasDied = k.stopped && !c.dead })
			if !hasDied || method == "Watch" {
				return err
			}
			earlierErr = provider.ErrIndeterminate
		}
	})
}

// changePod makes a request whose answer is a pod, and puts that in the cache.
func (c *client) changePod(ctx context.Context, k *cache, what string, change func(late bool) (*pod, error)) error {
	var answer podEvent
	err := c.retry(ctx, request{what: what, isWrite: true, effect: func(late bool) error {
		p, err := change(late)
		if p != nil {
			answer = p.event()
		}
		return err
	}})
	if err == nil {
		c.locked(func() { k.take(answer) })
	}
	return err
}

func (c *client) Create(ctx context.Context, r provider.CreateRequest) (nodes []provider.Node, err error) {
	if err := r.Validate(); err != nil {
		return nil, err
	}
	err = c.withCache(ctx, "Create", func(k *cache) error {
		record, err := c.getRecord(ctx)
		if err != nil && (fenceOf(ctx).Incarnation != "" || !errors.Is(err, provider.ErrNotFound)) {
			return err
		}
		create := func(index int) error { return c.createPod(ctx, k, c.newPod(r, index, record.Incarnation)) }
		// One node goes first, as in the real plugin.
		err = parallel(min(r.Count, 1), create)
		if err == nil && r.Count > 1 {
			err = parallel(r.Count-1, func(i int) error { return create(i + 1) })
		}
		c.locked(func() { nodes = k.nodes() })
		nodes = slices.DeleteFunc(nodes, func(n provider.Node) bool { return n.Tags[provider.TagRequest] != r.ID })
		return err
	})
	return nodes, err
}

func (c *client) newPod(r provider.CreateRequest, index int, owner string) *pod {
	tags := map[string]string{
		provider.TagCluster:  c.cluster.name,
		provider.TagRole:     string(cmp.Or(r.Template.Role, provider.Worker)),
		provider.TagNodeType: r.Template.Type,
		provider.TagRequest:  r.ID,
	}
	maps.Copy(tags, r.Tags)
	if r.Template.Hosts > 1 {
		tags[provider.TagSlice] = fmt.Sprintf("%s-%d", r.ID, index/r.Template.Hosts)
	}
	id := fmt.Sprintf("%s-%.8s-%d", r.Template.Type, r.ID, index)
	return &pod{Node: provider.Node{ID: id, Tags: tags}, owner: owner, template: string(r.Template.Config)}
}

func (c *client) createPod(ctx context.Context, k *cache, wanted *pod) error {
	var known bool
	c.locked(func() { known = k.pods[wanted.ID].version > 0 && !k.pods[wanted.ID].gone })
	if known {
		return nil
	}
	err := c.changePod(ctx, k, "create "+wanted.ID, func(late bool) (*pod, error) {
		if existing, _ := c.cluster.find(wanted.ID); existing != nil {
			return existing, nil
		}
		p := new(*wanted)
		p.late = late
		if err := c.cluster.addPod(p); err != nil {
			return nil, err
		}
		c.note("%s creates %s", c.name, p.ID)
		if c.cluster.checker != nil {
			c.cluster.checker.podCreated(p, c.process)
		}
		return p, nil
	})
	if errors.Is(err, errNoAnswer) {
		return provider.Errorf(provider.ErrIndeterminate, "pod %s may or may not exist", wanted.ID)
	}
	return err
}

func (c *client) Terminate(ctx context.Context, ids ...string) error {
	return c.withCache(ctx, "Terminate", func(k *cache) error {
		return parallel(len(ids), func(i int) error { return c.deletePod(ctx, k, ids[i]) })
	})
}

func (c *client) TerminateUnplaced(ctx context.Context, ids ...string) (placed []string, err error) {
	isPlaced := make([]bool, len(ids))
	err = c.withCache(ctx, "Terminate", func(k *cache) error {
		return parallel(len(ids), func(i int) error {
			err := c.deletePodIf(ctx, k, ids[i], func(p *pod) bool { return p.Machine == "" })
			isPlaced[i] = errors.Is(err, errChanged)
			if isPlaced[i] {
				return nil
			}
			return err
		})
	})
	for i, id := range ids {
		if isPlaced[i] {
			placed = append(placed, id)
		}
	}
	return placed, err
}

func (c *client) deletePod(ctx context.Context, k *cache, id string) error {
	return c.deletePodIf(ctx, k, id, func(*pod) bool { return true })
}

// deletePodIf fails with errChanged if the pod does not meet a precondition.
func (c *client) deletePodIf(ctx context.Context, k *cache, id string, holds func(*pod) bool) error {
	err := c.changePod(ctx, k, "delete "+id, func(late bool) (*pod, error) {
		p, _ := c.cluster.find(id)
		if p == nil || p.State == provider.Terminating {
			return p, nil
		}
		if !holds(p) {
			return nil, errChanged
		}
		c.note("%s deletes %s", c.name, id)
		if c.cluster.checker != nil {
			c.cluster.checker.podDeleted(p, c.process, late)
		}
		c.cluster.deletePod(p)
		return p, nil
	})
	if err == nil {
		c.locked(func() { k.markDeleted(id) })
	}
	return err
}

func (c *client) List(ctx context.Context, filter provider.Filter) (nodes []provider.Node, err error) {
	matches, err := nodefilter.Compile(filter)
	if err != nil {
		return nil, err
	}
	err = c.withCache(ctx, "List", func(k *cache) error {
		c.locked(func() { nodes = k.nodes() })
		return nil
	})
	return slices.DeleteFunc(nodes, func(node provider.Node) bool { return !matches(node) }), err
}

func (c *client) Get(ctx context.Context, id string) (provider.Node, error) {
	nodes, err := c.List(ctx, provider.Filter{All: true})
	i := slices.IndexFunc(nodes, func(node provider.Node) bool { return node.ID == id })
	if i < 0 {
		return provider.Node{}, cmp.Or(err, provider.Errorf(provider.ErrNotFound, "there is no node %s", id))
	}
	return nodes[i], nil
}

func (c *client) SetTags(ctx context.Context, id string, tags map[string]string) error {
	if err := provider.CheckUserTags(tags); err != nil {
		return err
	}
	return c.withCache(ctx, "SetTags", func(k *cache) error {
		return c.changePod(ctx, k, "tag "+id, func(bool) (*pod, error) {
			p, _ := c.cluster.find(id)
			if p == nil {
				return nil, provider.Errorf(provider.ErrNotFound, "there is no node %s", id)
			}
			p.Tags = maps.Clone(p.Tags)
			maps.Copy(p.Tags, tags)
			c.cluster.publish(p)
			return p, nil
		})
	})
}

func (c *client) Watch(ctx context.Context, notify func(provider.Event)) error {
	return c.withCache(ctx, "Watch", func(k *cache) error {
		var events []provider.Event
		var seen int
		c.locked(func() {
			for _, node := range k.nodes() {
				events = append(events, provider.Event{Node: node})
			}
			events = append(events, provider.Event{Synced: true})
			seen = len(k.events)
		})
		for {
			for _, event := range events {
				if !c.deliver(ctx) {
					return ctx.Err()
				}
				notify(event)
			}
			if !c.await(ctx, &k.changed, func() bool { return len(k.events) > seen || k.stopped }) {
				return ctx.Err()
			}
			var broken bool
			c.locked(func() {
				events = k.events[seen:]
				seen = len(k.events)
				broken = k.stopped || c.strikes(c.dice(c.name, "Watch"), cutWatch, c.name+" nodes")
			})
			if broken {
				return errRefused
			}
		}
	})
}

// deliver waits for as long as one message from the plugin takes to reach the host.
func (c *client) deliver(ctx context.Context) bool {
	arrived := pause.For(ctx, c.dice(c.name, "deliver").between(1, 50*time.Microsecond))
	c.host.awaitAwake()
	return arrived
}

func (c *client) CatchUp(ctx context.Context) error {
	return c.withCache(ctx, "CatchUp", func(k *cache) error {
		pods, seen, err := c.listPods(ctx)
		if err != nil {
			return err
		}
		c.locked(func() {
			for _, e := range pods {
				k.take(e)
			}
			for _, e := range c.cluster.podEvents[:seen] {
				if e.gone && k.pods[e.node.ID].version < e.version {
					k.markDeleted(e.node.ID)
					k.goneAt[e.node.ID] = e.version
				}
			}
		})
		return nil
	})
}
