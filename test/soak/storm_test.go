package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podscale/podscale/test/sandbox"
)

// faultPrefix starts the name of each count of faults. A fault is counted only if it has hit something.
const faultPrefix = "fault:"

// maxConcurrentCalls limits the scale calls that run at once. Further ones are dropped.
const maxConcurrentCalls = 2

// storm injects faults and changes the requested size. The seed fixes their order, though not what they hit.
type storm struct {
	*cluster
	random *rand.Rand
	// ctx ends the scale calls when the storm is over.
	ctx       context.Context
	calls     sync.WaitGroup
	callSlots chan struct{}
	// liftFaults holds the functions that remove the injected faults from the proxy, and that end the pauses.
	liftFaults []func()
	// pausedUntil is when the last pause ends.
	pausedUntil time.Time
}

func (c *cluster) runStorm(random *rand.Rand, span time.Duration) {
	ctx, stop := context.WithCancel(c.t.Context())
	s := &storm{cluster: c, random: random, ctx: ctx, callSlots: make(chan struct{}, maxConcurrentCalls)}
	actions := s.actions()
	contestRandom := rand.New(rand.NewPCG(random.Uint64(), 0))
	s.calls.Go(func() { c.contest(ctx, contestRandom) })
	end := time.Now().Add(span)
	restartAt := time.Now().Add(time.Duration(random.Int64N(int64(span / 2))))
	restarted := false
	for time.Now().Before(end) {
		if !restarted && time.Now().After(restartAt) {
			restarted = c.tryRestartServer()
		}
		actions[random.IntN(len(actions))]()
		time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond) // sets the storm's pace
	}
	stop()
	s.calls.Wait()
	for _, lift := range s.liftFaults {
		lift()
	}
}

// actions lists what the storm picks from, each as often as its weight. With more faults than these, podscale would
// never get to act, and the test would show nothing.
func (s *storm) actions() []func() {
	quotas := []int{6, 14, 1000, 1000, 1000, 1000, 1000, 1000}
	state := []string{"lease/podscale-soak-lock", "configmap/podscale-soak-status"}
	return slices.Concat(
		times(30, s.scale),
		times(4, func() { s.call("request", "soak", fmt.Sprint("--cpus=", 1+s.random.IntN(2*s.maximums[""]))) }),
		times(6, s.injector("dropped response", `^POST .*/pods$`, sandbox.DropResponse)),
		times(4, s.injector("dropped response", `^DELETE .*/pods/`, sandbox.DropResponse)),
		times(3, s.injector("dropped response", `^(PUT|PATCH|GET) `, sandbox.DropResponse)),
		times(2, s.injector("503", `.`, sandbox.Answer(http.StatusServiceUnavailable, "soak"))),
		times(1, s.injector("429", `/pods`, sandbox.Answer(http.StatusTooManyRequests, "soak"))),
		times(1, s.injector("410", `^WATCH `, sandbox.Answer(http.StatusGone, "soak"))),
		times(8, s.cutWatches),
		times(2, func() { s.delayWatches(time.Duration(s.random.IntN(1500)) * time.Millisecond) }),
		times(10, func() { s.evict(s.random.Uint32()) }),
		times(6, func() { s.moveQuota(quotas[s.random.IntN(len(quotas))]) }),
		times(1, func() { s.replaceAutoscaler(s.random.IntN(2)) }),
		times(1, func() { s.killPlugin(s.random.IntN(2)) }),
		times(2, s.pauseLeader),
		times(2, func() { s.call("up", "--no-autoscale", s.path) }),
		times(1, func() { s.deleteState(state[s.random.IntN(len(state))]) }),
	)
}

func times(n int, action func()) []func() { return slices.Repeat([]func(){action}, n) }

// injector returns an action that makes the next few requests that match a pattern fail.
func (s *storm) injector(name, pattern string, fault sandbox.Fault) func() {
	counted := func(out http.ResponseWriter, r *http.Request, upstream http.Handler) {
		s.count(faultPrefix + name)
		fault(out, r, upstream)
	}
	return func() {
		s.liftFaults = append(s.liftFaults, s.proxy.Inject(pattern, 1+s.random.IntN(4), counted))
	}
}

// call runs a podscale command in the background, unless too many are running.
func (s *storm) call(args ...string) {
	select {
	case s.callSlots <- struct{}{}:
		s.calls.Go(func() {
			defer func() { <-s.callSlots }()
			if err := s.command(s.ctx, append(args, "--timeout=5s")...).Run(); err == nil {
				s.count("scale calls")
			}
		})
	default:
	}
}

