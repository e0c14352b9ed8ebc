package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/raycluster"
)

func (o *operated) change(ctx context.Context, decide func(*raycluster.Edit) error) error {
	o.editing.Lock()
	defer o.editing.Unlock()
	object, err := raycluster.Change(ctx, o.client, o.name, decide)
	if err != nil {
		return err
	}
	return o.observe(object)
}

// create raises a group's replicas once for a request, and then tags as the request's the pods that come of it.
// Those that the operator has not made in good time are returned as unmade, and get no tags.
func (o *operated) create(ctx context.Context, b *batch) ([]provider.Node, error) {
	request := b.request
	if request.Template.Role == provider.Head {
		return nil, provider.Errorf(provider.ErrInvalid, "the operator makes the head of raycluster/%s", o.name)
	}
	before, err := o.cache.List(ctx, provider.Filter{All: true})
	if err != nil {
		return nil, err
	}
	var group raycluster.Group
	err = o.change(ctx, func(edit *raycluster.Edit) error {
		index, key := edit.Find(request.Template.Type), names.Hash(request.ID)
		if index < 0 {
			index = edit.AddGroup(raycluster.NewGroup(b.blueprint.Pod, request.Template.Type, request.Template.Hosts))
		}
		group = edit.Spec.Groups[index]
		replicas := group.Wanted() + request.Count/group.Hosts()
		switch {
		case slices.Contains(edit.Notes.Requests, key):
			before = nil // a repeat: its pods may be there already
			return nil
		case group.Hosts() != max(request.Template.Hosts, 1):
			return provider.Errorf(provider.ErrInvalid, "group %s of raycluster/%s has numOfHosts %d; give its node type the same hosts", group.Name, o.name, group.Hosts())
		case replicas > group.Most() || group.Suspend:
			return provider.Errorf(provider.ErrNoCapacity, "group %s of raycluster/%s cannot have %d replicas: see its maxReplicas and suspend", group.Name, o.name, replicas)
		}
		edit.Notes.Requests = append(edit.Notes.Requests, key)
		edit.Scale(index, replicas, nil)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := o.awaitPods(ctx, group.Name); err != nil {
		return nil, provider.Errorf(provider.ErrIndeterminate, "%v", err)
	}
	var nodes []provider.Node
	err = apierr.Retry(ctx, func(err error) bool { return errors.Is(err, provider.ErrConflict) }, func() (err error) {
		nodes, err = o.claim(ctx, b, group, before) // another process may be claiming too
		return err
	})
	return nodes, err
}

// awaitPods returns when a group lacks no pod, or when the operator is known not to be making them.
func (o *operated) awaitPods(ctx context.Context, group string) error {
	for {
		unmade, err := o.view(ctx, provider.Filter{Tags: map[string]string{raycluster.LabelGroup: group, provider.TagUnmade: "true"}})
		if err != nil || len(unmade) == 0 || unmade[0].Fault != nil {
			return err
		}
		if !pause.For(ctx, 50*time.Millisecond) {
			return ctx.Err()
		}
	}
}

func (o *operated) claim(ctx context.Context, b *batch, group raycluster.Group, before []provider.Node) ([]provider.Node, error) {
	o.editing.Lock()
	defer o.editing.Unlock()
	nodes, err := o.view(ctx, provider.Filter{Tags: map[string]string{raycluster.LabelGroup: group.Name}})
	if err != nil {
		return nil, provider.Errorf(provider.ErrIndeterminate, "%v", err)
	}
	old := map[string]bool{}
	for _, node := range before {
		old[node.ID] = true
	}
	// Its own come first, then the newest that are nobody's, then the unmade. A slice's hosts stay together.
	nodes = slices.DeleteFunc(nodes, func(n provider.Node) bool {
		return cmp.Or(n.Tags[provider.TagRequest], b.request.ID) != b.request.ID || old[n.ID]
	})
	slices.SortStableFunc(nodes, func(x, y provider.Node) int {
		order := cmp.Or(cmp.Compare(y.Tags[provider.TagRequest], x.Tags[provider.TagRequest]), cmp.Compare(x.Tags[provider.TagUnmade], y.Tags[provider.TagUnmade]))
		return cmp.Or(order, cmp.Compare(x.Tags[provider.TagSlice], y.Tags[provider.TagSlice]), y.Created.Compare(x.Created))
	})
	nodes = nodes[:min(len(nodes), b.request.Count)]
	err = o.inParallel(ctx, len(nodes), nil, func(i int) error {
		if nodes[i].Tags[provider.TagUnmade] != "" {
			return nil
		}
		tags := map[string]string{provider.TagRequest: b.request.ID}
		if maps.Copy(tags, b.request.Tags); group.Hosts() > 1 {
			tags[provider.TagSlice] = names.Hash(b.request.ID, strconv.Itoa(i/group.Hosts()))
		}
		return o.equip(ctx, b, &nodes[i], tags)
	})
	return nodes, err
}

// equip gives one of the operator's pods its tags and its own objects.
func (o *operated) equip(ctx context.Context, b *batch, node *provider.Node, tags map[string]string) error {
	if b.blueprint.Service != nil {
		tags[names.LabelNode] = node.ID
	}
	entry, err := o.patchTags(ctx, node.ID, tags)
	if errors.Is(err, provider.ErrNotFound) { // it has died already, and the operator replaces it
		return nil
	} else if err != nil {
		return err
	}
	*node = entry.Copy()
	_, err = b.attach(ctx, entry)
	return err
}

func (o *operated) terminate(ctx context.Context, ids []string) error {
	var workers []string
	for _, id := range ids {
		// The operator deletes whatever pod is named, so only ids that are in the view ever reach it.
		entry, err := o.cache.Lookup(ctx, id)
		if err == nil && entry != nil && entry.Node.Role() == provider.Head {
			err = o.deletePod(ctx, o.c, id, entry.UID)
		} else {
			workers = append(workers, id)
		}
		if err != nil {
			return err
		}
	}
	if len(workers) == 0 {
		return nil
	}
	err := o.change(ctx, func(edit *raycluster.Edit) error {
		nodes, err := o.viewOf(ctx, edit.Cluster, provider.Filter{All: true})
		return cmp.Or(err, edit.Remove(nodes, workers))
	})
	if errors.Is(err, provider.ErrNotFound) {
		return nil
	}
	return err
}
