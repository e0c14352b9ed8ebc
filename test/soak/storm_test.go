package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podscale/podscale/test/sandbox"
)

// faultMark starts the name of each count of faults. Only those that have hit something are counted.
const faultMark = "fault:"

// rage injects faults and changes what is asked for. The seed fixes their order, though not what they hit.
func (w *world) rage(random *rand.Rand, span time.Duration) {
	var lifts []func()
	spoil := func(name, pattern string, fault sandbox.Fault) func() {
		return func() {
			lifts = append(lifts, w.proxy.Inject(pattern, 1+random.IntN(4), func(out http.ResponseWriter, r *http.Request, upstream http.Handler) {
				w.count(faultMark + name)
				fault(out, r, upstream)
			}))
		}
	}
	ctx, stop := context.WithCancel(w.t.Context())
	calls := make(chan struct{}, 2)
	call := func(args ...string) {
		select {
		case calls <- struct{}{}:
			w.calls.Go(func() {
				defer func() { <-calls }()
				if w.command(ctx, append(args, "--timeout=5s")...).Run() == nil {
					w.count("scale calls")
				}
			})
		default:
		}
	}
	// Sizes lean to the maximums, where one pod too many shows.
	scale := func() {
		args, room := []string{"scale", "soak"}, w.maximums[""]
		for _, i := range random.Perm(2) {
			name := []string{"a", "b"}[i]
			n := min(random.IntN(2*w.maximums[name]), w.maximums[name], room)
			args, room = append(args, name+"="+[]string{fmt.Sprint(n), fmt.Sprint(n), fmt.Sprint(n), fmt.Sprintf("0:%d", n), "auto"}[random.IntN(5)]), room-n
		}
		call(args...)
	}
	// More faults than these leave podscale no moment to act in, and then nothing is tried.
	deck := slices.Concat(
		times(30, scale),
		times(4, func() { call("request", "soak", fmt.Sprint("--cpus=", 1+random.IntN(2*w.maximums[""]))) }),
		times(6, spoil("dropped response", `^POST .*/pods$`, sandbox.DropResponse)),
		times(4, spoil("dropped response", `^DELETE .*/pods/`, sandbox.DropResponse)),
		times(3, spoil("dropped response", `^(PUT|PATCH|GET) `, sandbox.DropResponse)),
		times(2, spoil("503", `.`, sandbox.Answer(http.StatusServiceUnavailable, "soak"))),
		times(1, spoil("429", `/pods`, sandbox.Answer(http.StatusTooManyRequests, "soak"))),
		times(1, spoil("410", `^WATCH `, sandbox.Answer(http.StatusGone, "soak"))),
		times(8, w.cutWatches),
		times(2, func() { w.delayWatches(time.Duration(random.IntN(1500)) * time.Millisecond) }),
		times(10, func() { w.evict(random.Uint32()) }),
		times(6, func() { w.moveQuota([]int{6, 14, 1000, 1000, 1000, 1000, 1000, 1000}[random.IntN(8)]) }),
		times(1, func() { w.replaceAutoscaler(random.IntN(2)) }),
		times(1, func() { w.killPlugin(random.IntN(2)) }),
	)
	end, restartAt := time.Now().Add(span), time.Now().Add(time.Duration(random.Int64N(int64(span/2))))
	for restarted := false; time.Now().Before(end); time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond) {
		if !restarted && time.Now().After(restartAt) && calm.TryLock() {
			w.restartServer()
			restarted = true
		}
		deck[random.IntN(len(deck))]()
	}
	stop()
	w.calls.Wait()
	for _, lift := range lifts {
		lift()
	}
}

func times(n int, move func()) []func() { return slices.Repeat([]func(){move}, n) }

func (w *world) restartServer() {
	defer calm.Unlock()
	w.box.RestartAPIServer(w.t)
	w.count(faultMark + "API server killed")
}

func (w *world) cutWatches() {
	if w.proxy.CutWatches() > 0 {
		w.count(faultMark + "watches cut")
	}
}

func (w *world) delayWatches(span time.Duration) {
	time.AfterFunc(span, w.proxy.HoldWatches())
	w.count(faultMark + "watches delayed")
}

func (w *world) replaceAutoscaler(i int) {
	if sandbox.Running(w.autoscalers[i].Process.Pid) {
		w.count(faultMark + "autoscaler killed")
	}
	w.killAutoscaler(i)
	w.startAutoscaler(i)
}

func (w *world) killPlugin(i int) {
	if sandbox.KillPlugin(w.autoscalers[i].Process.Pid) {
		w.count(faultMark + "plugin killed")
	}
}

func (w *world) evict(choice uint32) {
	workers := w.witness.workers()
	if len(workers) == 0 {
		return
	}
	name := workers[choice%uint32(len(workers))]
	w.evicted[name] = true
	if w.box.Client.CoreV1().Pods(w.namespace).EvictV1(w.t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: name}}) == nil {
		w.count(faultMark + "pod evicted")
	}
}

func (w *world) moveQuota(pods int) {
	patch := fmt.Appendf(nil, `{"spec": {"hard": {"pods": %d}}}`, pods)
	if _, err := w.box.Client.CoreV1().ResourceQuotas(w.namespace).Patch(w.t.Context(), "limit", types.MergePatchType, patch, metav1.PatchOptions{}); err == nil {
		w.count(faultMark + "quota moved")
	}
}
