// Package providertest holds the conformance suite that any provider can run, and an in-memory provider.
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

// caseTimeout ends a case that hangs. It is generous, because the suite does not measure speed.
const caseTimeout = 3 * time.Minute

// Suite runs the conformance cases against a provider.
type Suite struct {
	// Open opens the provider under test. Every provider that it returns must reach the same back end.
	Open provider.Opener
	// Config is given to Open, with a new cluster name for each case.
	Config provider.Config
	// Template describes a worker that becomes ready with no further setup.
	Template provider.Template
	// Head, if set, is bootstrapped for each case, for providers that cannot create a worker without a head.
	Head *provider.Template
	// Skip maps the name of each case that does not apply to this provider to the reason. A case is also skipped
	// automatically if one of its calls returns [provider.ErrUnsupported].
	Skip map[string]string
}

// Run runs each case as a subtest.
func (s Suite) Run(t *testing.T) {
	cases := maps.Clone(nodeCases)
	maps.Copy(cases, storeCases)
	maps.Copy(cases, evidenceCases)
	maps.Copy(cases, fenceCases)
	maps.Copy(cases, unattendedCases)
	maps.Copy(cases, surveyCases)
	maps.Copy(cases, jobCases)
	maps.Copy(cases, certificateCases)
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
			ctx, cancel := context.WithTimeout(t.Context(), caseTimeout)
			defer cancel()
			c := &fixture{T: t, suite: s, ctx: ctx, cluster: "conform-" + newID()}
			c.Provider = c.open(c.cluster)
			if s.Head != nil && nodeCases[name] != nil {
				spec := provider.Spec{Templates: []provider.Template{*s.Head}}
				_, err := c.Bootstrap(ctx, spec, provider.BootstrapOptions{})
				c.must(err)
			}
			cases[name](c)
		})
	}
}

// fixture is the state of one running case: the test, and a provider for a cluster of its own.
type fixture struct {
	*testing.T
	provider.Provider
	suite   Suite
	ctx     context.Context
	cluster string
}

func newID() string { return strings.ToLower(rand.Text()[:8]) }

// open returns a provider for a cluster, and removes that cluster when the case ends.
func (c *fixture) open(cluster string) provider.Provider {
	config := c.suite.Config
	config.Cluster = cluster
	p, err := c.suite.Open(c.ctx, config)
	c.must(err)
	c.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), caseTimeout)
		defer cancel()
		_, err := p.Teardown(ctx, provider.TeardownOptions{})
		if errors.Is(err, provider.ErrUnsupported) {
			nodes, _ := p.List(ctx, provider.Filter{All: true})
			_ = p.Terminate(ctx, ids(nodes)...)
		}
		_ = p.Close()
	})
	return p
}

// must ends the case if err is not nil: as skipped if the provider does not support the call, and otherwise as
// failed.
func (c *fixture) must(err error) {
	c.Helper()
	if errors.Is(err, provider.ErrUnsupported) {
		c.Skip(err)
	}
	if err != nil {
		c.Fatal(err)
	}
}

func (c *fixture) wantError(err, kind error, what string) {
	c.Helper()
	if !errors.Is(err, kind) {
		c.Errorf("%s: got %v, want %v", what, err, kind)
	}
}

func (c *fixture) request(count int, tags map[string]string) provider.CreateRequest {
	return provider.CreateRequest{ID: newID(), Count: count, Template: c.suite.Template, Tags: tags}
}

func (c *fixture) create(count int, tags map[string]string) []string {
	c.Helper()
	nodes, err := c.Create(c.ctx, c.request(count, tags))
	c.must(err)
	if len(nodes) != count {
		c.Fatalf("asked for %d nodes, got %d", count, len(nodes))
	}
	return ids(nodes)
}

// wantListed checks which workers a filter selects. It does not wait or retry, because a read must see every write
// that was acknowledged.
func (c *fixture) wantListed(filter provider.Filter, want ...string) {
	c.Helper()
	nodes, err := c.List(c.ctx, filter)
	c.must(err)
	var got []string
	for _, node := range nodes {
		if node.Role() != provider.Head {
			got = append(got, node.ID)
		}
	}
	want = slices.Sorted(slices.Values(want))
	if !slices.Equal(got, want) {
		c.Errorf("List(%+v) = %v, want %v", filter, got, want)
	}
}

func (c *fixture) get(id string) provider.Node {
	c.Helper()
	node, err := c.Get(c.ctx, id)
	c.must(err)
	return node
}

func (c *fixture) eventually(what string, holds func() bool) {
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
