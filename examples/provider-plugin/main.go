// Command podscale-provider-rack is an example of a custom provider. It lends out machines from a fixed list, and
// records them in a file, the ledger. It implements enough for `podscale nodes`, using only podscale's public packages.
package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/podscale/podscale/plugin"
	"github.com/podscale/podscale/provider"
)

func main() { plugin.Serve(open) }

// rack is the provider. Its exported fields are read from the cluster file's provider block. The embedded
// Unsupported supplies the methods that rack does not implement.
type rack struct {
	provider.Unsupported `yaml:"-"`
	Ledger               string
	Machines             []string
	cluster              string
}

func open(_ context.Context, config provider.Config) (provider.Provider, error) {
	r := &rack{cluster: config.Cluster}
	err := yaml.Unmarshal(config.Settings, r)
	if err != nil || r.Ledger == "" {
		return nil, provider.Errorf(provider.ErrInvalid,
			"the provider block needs a ledger file and a list of machines")
	}
	return r, nil
}

func (r *rack) Create(_ context.Context, request provider.CreateRequest) (nodes []provider.Node, err error) {
	if err := request.Validate(); err != nil {
		return nil, err
	}
	err = r.withLedger(func(lent ledger) error {
		for index := range request.Count {
			// The id depends only on the request, so a retried request creates no extra nodes.
			id := fmt.Sprintf("%s-%s-%d", r.cluster, request.ID, index)
			if _, exists := lent[id]; !exists {
				free := slices.IndexFunc(r.Machines, func(machine string) bool { return !lent.inUse(machine) })
				if free < 0 {
					return provider.Errorf(provider.ErrNoCapacity, "all %d machines are lent out", len(r.Machines))
				}
				lent[id] = provider.Node{
					ID:         id,
					InternalIP: r.Machines[free],
					Machine:    r.Machines[free],
					Tags:       r.tags(request),
					State:      provider.Running,
					Ready:      true,
					Created:    time.Now(),
				}
			}
			nodes = append(nodes, lent[id])
		}
		return nil
	})
	return nodes, err
}

func (r *rack) tags(request provider.CreateRequest) map[string]string {
	tags := map[string]string{
		provider.TagCluster:  r.cluster,
		provider.TagNodeType: request.Template.Type,
		provider.TagRequest:  request.ID,
		provider.TagRole:     string(cmp.Or(request.Template.Role, provider.Worker)),
	}
	maps.Copy(tags, request.Tags)
	return tags
}

func (r *rack) owns(node provider.Node) bool { return node.Tags[provider.TagCluster] == r.cluster }

func (r *rack) Terminate(_ context.Context, ids ...string) error {
	return r.withLedger(func(lent ledger) error {
		maps.DeleteFunc(lent, func(id string, node provider.Node) bool {
			return r.owns(node) && slices.Contains(ids, id)
		})
		return nil
	})
}

func (r *rack) List(_ context.Context, filter provider.Filter) (nodes []provider.Node, err error) {
	if filter.LabelSelector != "" || filter.FieldSelector != "" {
		return nil, provider.Errorf(provider.ErrUnsupported, "a rack is searched by tags only")
	}
	err = r.withLedger(func(lent ledger) error {
		for _, id := range slices.Sorted(maps.Keys(lent)) {
			if r.owns(lent[id]) && hasTags(lent[id], filter.Tags) {
				nodes = append(nodes, lent[id])
			}
		}
		return nil
	})
	return nodes, err
}

func hasTags(node provider.Node, tags map[string]string) bool {
	for key, want := range tags {
		if have, set := node.Tags[key]; !set || have != want {
			return false
		}
	}
	return true
}

func (r *rack) withNode(id string, use func(provider.Node)) error {
	return r.withLedger(func(lent ledger) error {
		if !r.owns(lent[id]) {
			return provider.Errorf(provider.ErrNotFound, "cluster %s has no node %q", r.cluster, id)
		}
		use(lent[id])
		return nil
	})
}

func (r *rack) Get(_ context.Context, id string) (node provider.Node, err error) {
	err = r.withNode(id, func(found provider.Node) { node = found })
	return node, err
}

func (r *rack) SetTags(_ context.Context, id string, tags map[string]string) error {
	if err := provider.CheckUserTags(tags); err != nil {
		return err
	}
	return r.withNode(id, func(node provider.Node) { maps.Copy(node.Tags, tags) })
}

func (r *rack) Watch(context.Context, func(provider.Event)) error {
	return provider.Errorf(provider.ErrUnsupported, "a rack cannot be watched")
}
