package kubernetes_test

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

func TestWritesInFlightAreBoundedOverAllCalls(t *testing.T) {
	r := newRig(t)
	nodes := r.create(100, unattended)
	var inFlight, tooMany atomic.Int32
	full := make(chan struct{})
	// Hold every write until the limit is reached, and a moment longer. A write beyond the limit would arrive in that
	// moment; there is no event to wait for that would show that none is coming.
	release := sync.OnceFunc(func() { time.AfterFunc(100*time.Millisecond, func() { close(full) }) })
	hold := func(w http.ResponseWriter, request *http.Request, upstream http.Handler) {
		if n := inFlight.Add(1); n > 32 {
			tooMany.Add(1)
		} else if n == 32 {
			release()
		}
		<-full
		inFlight.Add(-1)
		upstream.ServeHTTP(w, request)
	}
	r.proxy.Inject(anyWrite, sandbox.Always, hold)
	var calls sync.WaitGroup
	calls.Go(func() { r.create(100, unattended) })
	for _, node := range nodes {
		calls.Go(func() { equal(t, "tagging", r.SetTags(t.Context(), node.ID, map[string]string{"a": "b"}), nil) })
	}
	calls.Wait()
	equal(t, "writes past the bound", tooMany.Load(), 0)
}

func TestRetryAfterIsRespected(t *testing.T) {
	r := newRig(t)
	var refusedAt, repeatedAt atomic.Int64
	r.proxy.Inject(postPod, 1, func(w http.ResponseWriter, request *http.Request, upstream http.Handler) {
		refusedAt.Store(time.Now().UnixNano())
		sandbox.Answer(http.StatusTooManyRequests, "slow down")(w, request, upstream)
	})
	r.proxy.Inject(postPod, 1, func(w http.ResponseWriter, request *http.Request, upstream http.Handler) {
		repeatedAt.Store(time.Now().UnixNano())
		upstream.ServeHTTP(w, request)
	})
	r.create(5, unattended)
	pause := time.Duration(repeatedAt.Load() - refusedAt.Load())
	equal(t, "a create came before Retry-After was over", pause < time.Second, false)
	equal(t, "creates", r.proxy.Count(postPod), 6)
}

func TestANewLeaderSeesThePreviousLeadersNodesWhileItsWatchIsLate(t *testing.T) {
	r := newRig(t)
	bootstrap(t, r, specWith("{}"))
	r.list(provider.Filter{})
	defer r.proxy.HoldWatches()()
	_, err := r.open(provider.Config{Kubeconfig: r.box.Kubeconfig}).Create(t.Context(), request(3, unattended))
	must(t, err)
	equal(t, "nodes before it leads", len(r.list(provider.Filter{})), 0)
	must(t, r.Lead(t.Context(), "next", func(context.Context) {
		equal(t, "nodes", len(r.list(provider.Filter{})), 3)
	}))
}
