package simulation

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/podscale/podscale/internal/election"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

var errChanged = provider.Errorf(provider.ErrConflict, "someone else has changed it")

// fetch makes a request that has a result. An attempt that nobody waits for any more cannot change that result.
func fetch[T any](ctx context.Context, c *client, r request, effect func() (T, error)) (T, error) {
	var latest, result T
	r.effect = func(late bool) (err error) {
		c.arrivedLate = late
		latest, err = effect()
		return err
	}
	err := c.retry(ctx, r)
	if err == nil {
		c.locked(func() { result = latest })
	}
	return result, err
}

// callFor is a call that takes one request and has a result.
func callFor[T any](ctx context.Context, c *client, r request, effect func() (T, error)) (result T, err error) {
	err = c.call(ctx, r.what, func(ctx context.Context) error {
		result, err = fetch(ctx, c, r, effect)
		return err
	})
	return result, err
}

func (c *client) getRecord(ctx context.Context) (provider.Record, error) {
	return fetch(ctx, c, request{what: "get record"}, func() (provider.Record, error) {
		return c.cluster.getRecord(fenceOf(ctx))
	})
}

func (c *client) ReadRecord(ctx context.Context) (provider.Record, error) {
	return callFor(ctx, c, request{what: "ReadRecord"}, func() (provider.Record, error) {
		return c.cluster.getRecord(fenceOf(ctx))
	})
}

func (c *client) SwapRecord(ctx context.Context, wanted provider.Record) (provider.Record, error) {
	return callFor(ctx, c, request{what: "SwapRecord", isWrite: true}, func() (provider.Record, error) {
		record, err := c.cluster.getRecord(fenceOf(ctx))
		if err != nil || record.Version != wanted.Version {
			return record, cmp.Or(err, errChanged)
		}
		before := record
		record.Data = wanted.Data
		if len(wanted.Notes) > 0 {
			record.Notes = wanted.Notes
		}
		record.LastChange = cmp.Or(wanted.LastChange, record.LastChange)
		c.note("%s swaps the record", c.name)
		c.cluster.storeRecord(record)
		if checker := c.cluster.checker; checker != nil {
			checker.recordSwapped(before, c.process, c.arrivedLate)
		}
		return *c.cluster.record, nil
	})
}

func (c *client) WatchRecord(ctx context.Context, notify func(provider.Record)) error {
	return c.call(ctx, "WatchRecord", func(ctx context.Context) error {
		for {
			record, err := c.getRecord(ctx)
			if err != nil {
				return err
			}
			if !c.deliver(ctx) {
				return ctx.Err()
			}
			notify(record)
			hasChanged := func() bool { return c.cluster.record == nil || c.cluster.record.Version != record.Version }
			if !c.await(ctx, &c.cluster.recordChanged, hasChanged) || !c.watchDelay(ctx, "record") {
				return ctx.Err()
			}
		}
	})
}

// checkFence fails if the call is for an incarnation that is gone.
func (c *client) checkFence(ctx context.Context) error {
	if fenceOf(ctx).Incarnation == "" {
		return nil
	}
	_, err := c.cluster.getRecord(fenceOf(ctx))
	return err
}

func (c *client) ReadStatus(ctx context.Context) ([]byte, error) {
	return callFor(ctx, c, request{what: "ReadStatus"}, func() ([]byte, error) {
		return c.cluster.status, c.checkFence(ctx)
	})
}

func (c *client) WriteStatus(ctx context.Context, status []byte) error {
	return c.do(ctx, write("WriteStatus", func() error {
		if _, err := c.cluster.getRecord(fenceOf(ctx)); err != nil {
			return err
		}
		c.cluster.status = status
		return nil
	}))
}

func (c *client) ReadLock(ctx context.Context) (provider.Lock, error) {
	return callFor(ctx, c, request{what: "ReadLock"}, func() (provider.Lock, error) {
		_, err := c.cluster.getRecord(fenceOf(ctx))
		return c.cluster.lock, err
	})
}

func (c *client) SwapLock(ctx context.Context, lock provider.Lock) (stored provider.Lock, err error) {
	swap := func() (provider.Lock, error) {
		if lock.Version != c.cluster.lock.Version {
			return lock, errChanged
		}
		if lock.Version == "" {
			if _, err := c.cluster.getRecord(fenceOf(ctx)); err != nil {
				return lock, err
			}
		}
		c.cluster.storeLock(lock, c.process)
		return c.cluster.lock, nil
	}
	err = c.call(ctx, "SwapLock", func(ctx context.Context) error {
		stored, err = c.currentGuard().Swap(ctx, lock, func() (provider.Lock, error) {
			return fetch(ctx, c, request{what: "SwapLock", isWrite: true}, swap)
		})
		return err
	})
	return stored, err
}

func (c *client) Lead(ctx context.Context, holder string, work func(context.Context)) error {
	candidate := election.Candidate{Locker: c, Holder: holder, Clock: c.host}
	candidate.MayRecreate = func(context.Context) error { return provider.ErrNotFound }
	return candidate.Lead(ctx, func(ctx context.Context, _ *election.Term) { work(ctx) })
}

func (c *client) Leader(ctx context.Context) (string, error) {
	const recent = 4 * time.Second
	type sight struct {
		holder string
		age    time.Duration
	}
	for {
		seen, err := callFor(ctx, c, request{what: "Leader"}, func() (sight, error) {
			return sight{c.cluster.lock.Holder, time.Since(c.cluster.lockRenewedAt)}, nil
		})
		if err != nil || seen.holder == "" || seen.holder == election.Unknown || seen.age > election.GoneAfter {
			return "", err
		}
		if seen.age <= recent {
			return seen.holder, nil
		}
		if !pause.On(ctx, c.plugin, election.RenewPeriod/4) {
			return "", ctx.Err()
		}
	}
}

func (c *client) Clusters(ctx context.Context) ([]provider.ClusterInfo, error) {
	return callFor(ctx, c, request{what: "Clusters"}, func() (infos []provider.ClusterInfo, _ error) {
		for _, name := range slices.Sorted(maps.Keys(c.clusters)) {
			if other := c.clusters[name]; other.record != nil {
				info := provider.ClusterInfo{Name: name, Nodes: len(other.pods), Leader: other.lock.Holder}
				infos = append(infos, info)
			}
		}
		return infos, nil
	})
}
