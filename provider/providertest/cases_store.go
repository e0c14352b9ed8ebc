package providertest

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/podscale/podscale/provider"
)

func (c *fixture) spec() provider.Spec {
	spec := provider.Spec{Templates: []provider.Template{c.suite.Template}, Record: []byte("first")}
	if c.suite.Head != nil {
		spec.Templates = append(spec.Templates, *c.suite.Head)
	}
	return spec
}

func (c *fixture) bootstrap(options provider.BootstrapOptions) []provider.Change {
	c.Helper()
	changes, err := c.Bootstrap(c.ctx, c.spec(), options)
	c.must(err)
	return changes
}

func (c *fixture) wantActions(changes []provider.Change, want provider.Action) {
	c.Helper()
	differs := func(change provider.Change) bool { return change.Action != want }
	if len(changes) == 0 || slices.ContainsFunc(changes, differs) {
		c.Errorf("got %v, want all %s", changes, want)
	}
}

var storeCases = map[string]func(*fixture){
	"AStoredArchiveIsReadBackWhole": func(c *fixture) {
		reader, ok := c.Provider.(provider.ArchiveReader)
		if !ok {
			c.Skip("the provider is no ArchiveReader")
		}
		archive := bytes.Repeat([]byte(newID()+"."), 150_000) // This is more than one Kubernetes Secret holds.
		files := provider.Files{Digest: newID(), Size: len(archive)}
		_, err := reader.ReadArchive(c.ctx, files)
		if errors.Is(err, provider.ErrUnsupported) {
			c.Skip(err)
		}
		c.wantError(err, provider.ErrNotFound, "an archive that was never stored")
		template := c.suite.Template
		template.Process.Files = files
		spec := provider.Spec{Templates: []provider.Template{template}, Files: archive}
		if c.suite.Head != nil {
			spec.Templates = append(spec.Templates, *c.suite.Head)
		}
		_, err = c.Bootstrap(c.ctx, spec, provider.BootstrapOptions{})
		c.must(err)
		got, err := reader.ReadArchive(c.ctx, files)
		c.must(err)
		if !bytes.Equal(got, archive) {
			c.Errorf("got %d bytes that differ from the %d stored", len(got), len(archive))
		}
	},
	"BootstrapAndTeardownCanBeRepeated": func(c *fixture) {
		c.wantActions(c.bootstrap(provider.BootstrapOptions{DryRun: true}), provider.Created)
		_, err := c.ReadRecord(c.ctx)
		c.wantError(err, provider.ErrNotFound, "the record after a dry run")
		c.wantActions(c.bootstrap(provider.BootstrapOptions{}), provider.Created)
		c.wantActions(c.bootstrap(provider.BootstrapOptions{}), provider.Unchanged)
		c.create(2, nil)
		clusters, err := c.Clusters(c.ctx)
		c.must(err)
		isOurs := func(info provider.ClusterInfo) bool { return info.Name == c.cluster && info.Nodes >= 2 }
		if !slices.ContainsFunc(clusters, isOurs) {
			c.Errorf("the cluster is not among %v", clusters)
		}
		changes, err := c.Teardown(c.ctx, provider.TeardownOptions{})
		c.must(err)
		c.wantActions(changes, provider.Deleted)
		c.wantListed(provider.Filter{})
		changes, err = c.Teardown(c.ctx, provider.TeardownOptions{})
		if err != nil || len(changes) > 0 {
			c.Errorf("the second teardown gave %v, %v", changes, err)
		}
	},
	"TheRecordIsSwappedOnlyFromItsLatestVersion": func(c *fixture) {
		c.bootstrap(provider.BootstrapOptions{})
		seen := make(chan string, 10)
		ended := make(chan error, 1)
		go func() { ended <- c.WatchRecord(c.ctx, func(r provider.Record) { seen <- string(r.Data) }) }()
		expect := func(want string) {
			select {
			case got := <-seen:
				if got != want {
					c.Errorf("the watch reported %q, want %q", got, want)
				}
			case err := <-ended:
				c.Fatalf("the watch ended before %q: %v", want, err)
			}
		}
		expect("first")
		first, err := c.ReadRecord(c.ctx)
		c.must(err)
		_, err = c.SwapRecord(c.ctx, provider.Record{Data: []byte("second"), Version: first.Version})
		c.must(err)
		expect("second")
		_, err = c.SwapRecord(c.ctx, provider.Record{Data: []byte("lost"), Version: first.Version})
		c.wantError(err, provider.ErrConflict, "a swap from an old version")
		c.bootstrap(provider.BootstrapOptions{})
		if record, _ := c.ReadRecord(c.ctx); string(record.Data) != "second" {
			c.Errorf("the record is %q", record.Data)
		}
		_, err = c.Teardown(c.ctx, provider.TeardownOptions{})
		c.must(err)
		c.wantError(<-ended, provider.ErrNotFound, "the watch after a teardown")
	},
	"TheStatusIsKept": func(c *fixture) {
		c.bootstrap(provider.BootstrapOptions{})
		for _, want := range []string{"one", "two"} {
			c.must(c.WriteStatus(c.ctx, []byte(want)))
			if got, err := c.ReadStatus(c.ctx); err != nil || string(got) != want {
				c.Errorf("got %q, %v; want %q", got, err, want)
			}
		}
	},
	"OnlyOneHoldsTheLock": func(c *fixture) {
		c.bootstrap(provider.BootstrapOptions{})
		leader := func() string {
			holder, _ := c.Leader(c.ctx)
			return holder
		}
		var firstDone atomic.Bool
		rival := c.open(c.cluster)
		second := make(chan error, 1)
		ctx, stop := context.WithCancel(c.ctx)
		defer stop()
		c.must(c.Lead(ctx, "first", func(context.Context) {
			go func() {
				second <- rival.Lead(c.ctx, "second", func(context.Context) {
					if !firstDone.Load() || leader() != "second" {
						c.Errorf("the second began while %q led", leader())
					}
				})
			}()
			stop() // The lock must be held until the work returns, not just until its context ends.
			for range 20 {
				if holder := leader(); holder != "first" {
					c.Errorf("the leader is %q", holder)
				}
			}
			firstDone.Store(true)
		}))
		c.must(<-second)
		if leader() != "" {
			c.Errorf("%q still leads", leader())
		}
	},
}
