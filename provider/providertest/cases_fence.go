package providertest

import (
	"context"

	"github.com/podscale/podscale/provider"
)

// fencedRecord brings the cluster up and returns its record. It skips the case if the provider ignores fences.
func (c *fixture) fencedRecord() provider.Record {
	c.Helper()
	c.bootstrap(provider.BootstrapOptions{})
	record, err := c.ReadRecord(c.ctx)
	c.must(err)
	if record.Incarnation == "" {
		c.Skip("the provider reports no incarnation")
	}
	return record
}

// locker brings the cluster up and returns its free lock. It skips the case if the provider is no Locker.
func (c *fixture) locker() (provider.Locker, provider.Lock) {
	c.Helper()
	locker, ok := c.Provider.(provider.Locker)
	if !ok {
		c.Skip("the provider is no Locker")
	}
	c.bootstrap(provider.BootstrapOptions{})
	lock, err := locker.ReadLock(c.ctx)
	c.must(err)
	return locker, lock
}

func (c *fixture) bootstrapUnder(fence provider.Fence) error {
	_, err := c.Bootstrap(provider.WithFence(c.ctx, fence), c.spec(), provider.BootstrapOptions{})
	return err
}

var fenceCases = map[string]func(*fixture){
	"ACallForAnEarlierIncarnationChangesNothing": func(c *fixture) {
		old := c.fencedRecord()
		ctx := provider.WithFence(c.ctx, provider.Fence{Incarnation: old.Incarnation})
		_, err := c.Teardown(ctx, provider.TeardownOptions{})
		c.must(err)
		_, err = c.Create(ctx, c.request(1, nil))
		c.wantError(err, provider.ErrNotFound, "a create for a cluster that is gone")
		fence := provider.Fence{Incarnation: old.Incarnation, LastChange: old.LastChange, Change: newID()}
		c.wantError(c.bootstrapUnder(fence), provider.ErrConflict, "a bootstrap of a cluster that is gone")

		if c.fencedRecord().Incarnation == old.Incarnation {
			c.Fatal("the new cluster has the old one's incarnation")
		}
		kept := c.create(1, nil)
		_, err = c.Create(ctx, c.request(1, nil))
		c.wantError(err, provider.ErrNotFound, "a create")
		_, err = c.ReadRecord(ctx)
		c.wantError(err, provider.ErrNotFound, "reading the record")
		c.wantError(c.WatchRecord(ctx, func(provider.Record) {}), provider.ErrNotFound, "watching the record")
		_, err = c.ReadStatus(ctx)
		c.wantError(err, provider.ErrNotFound, "reading the status")
		c.wantError(c.WriteStatus(ctx, []byte("stale")), provider.ErrNotFound, "writing the status")
		if locker, ok := c.Provider.(provider.Locker); ok {
			_, err = locker.ReadLock(ctx)
			c.wantError(err, provider.ErrNotFound, "reading the lock")
		}
		for _, ctx := range []context.Context{ctx, provider.WithFence(c.ctx, provider.Fence{})} {
			_, err = c.Teardown(ctx, provider.TeardownOptions{})
			c.wantError(err, provider.ErrConflict, "a teardown")
		}
		c.wantListed(provider.Filter{}, kept...)
	},
	"ABootstrapGoesAheadOnlyFromTheLastChange": func(c *fixture) {
		record := c.fencedRecord()
		c.wantError(c.bootstrapUnder(provider.Fence{Change: newID()}), provider.ErrConflict, "one that saw no record")
		stale := provider.Fence{Incarnation: record.Incarnation, LastChange: record.LastChange, Change: newID()}
		c.must(c.bootstrapUnder(stale))

		record, err := c.ReadRecord(c.ctx)
		c.must(err)
		record.LastChange = "later"
		_, err = c.SwapRecord(c.ctx, record)
		c.must(err)
		_, err = c.SwapRecord(c.ctx, record)
		c.wantError(err, provider.ErrConflict, "a swap from before the last change")
		c.wantError(c.bootstrapUnder(stale), provider.ErrConflict, "one from before the last change")

		_, err = c.Teardown(c.ctx, provider.TeardownOptions{})
		c.must(err)
		c.must(c.bootstrapUnder(provider.Fence{Change: "first"}))
		if record, _ := c.ReadRecord(c.ctx); record.LastChange != "first" {
			c.Errorf("the last change is %q", record.LastChange)
		}
	},
	"TheLockIsSwappedOnlyFromItsLatestVersion": func(c *fixture) {
		locker, free := c.locker()
		held, err := locker.SwapLock(c.ctx, provider.Lock{Holder: "first", Term: 7, Version: free.Version})
		c.must(err)
		for _, version := range []string{free.Version, ""} {
			_, err = locker.SwapLock(c.ctx, provider.Lock{Holder: "second", Term: 8, Version: version})
			c.wantError(err, provider.ErrConflict, "a swap from version "+version)
		}
		renewed, err := locker.SwapLock(c.ctx, held)
		c.must(err)
		got, err := locker.ReadLock(c.ctx)
		c.must(err)
		if got != renewed || got.Holder != "first" || got.Term != 7 || got.Version == held.Version {
			c.Errorf("the lock is %+v, after %+v was renewed as %+v", got, held, renewed)
		}
		if leader, _ := c.Leader(c.ctx); leader != "first" {
			c.Errorf("the leader is %q", leader)
		}
	},
	"AWriteNeedsTheTermOfItsFence": func(c *fixture) {
		locker, free := c.locker()
		ctx := provider.WithFence(c.ctx, provider.Fence{Holder: "first", Term: 1})
		held, err := locker.SwapLock(c.ctx, provider.Lock{Holder: "first", Term: 1, Version: free.Version})
		c.must(err)
		c.must(c.WriteStatus(ctx, []byte("in time")))
		kept := c.create(1, nil)
		_, err = locker.SwapLock(c.ctx, provider.Lock{Term: 1, Version: held.Version})
		c.must(err)

		c.wantError(c.WriteStatus(ctx, []byte("late")), provider.ErrUnavailable, "writing the status")
		_, err = c.Create(ctx, c.request(1, nil))
		c.wantError(err, provider.ErrUnavailable, "a create")
		c.wantError(c.Terminate(ctx, kept...), provider.ErrUnavailable, "a terminate")
		c.must(locker.CatchUp(c.ctx))
		c.wantListed(provider.Filter{}, kept...)
		if status, _ := c.ReadStatus(c.ctx); string(status) != "in time" {
			c.Errorf("the status is %q", status)
		}
	},
}
