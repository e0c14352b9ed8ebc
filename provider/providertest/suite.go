// Package providertest holds the conformance suite that any provider can run, and a provider in memory.
package providertest

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/podscale/podscale/provider"
)

// patience bounds each case. It ends one that has failed, and measures nothing.
const patience = 3 * time.Minute

// Suite is a provider under test.
type Suite struct {
	// Open makes providers. All of them must reach the same back end.
	Open provider.Opener
	// Config is given to Open, with a new cluster name for each case.
	Config provider.Config
	// Template describes a worker that starts by itself.
	Template provider.Template
	// Head, if set, is bootstrapped for each case: some providers can have no worker without one.
	Head *provider.Template
	// Skip names the cases that cannot hold for this provider, each with its reason.
	// A case whose calls answer [provider.ErrUnsupported] is skipped by itself.
	Skip map[string]string
}

// Run runs each case as a subtest.
func (s Suite) Run(t *testing.T) {
	cases := maps.Clone(nodeCases)
	maps.Copy(cases, storeCases)
	for name := range s.Skip {
		if cases[name] == nil {
			t.Errorf("Skip names %q, which is no case", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) {
			if reason, skip := s.Skip[name]; skip {
				t.Skip(reason)
			}
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			c := &trial{T: t, suite: s, ctx: ctx, cluster: "conform-" + newID()}
			c.Provider = c.open(c.cluster)
			if s.Head != nil && nodeCases[name] != nil {
				_, err := c.Bootstrap(ctx, provider.Spec{Templates: []provider.Template{*s.Head}}, provider.BootstrapOptions{})
				c.must(err)
			}
			cases[name](c)
		})
	}
}

// trial is one case under way.
type trial struct {
	*testing.T
	provider.Provider
	suite   Suite
	ctx     context.Context
	cluster string
}

func newID() string { return strings.ToLower(rand.Text()[:8]) }

func (c *trial) open(cluster string) provider.Provider {
	config := c.suite.Config
	config.Cluster = cluster
	p, err := c.suite.Open(c.ctx, config)
	c.must(err)
	c.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if _, err := p.Teardown(ctx, provider.TeardownOptions{}); errors.Is(err, provider.ErrUnsupported) {
			nodes, _ := p.List(ctx, provider.Filter{All: true})
			_ = p.Terminate(ctx, ids(nodes)...)
		}
		_ = p.Close()
	})
	return p
}

func (c *trial) must(err error) {
	c.Helper()
	if errors.Is(err, provider.ErrUnsupported) {
		c.Skip(err)
	} else if err != nil {
		c.Fatal(err)
	}
}

func (c *trial) fails(err, kind error, what string) {
	c.Helper()
	if !errors.Is(err, kind) {
		c.Errorf("%s: got %v, want %v", what, err, kind)
	}
}

func (c *trial) request(count int, tags map[string]string) provider.CreateRequest {
	return provider.CreateRequest{ID: newID(), Count: count, Template: c.suite.Template, Tags: tags}
}

func (c *trial) create(count int, tags map[string]string) []string {
	c.Helper()
	nodes, err := c.Create(c.ctx, c.request(count, tags))
	if c.must(err); len(nodes) != count {
		c.Fatalf("asked for %d nodes, got %d", count, len(nodes))
	}
	return ids(nodes)
}

// lists checks at once, with no waiting: a read must see every write that was acknowledged.
func (c *trial) lists(filter provider.Filter, want ...string) {
	c.Helper()
	nodes, err := c.List(c.ctx, filter)
	c.must(err)
	var got []string
	for _, node := range nodes {
		if node.Role() != provider.Head {
			got = append(got, node.ID)
		}
	}
	if want = slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		c.Errorf("List(%+v) = %v, want %v", filter, got, want)
	}
}

func (c *trial) get(id string) provider.Node {
	c.Helper()
	node, err := c.Get(c.ctx, id)
	c.must(err)
	return node
}

func (c *trial) eventually(what string, holds func() bool) {
	c.Helper()
	for !holds() {
		select {
		case <-c.ctx.Done():
			c.Fatalf("gave up waiting until %s", what)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func ids(nodes []provider.Node) []string {
	var all []string
	for _, node := range nodes {
		all = append(all, node.ID)
	}
	slices.Sort(all)
	return all
}
