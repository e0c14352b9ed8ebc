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

var nodeCases = map[string]func(*fixture){
	"CreatedNodesAreListedAtOnceWithTheirTags": func(c *fixture) {
		c.wantListed(provider.Filter{})
		made := c.create(3, tags{"team": "red"})
		c.wantListed(provider.Filter{}, made...)
		node := c.get(made[0])
		if !node.Alive() || node.Tags["team"] != "red" || node.Tags[provider.TagCluster] != c.cluster ||
			node.Type() != c.suite.Template.Type || node.Role() != provider.Worker || node.Created.IsZero() {
			c.Errorf("got %+v", node)
		}
	},
	"NodesComeToRunWithAnAddress": func(c *fixture) {
		id := c.create(1, nil)[0]
		c.eventually("the node is ready", func() bool { return c.get(id).Ready })
		node := c.get(id)
		_, err := netip.ParseAddr(node.InternalIP)
		if err != nil || node.State != provider.Running || node.Machine == "" || node.Fault != nil {
			c.Errorf("got %+v", node)
		}
	},
	"RepeatingARequestMakesNothingNew": func(c *fixture) {
		request := c.request(3, nil)
		first, err := c.Create(c.ctx, request)
		c.must(err)
		for _, p := range []provider.Provider{c.Provider, c.open(c.cluster)} {
			again, err := p.Create(c.ctx, request)
			c.must(err)
			if !slices.Equal(ids(again), ids(first)) {
				c.Errorf("got %v, then %v", ids(first), ids(again))
			}
		}
		c.wantListed(provider.Filter{Tags: tags{provider.TagRequest: request.ID}}, ids(first)...)
		c.wantListed(provider.Filter{}, ids(first)...)
	},
	"ConcurrentCreatesAllCount": func(c *fixture) {
		var calls sync.WaitGroup
		made := make([][]provider.Node, 20)
		errs := make([]error, len(made))
		for i := range made {
			calls.Go(func() { made[i], errs[i] = c.Create(c.ctx, c.request(1, nil)) })
		}
		calls.Wait()
		for _, err := range errs {
			c.must(err)
		}
		all := slices.Compact(ids(slices.Concat(made...)))
		if len(all) != len(made) {
			c.Fatalf("twenty creates gave %v", all)
		}
		c.wantListed(provider.Filter{}, all...)
	},
	"ABadRequestIsInvalidAndMakesNothing": func(c *fixture) {
		for what, invalidate := range map[string]func(*provider.CreateRequest){
			"no id":             func(r *provider.CreateRequest) { r.ID = "" },
			"a negative count":  func(r *provider.CreateRequest) { r.Count = -1 },
			"too many":          func(r *provider.CreateRequest) { r.Count = provider.MaxNodes + 1 },
			"a part of a slice": func(r *provider.CreateRequest) { r.Template.Hosts = 2 },
			"another's name":    func(r *provider.CreateRequest) { r.Tags = tags{provider.TagCluster: "other"} },
		} {
			request := c.request(1, nil)
			invalidate(&request)
			_, err := c.Create(c.ctx, request)
			c.wantError(err, provider.ErrInvalid, what)
		}
		c.wantListed(provider.Filter{All: true})
	},
	"TheHostsOfASliceShareATag": func(c *fixture) {
		request := c.request(4, nil)
		request.Template.Type = "slice"
		request.Template.Hosts = 2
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
	"ANodeWithAMachineIsNotTerminatedAsUnplaced": func(c *fixture) {
		terminator, ok := c.Provider.(provider.UnplacedTerminator)
		if !ok {
			c.Skip("the provider is no UnplacedTerminator")
		}
		id := c.create(1, nil)[0]
		c.eventually("the node is ready", func() bool { return c.get(id).Ready })
		placed, err := terminator.TerminateUnplaced(c.ctx, id, "no-such-node", "not/a name")
		c.must(err)
		if !slices.Equal(placed, []string{id}) {
			c.Errorf("got the placed nodes %v, want only %s", placed, id)
		}
		c.wantListed(provider.Filter{}, id)
	},
	"TerminatedNodesAreUnlistedAtOnce": func(c *fixture) {
		made := c.create(3, nil)
		c.must(c.Terminate(c.ctx, made[0], made[1]))
		c.wantListed(provider.Filter{}, made[2])
		c.must(c.Terminate(c.ctx, made[0], "no-such-node", "not/a name"))
		c.must(c.Terminate(c.ctx))
		workers := provider.Filter{All: true, Tags: tags{provider.TagRole: string(provider.Worker)}}
		c.eventually("the nodes are gone", func() bool {
			nodes, err := c.List(c.ctx, workers)
			return err == nil && len(nodes) == 1
		})
		_, err := c.Get(c.ctx, made[0])
		c.wantError(err, provider.ErrNotFound, "Get of a node that is gone")
		c.wantError(c.SetTags(c.ctx, made[0], tags{"a": "b"}), provider.ErrNotFound, "SetTags on a node that is gone")
	},
	"TagsMergeAndAreSeenAtOnce": func(c *fixture) {
		made := c.create(2, tags{"keep": "1", "step": "0"})
		for step := range 10 {
			value := fmt.Sprint(step + 1)
			c.must(c.SetTags(c.ctx, made[0], tags{"step": value}))
			c.wantListed(provider.Filter{Tags: tags{"keep": "1", "step": value}}, made[0])
		}
		c.get(made[1]).Tags["keep"] = "changed by the caller"
		c.wantListed(provider.Filter{Tags: tags{"keep": "1"}}, made...)
		err := c.SetTags(c.ctx, made[0], tags{provider.TagCluster: "other"})
		c.wantError(err, provider.ErrInvalid, "setting a reserved tag")
	},
	"AnyTextRoundTripsAsATag": func(c *fixture) {
		odd := tags{
			"long":            strings.Repeat("x", 200),
			"path":            "a/b:c d",
			"empty":           "",
			"a key/with: all": `"$(é)",\n`,
			"selector":        "a,b!=c",
		}
		untagged := c.create(1, nil)[0]
		taggedAtCreate := c.create(1, odd)[0]
		taggedLater := c.create(1, tags{"path": "legal"})[0]
		c.must(c.SetTags(c.ctx, taggedLater, odd))
		for key, value := range odd {
			c.wantListed(provider.Filter{Tags: tags{key: value}}, taggedAtCreate, taggedLater)
		}
		c.must(c.SetTags(c.ctx, taggedLater, tags{"path": "legal"}))
		c.wantListed(provider.Filter{Tags: tags{"path": "legal"}}, taggedLater)
		c.wantListed(provider.Filter{Tags: tags{"long": strings.Repeat("x", 199)}})
		c.wantListed(provider.Filter{}, untagged, taggedAtCreate, taggedLater)
	},
	"LabelSelectorsChoose": func(c *fixture) {
		red := c.create(1, tags{"team": "red"})[0]
		blue := c.create(1, tags{"team": "blue"})[0]
		none := c.create(1, nil)[0]
		c.wantListed(provider.Filter{LabelSelector: "team=red"}, red)
		c.wantListed(provider.Filter{LabelSelector: "team!=red"}, blue, none)
		c.wantListed(provider.Filter{LabelSelector: "team in (red,blue)", Tags: tags{"team": "blue"}}, blue)
		c.wantListed(provider.Filter{LabelSelector: "!team"}, none)
		_, err := c.List(c.ctx, provider.Filter{LabelSelector: "team in ("})
		c.wantError(err, provider.ErrInvalid, "a malformed selector")
	},
	"FieldSelectorsChoose": func(c *fixture) {
		made := c.create(2, nil)
		c.wantListed(provider.Filter{FieldSelector: "metadata.name=" + made[0]}, made[0])
		c.wantListed(provider.Filter{FieldSelector: "metadata.name!=" + made[0] + ",status.phase!=Failed"}, made[1])
		_, err := c.List(c.ctx, provider.Filter{FieldSelector: "spec.colour=red"})
		c.wantError(err, provider.ErrInvalid, "an unknown field")
	},
	"AnotherClustersNodesDoNotExist": func(c *fixture) {
		ours := c.create(1, tags{"owner": "us"})[0]
		other := c.open(c.cluster + "-2")
		nodes, err := other.List(c.ctx, provider.Filter{All: true})
		c.must(err)
		if len(nodes) > 0 {
			c.Errorf("the other cluster lists %v", ids(nodes))
		}
		_, err = other.Get(c.ctx, ours)
		c.wantError(err, provider.ErrNotFound, "Get")
		c.wantError(other.SetTags(c.ctx, ours, tags{"owner": "them"}), provider.ErrNotFound, "SetTags")
		c.must(other.Terminate(c.ctx, ours))
		_, _ = other.Teardown(c.ctx, provider.TeardownOptions{})
		c.Provider = c.open(c.cluster) // A new provider cannot have a stale cache that hides a change.
		c.wantListed(provider.Filter{Tags: tags{"owner": "us"}}, ours)
	},
	"WatchReportsWhatExistsAndThenEachChange": func(c *fixture) {
		old := c.create(1, nil)[0]
		ctx, stop := context.WithCancel(c.ctx)
		defer stop()
		events := make(chan provider.Event, 1000)
		ended := make(chan error, 1)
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
		await("the new node running", func(e provider.Event) bool {
			return e.Node.ID == id && e.Node.State == provider.Running
		})
		c.must(c.SetTags(c.ctx, id, tags{"seen": "yes"}))
		await("its tag", func(e provider.Event) bool { return e.Node.Tags["seen"] == "yes" })
		c.must(c.Terminate(c.ctx, id))
		await("its deletion", func(e provider.Event) bool { return e.Node.ID == id && e.Deleted })
		stop()
		c.wantError(<-ended, context.Canceled, "the end of the watch")
	},
}
