package kuberay

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/backend"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
	"github.com/podscale/podscale/provider/kubernetes/internal/poll"
	"github.com/podscale/podscale/provider/kubernetes/internal/raycluster"
)

const podPollInterval = 50 * time.Millisecond

// Create implements [backend.Backend]. It raises a group's replicas once for each request, and then claims the pods
// that result by tagging them with the request's id. If the operator does not create a pod in time, Create returns a
// placeholder for it, which gets no tags.
func (b *Backend) Create(ctx context.Context, request backend.CreateRequest) ([]provider.Node, error) {
	if request.Template.Role == provider.Head {
		return nil, provider.Errorf(provider.ErrInvalid, "the operator makes the head of raycluster/%s", b.object.name)
	}
	existing, err := b.Cache.List(ctx, provider.Filter{All: true})
	if err != nil {
		return nil, err
	}
	group, repeated, err := b.addReplicas(ctx, request)
	if err != nil {
		return nil, err
	}
	if err := b.awaitPods(ctx, group.Name); err != nil {
		return nil, provider.Errorf(provider.ErrIndeterminate, "%v", err)
	}
	// Pods that existed before this call are skipped. A repeat keeps them, since the first attempt may have made them.
	excluded := map[string]bool{}
	if !repeated {
		for _, node := range existing {
			excluded[node.ID] = true
		}
	}
	// A conflict means that another process has claimed one of the same pods.
	isConflict := func(err error) bool { return errors.Is(err, provider.ErrConflict) }
	var nodes []provider.Node
	err = apierr.Retry(ctx, isConflict, func() (err error) {
		nodes, err = b.claim(ctx, request, group, excluded)
		return err
	})
	return nodes, err
}

// addReplicas raises the replicas of the request's group, and adds the group if it is missing. It changes nothing, and
// reports a repeat, if the RayCluster's annotation shows that this request has raised them before.
func (b *Backend) addReplicas(
	ctx context.Context, request backend.CreateRequest,
) (group raycluster.Group, repeated bool, err error) {
	template := request.Template
	key := names.Hash(request.ID)
	err = b.edit(ctx, func(edit *raycluster.Edit) error {
		index := edit.Find(template.Type)
		if index < 0 {
			index = edit.AddGroup(raycluster.NewGroup(request.Blueprint.Pod, template.Type, template.Hosts))
		}
		group = edit.Spec.Groups[index]
		replicas := group.Wanted() + request.Count/group.Hosts()
		switch {
		case slices.Contains(edit.History.Requests, key):
			repeated = true
			return nil
		case group.Hosts() != max(template.Hosts, 1):
			return provider.Errorf(provider.ErrInvalid,
				"group %s of raycluster/%s has numOfHosts %d; give its node type the same hosts",
				group.Name, b.object.name, group.Hosts())
		case replicas > group.MaxReplicas() || group.Suspend:
			return provider.Errorf(provider.ErrNoCapacity,
				"group %s of raycluster/%s cannot have %d replicas: see its maxReplicas and suspend",
				group.Name, b.object.name, replicas)
		}
		edit.History.Requests = append(edit.History.Requests, key)
		edit.Scale(index, replicas, nil)
		return nil
	})
	return group, repeated, err
}

// awaitPods waits until a group has all of its pods, or until it is clear that the operator is not creating them.
func (b *Backend) awaitPods(ctx context.Context, group string) error {
	filter := provider.Filter{Tags: map[string]string{raycluster.LabelGroup: group, provider.TagUnmade: "true"}}
	return poll.Until(ctx, podPollInterval, func(ctx context.Context) (bool, error) {
		placeholders, err := b.List(ctx, filter)
		return len(placeholders) == 0 || placeholders[0].Fault != nil, err
	})
}

// claim picks the nodes of a request from its group, and tags them as the request's.
func (b *Backend) claim(
	ctx context.Context, request backend.CreateRequest, group raycluster.Group, excluded map[string]bool,
) ([]provider.Node, error) {
	b.editing.Lock()
	defer b.editing.Unlock()
	nodes, err := b.List(ctx, provider.Filter{Tags: map[string]string{raycluster.LabelGroup: group.Name}})
	if err != nil {
		return nil, provider.Errorf(provider.ErrIndeterminate, "%v", err)
	}
	nodes = slices.DeleteFunc(nodes, func(node provider.Node) bool {
		owner := node.Tags[provider.TagRequest]
		return excluded[node.ID] || owner != "" && owner != request.ID
	})
	slices.SortStableFunc(nodes, claimOrder)
	nodes = nodes[:min(len(nodes), request.Count)]

	err = b.client.Writes.Each(ctx, len(nodes), func(i int) error {
		if raycluster.IsPlaceholder(nodes[i]) {
			return nil
		}
		tags := map[string]string{provider.TagRequest: request.ID}
		maps.Copy(tags, request.Tags)
		if group.Hosts() > 1 {
			tags[provider.TagSlice] = names.Hash(request.ID, strconv.Itoa(i/group.Hosts()))
		}
		return b.tagAndAttach(ctx, request.Blueprint, &nodes[i], tags)
	})
	return nodes, err
}

// claimOrder puts the nodes that a request has already claimed first, then unclaimed pods, then placeholders.
// Within each of these the hosts of a slice stay together, and newer nodes come first.
func claimOrder(a, b provider.Node) int {
	return cmp.Or(
		cmp.Compare(b.Tags[provider.TagRequest], a.Tags[provider.TagRequest]),
		cmp.Compare(a.Tags[provider.TagUnmade], b.Tags[provider.TagUnmade]),
		cmp.Compare(a.Tags[provider.TagSlice], b.Tags[provider.TagSlice]),
		b.Created.Compare(a.Created),
	)
}

// tagAndAttach tags one of the operator's pods, updates node to match, and creates the node's attachments.
func (b *Backend) tagAndAttach(
	ctx context.Context, blueprint *podshape.Blueprint, node *provider.Node, tags map[string]string,
) error {
	if blueprint.Service != nil { // The node's Service selects its pod by this label.
		tags[names.LabelNode] = node.ID
	}
	entry, err := b.PatchTags(ctx, node.ID, tags)
	if errors.Is(err, provider.ErrNotFound) { // The pod is gone already, and the operator will replace it.
		return nil
	}
	if err != nil {
		return err
	}
	*node = entry.Copy()
	_, err = b.Attach(ctx, blueprint, entry)
	return err
}