// scale asks for random sizes. It favours the maximums, because one pod too many is detected only there.
func (s *storm) scale() {
	args := []string{"scale", "soak"}
	room := s.maximums[""]
	for _, i := range s.random.Perm(2) {
		name := []string{"a", "b"}[i]
		n := min(s.random.IntN(2*s.maximums[name]), s.maximums[name], room)
		exactly := fmt.Sprint(n)
		sizes := []string{exactly, exactly, exactly, "0:" + exactly, "auto"}
		args = append(args, name+"="+sizes[s.random.IntN(len(sizes))])
		room -= n
	}
	s.call(args...)
}

// tryRestartServer restarts the API server unless another seed needs it now, and reports whether it did.
func (c *cluster) tryRestartServer() bool {
	if !serverUp.TryLock() {
		return false
	}
	defer serverUp.Unlock()
	c.box.RestartAPIServer(c.t)
	c.count(faultPrefix + "API server killed")
	return true
}

func (c *cluster) cutWatches() {
	if c.proxy.CutWatches() > 0 {
		c.count(faultPrefix + "watches cut")
	}
}

func (c *cluster) delayWatches(span time.Duration) {
	time.AfterFunc(span, c.proxy.HoldWatches())
	c.count(faultPrefix + "watches delayed")
}

func (c *cluster) replaceAutoscaler(i int) {
	if sandbox.Running(c.autoscalers[i].Process.Pid) {
		c.count(faultPrefix + "autoscaler killed")
	}
	c.killAutoscaler(i)
	c.startAutoscaler(i)
}

func (c *cluster) killPlugin(i int) {
	if sandbox.KillPlugin(c.autoscalers[i].Process.Pid) {
		c.count(faultPrefix + "plugin killed")
	}
}

// pauseLeader stops the leading autoscaler, its plugin or both, most often for longer than its Lease lasts.
// Only one is paused at a time, so that the other takes over.
func (s *storm) pauseLeader() {
	span := time.Duration([]int{2, 7, 17, 17, 20}[s.random.IntN(5)]) * time.Second
	which := s.random.IntN(4)
	leases := s.box.Client.CoordinationV1().Leases(s.namespace)
	lease, err := leases.Get(s.t.Context(), "podscale-soak-lock", metav1.GetOptions{})
	if err != nil || lease.Spec.HolderIdentity == nil || time.Now().Before(s.pausedUntil) {
		return
	}
	for _, cmd := range s.autoscalers {
		if !strings.Contains(*lease.Spec.HolderIdentity, fmt.Sprintf("/%d-", cmd.Process.Pid)) {
			continue
		}
		resume := sandbox.Pause(cmd.Process.Pid, which != 0, which != 1)
		time.AfterFunc(span, resume)
		s.liftFaults = append(s.liftFaults, resume)
		// The next pause leaves time to see what the woken one does.
		s.pausedUntil = time.Now().Add(span + 5*time.Second)
		if span > 15*time.Second {
			s.count(faultPrefix + "leader paused past its Lease")
		} else {
			s.count(faultPrefix + "leader paused")
		}
	}
}

// deleteState deletes one of podscale's own objects, except during a pause, when nobody might lead for half a minute.
func (s *storm) deleteState(object string) {
	if time.Now().Before(s.pausedUntil) {
		return
	}
	if _, err := s.box.TryKubectl("", "delete", "-n", s.namespace, "--wait=false", object); err == nil {
		s.count(faultPrefix + "state deleted")
	}
}

func (c *cluster) evict(choice uint32) {
	workers := c.watcher.workers()
	if len(workers) == 0 {
		return
	}
	name := workers[choice%uint32(len(workers))]
	c.evicted[name] = true
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if err := c.box.Client.CoreV1().Pods(c.namespace).EvictV1(c.t.Context(), eviction); err == nil {
		c.count(faultPrefix + "pod evicted")
	}
}

func (c *cluster) moveQuota(pods int) {
	patch := fmt.Appendf(nil, `{"spec": {"hard": {"pods": %d}}}`, pods)
	quotas := c.box.Client.CoreV1().ResourceQuotas(c.namespace)
	if _, err := quotas.Patch(c.t.Context(), "limit", types.MergePatchType, patch, metav1.PatchOptions{}); err == nil {
		c.count(faultPrefix + "quota moved")
	}
}
