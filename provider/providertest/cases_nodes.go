package providertest

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/podscale/podscale/provider"
)

type tags = map[string]string

var nodeCases = map[string]func(*trial){
	"CreatedNodesAreListedAtOnceWithTheirTags": func(c *trial) {
		c.lists(provider.Filter{})
		made := c.create(3, tags{"team": "red"})
		c.lists(provider.Filter{}, made...)
		node := c.get(made[0])
		if !node.Alive() || node.Tags["team"] != "red" || node.Tags[provider.TagCluster] != c.cluster ||
			node.Type() != c.suite.Template.Type || node.Role() != provider.Worker || node.Created.IsZero() {
			c.Errorf("got %+v", node)
		}
	},
	"NodesComeToRunWithAnAddress": func(c *trial) {
		id := c.create(1, nil)[0]
		c.eventually("the node is ready", func() bool { return c.get(id).Ready })
		node := c.get(id)
		if _, err := netip.ParseAddr(node.InternalIP); err != nil || node.State != provider.Running || node.Machine == "" || node.Fault != nil {
			c.Errorf("got %+v", node)
		}
	},
	"RepeatingARequestMakesNothingNew": func(c *trial) {
		request := c.request(3, nil)
		first, err := c.Create(c.ctx, request)
		c.must(err)
		for _, p := range []provider.Provider{c.Provider, c.open(c.cluster)} {
			again, err := p.Create(c.ctx, request)
			if c.must(err); !slices.Equal(ids(again), ids(first)) {
				c.Errorf("got %v, then %v", ids(first), ids(again))
			}
		}
		c.lists(provider.Filter{Tags: tags{provider.TagRequest: request.ID}}, ids(first)...)
		c.lists(provider.Filter{}, ids(first)...)
	},
	"ConcurrentCreatesAllCount": func(c *trial) {
		var calls sync.WaitGroup
		made, errs := make([][]provider.Node, 20), make([]error, 20)
		for i := range made {
			calls.Go(func() { made[i], errs[i] = c.Create(c.ctx, c.request(1, nil)) })
		}
		calls.Wait()
		for _, err := range errs {
			c.must(err)
		}
		if all := slices.Compact(ids(slices.Concat(made...))); len(all) == len(made) {
			c.lists(provider.Filter{}, all...)
		} else {
			c.Errorf("twenty creates gave %v", all)
		}
	},
	"ABadRequestIsInvalidAndMakesNothing": func(c *trial) {
		for what, spoil := range map[string]func(*provider.CreateRequest){
			"no id":             func(r *provider.CreateRequest) { r.ID = "" },
			"a negative count":  func(r *provider.CreateRequest) { r.Count = -1 },
			"too many":          func(r *provider.CreateRequest) { r.Count = provider.MaxNodes + 1 },
			"a part of a slice": func(r *provider.CreateRequest) { r.Template.Hosts = 2 },
			"another's name":    func(r *provider.CreateRequest) { r.Tags = tags{provider.TagCluster: "other"} },
		} {
			request := c.request(1, nil)
			spoil(&request)
			_, err := c.Create(c.ctx, request)
			c.fails(err, provider.ErrInvalid, what)
		}
		c.lists(provider.Filter{All: true})
	},
	"TheHostsOfASliceShareATag": func(c *trial) {
		request := c.request(4, nil)
		request.Template.Type, request.Template.Hosts = "slice", 2
		nodes, err := c.Create(c.ctx, request)
		c.must(err)
		sizes := map[string]int{}
		for _, node := range nodes {
			sizes[node.Tags[provider.TagSlice]]++
		}
		if len(sizes) != 2 || sizes[""] > 0 || sizes[nodes[0].Tags[provider.TagSlice]] != 2 {
			c.Errorf("got slices %v", sizes)
		}
	},
	"TerminatedNodesAreUnlistedAtOnce": func(c *trial) {
		made := c.create(3, nil)
		c.must(c.Terminate(c.ctx, made[0], made[1]))
		c.lists(provider.Filter{}, made[2])
		c.must(c.Terminate(c.ctx, made[0], "no-such-node", "not/a name"))
		c.must(c.Terminate(c.ctx))
		c.eventually("the nodes are gone", func() bool {
			nodes, err := c.List(c.ctx, provider.Filter{All: true, Tags: tags{provider.TagRole: string(provider.Worker)}})
			return err == nil && len(nodes) == 1
		})
		_, err := c.Get(c.ctx, made[0])
		c.fails(err, provider.ErrNotFound, "Get of a node that is gone")
		c.fails(c.SetTags(c.ctx, made[0], tags{"a": "b"}), provider.ErrNotFound, "SetTags on a node that is gone")
	},
	"TagsMergeAndAreSeenAtOnce": func(c *trial) {
		made := c.create(2, tags{"keep": "1", "step": "0"})
		for step := range 10 {
			value := fmt.Sprint(step + 1)
			c.must(c.SetTags(c.ctx, made[0], tags{"step": value}))
			c.lists(provider.Filter{Tags: tags{"keep": "1", "step": value}}, made[0])
		}
		c.get(made[1]).Tags["keep"] = "changed by the caller"
		c.lists(provider.Filter{Tags: tags{"keep": "1"}}, made...)
		c.fails(c.SetTags(c.ctx, made[0], tags{provider.TagCluster: "other"}), provider.ErrInvalid, "setting a reserved tag")
	},
	"AnyTextRoundTripsAsATag": func(c *trial) {
		odd := tags{"long": strings.Repeat("x", 200), "path": "a/b:c d", "empty": "", "a key/with: all": `"$(é)",\n`, "selector": "a,b!=c"}
		plain, born := c.create(1, nil)[0], c.create(1, odd)[0]
		given := c.create(1, tags{"path": "legal"})[0]
		c.must(c.SetTags(c.ctx, given, odd))
		for key, value := range odd {
			c.lists(provider.Filter{Tags: tags{key: value}}, born, given)
		}
		c.must(c.SetTags(c.ctx, given, tags{"path": "legal"}))
		c.lists(provider.Filter{Tags: tags{"path": "legal"}}, given)
		c.lists(provider.Filter{Tags: tags{"long": strings.Repeat("x", 199)}})
		c.lists(provider.Filter{}, plain, born, given)
	},
	"LabelSelectorsChoose": func(c *trial) {
		red, blue, none := c.create(1, tags{"team": "red"})[0], c.create(1, tags{"team": "blue"})[0], c.create(1, nil)[0]
		c.lists(provider.Filter{LabelSelector: "team=red"}, red)
		c.lists(provider.Filter{LabelSelector: "team!=red"}, blue, none)
		c.lists(provider.Filter{LabelSelector: "team in (red,blue)", Tags: tags{"team": "blue"}}, blue)
		c.lists(provider.Filter{LabelSelector: "!team"}, none)
		_, err := c.List(c.ctx, provider.Filter{LabelSelector: "team in ("})
		c.fails(err, provider.ErrInvalid, "a malformed selector")
	},
	"FieldSelectorsChoose": func(c *trial) {
		made := c.create(2, nil)
		c.lists(provider.Filter{FieldSelector: "metadata.name=" + made[0]}, made[0])
		c.lists(provider.Filter{FieldSelector: "metadata.name!=" + made[0] + ",status.phase!=Failed"}, made[1])
		_, err := c.List(c.ctx, provider.Filter{FieldSelector: "spec.colour=red"})
		c.fails(err, provider.ErrInvalid, "an unknown field")
	},
	"AnotherClustersNodesDoNotExist": func(c *trial) {
		ours, other := c.create(1, tags{"owner": "us"})[0], c.open(c.cluster+"-2")
		nodes, err := other.List(c.ctx, provider.Filter{All: true})
		if c.must(err); len(nodes) > 0 {
			c.Errorf("the other cluster lists %v", ids(nodes))
		}
		_, err = other.Get(c.ctx, ours)
		c.fails(err, provider.ErrNotFound, "Get")
		c.fails(other.SetTags(c.ctx, ours, tags{"owner": "them"}), provider.ErrNotFound, "SetTags")
		c.must(other.Terminate(c.ctx, ours))
		_, _ = other.Teardown(c.ctx, provider.TeardownOptions{})
		c.Provider = c.open(c.cluster) // a fresh one cannot be behind
		c.lists(provider.Filter{Tags: tags{"owner": "us"}}, ours)
	},
	"WatchReportsWhatExistsAndThenEachChange": func(c *trial) {
		old := c.create(1, nil)[0]
		ctx, stop := context.WithCancel(c.ctx)
		defer stop()
		events, ended := make(chan provider.Event, 1000), make(chan error, 1)
		go func() { ended <- c.Watch(ctx, func(event provider.Event) { events <- event }) }()
		await := func(what string, matches func(provider.Event) bool) {
			for {
				select {
				case event := <-events:
					if matches(event) {
						return
					}
				case err := <-ended:
					c.must(err)
					c.Fatalf("the watch ended before it reported %s", what)
				}
			}
		}
		await("the node that existed", func(e provider.Event) bool { return e.Node.ID == old })
		await("the end of those", func(e provider.Event) bool { return e.Synced })
		id := c.create(1, nil)[0]
		await("the new node running", func(e provider.Event) bool { return e.Node.ID == id && e.Node.State == provider.Running })
		c.must(c.SetTags(c.ctx, id, tags{"seen": "yes"}))
		await("its tag", func(e provider.Event) bool { return e.Node.Tags["seen"] == "yes" })
		c.must(c.Terminate(c.ctx, id))
		await("its deletion", func(e provider.Event) bool { return e.Node.ID == id && e.Deleted })
		stop()
		c.fails(<-ended, context.Canceled, "the end of the watch")
	},
}
