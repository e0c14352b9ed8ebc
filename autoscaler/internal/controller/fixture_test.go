package controller

import (
	"cmp"
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	"k8s.io/utils/clock"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/pass/passtest"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/providertest"
)

// These tests run the whole controller on synctest's fake clock, where a sleep takes no time.
// Package autoscaler runs it against the real API server.

// backend is the provider in memory, with faults that a test can switch on.
type backend struct {
	provider.Provider
	// full refuses each create for a quota, and stalled makes each one hang until its context ends.
	full, stalled atomic.Bool
	creates       atomic.Int32
	// others are listed beside the nodes that were created.
	others atomic.Pointer[[]provider.Node]
	// object names the RayCluster of a cluster that an operator manages.
	object   provider.ObjectRef
	loseLock chan struct{}
}

func (b *backend) Inspect(context.Context, provider.Spec) (provider.Inspection, error) {
	return provider.Inspection{Object: b.object}, nil
}

func (b *backend) GetObject(context.Context, provider.ObjectRef) (provider.Object, error) {
	return provider.Object{}, provider.ErrNotFound
}

func (b *backend) List(ctx context.Context, filter provider.Filter) ([]provider.Node, error) {
	nodes, err := b.Provider.List(ctx, filter)
	if others := b.others.Load(); others != nil && filter.All {
		nodes = append(nodes, *others...)
	}
	return nodes, err
}

func (b *backend) Lead(ctx context.Context, holder string, work func(context.Context)) error {
	term, endTerm := context.WithCancel(ctx)
	defer endTerm()
	go func() {
		select {
		case <-b.loseLock:
			endTerm()
		case <-term.Done():
		}
	}()
	return cmp.Or(b.Provider.Lead(term, holder, work), provider.ErrUnavailable)
}

func (b *backend) Create(ctx context.Context, request provider.CreateRequest) ([]provider.Node, error) {
	b.creates.Add(1)
	if b.stalled.Load() {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	if b.full.Load() {
		return nil, provider.ErrNoCapacity
	}
	return b.Provider.Create(ctx, request)
}

type fixture struct {
	t       *testing.T
	backend *backend
	config  Config
	passes  atomic.Int32
	ray     *passtest.Framework
	log     *logtest.Hook
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withCluster runs a test on a cluster of plain pods that is up and has no autoscaler yet.
func withCluster(t *testing.T, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		memory, err := new(providertest.Memory).Open(t.Context(), provider.Config{Cluster: "c"})
		must(t, err)
		first, err := record.New([]byte("idle_timeout_minutes: 10\n"+passtest.PlainPods), provider.Files{}, "")
		must(t, err)
		_, err = memory.Bootstrap(t.Context(), provider.Spec{Record: first}, provider.BootstrapOptions{})
		must(t, err)
		log, hook := logtest.NewNullLogger()
		f := &fixture{t: t, backend: &backend{Provider: memory, loseLock: make(chan struct{})}, log: hook}
		f.ray = &passtest.Framework{}
		loader := passtest.Loader(f.backend, f.ray)
		f.config = Config{Loader: loader, Holder: "autoscaler/x", Log: log, Clock: clock.RealClock{}}
		f.config.Hooks.PassFinished = func(*pass.Pass) { f.passes.Add(1) }
		test(t, f)
	})
}

// start runs a controller until it has nothing to do. stop ends it, and returns its error.
func (f *fixture) start() (stop func() error) {
	ctx, cancel := context.WithCancel(f.t.Context())
	ended := make(chan error, 1)
	go func() { ended <- New(f.config).Run(ctx) }()
	synctest.Wait()
	return func() error {
		cancel()
		return <-ended
	}
}

func (f *fixture) update(change func(*record.Record)) record.Record {
	r, err := record.Update(f.t.Context(), f.backend, func(r *record.Record) error {
		change(r)
		return nil
	})
	must(f.t, err)
	synctest.Wait()
	return r
}

func (f *fixture) request(cpus int) record.Record {
	return f.update(func(r *record.Record) {
		r.Request = []record.Bundle{{Resources: map[string]float64{"CPU": 1}, Count: cpus}}
	})
}

func (f *fixture) workersAfter(span time.Duration) int {
	time.Sleep(span)
	synctest.Wait()
	nodes, err := f.backend.List(f.t.Context(), provider.Filter{Tags: map[string]string{provider.TagRole: "worker"}})
	must(f.t, err)
	return len(nodes)
}
