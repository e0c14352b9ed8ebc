package simulation

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/internal/election"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

var (
	errNoAnswer = provider.Errorf(provider.ErrUnavailable, "the API server did not answer")
	errRefused  = provider.Errorf(provider.ErrUnavailable, "the API server is unavailable")
	errDead     = provider.Errorf(provider.ErrUnavailable, "the process has ended")
)

// client is the model of the Kubernetes plugin of one process. It makes the requests that the real one makes, in the
// same order, and shares its [election.Guard]. This file has the way to the API server, and the others have the calls.
type client struct {
	provider.Unsupported
	*process
	cluster *cluster
	// The plugin loses guard and cache when it is restarted.
	guard *election.Guard
	cache *cache
	// arrivedLate is for the effect of a fetch, while that runs.
	arrivedLate bool
}

func newClient(p *process, c *cluster) *client {
	return &client{process: p, cluster: c, guard: &election.Guard{Clock: p.plugin}}
}

// Simulation gives the autoscaler its clock and its Ray.
func (c *client) Simulation() (clock.WithDelayedExecution, framework.Framework) {
	return c.host, rayFramework{c}
}

func (c *client) Close() error {
	c.locked(c.exit)
	return nil
}

// stop and restart are called under the world's mutex.
func (c *client) stop() {
	if c.cache != nil {
		c.cache.stop()
		c.cache = nil
	}
}

func (c *client) restart() {
	c.stop()
	c.guard = &election.Guard{Clock: c.plugin}
}

func (c *client) currentGuard() *election.Guard {
	c.Lock()
	defer c.Unlock()
	return c.guard
}

// call is a call from the host to the plugin.
func (c *client) call(ctx context.Context, method string, body func(context.Context) error) error {
	c.host.awaitAwake()
	defer c.host.awaitAwake()
	var wedged bool
	c.locked(func() { wedged = c.wedgedIn == method })
	if wedged {
		<-ctx.Done()
		return ctx.Err()
	}
	if err := c.awaitPlugin(ctx); err != nil {
		return err
	}
	return body(ctx)
}

// awaitPlugin waits while the plugin is paused.
func (c *client) awaitPlugin(ctx context.Context) error {
	for left := c.plugin.pauseLeft(); left > 0; left = c.plugin.pauseLeft() {
		if !pause.For(ctx, left) {
			break
		}
	}
	if ctx.Err() != nil {
		return provider.Errorf(provider.ErrUnavailable, "%w", ctx.Err())
	}
	return nil
}

// request is one request to the API server. The effect runs there, under the world's mutex.
type request struct {
	what    string
	isWrite bool
	// effect is told if the request has arrived late.
	effect func(late bool) error
}

func read(what string, effect func() error) request {
	return request{what: what, effect: func(bool) error { return effect() }}
}

func write(what string, effect func() error) request {
	return request{what: what, isWrite: true, effect: func(bool) error { return effect() }}
}

// do is a call that takes one request.
func (c *client) do(ctx context.Context, r request) error {
	return c.call(ctx, r.what, func(ctx context.Context) error { return c.retry(ctx, r) })
}

// retry repeats a request that fails transiently. Its error is errNoAnswer if any attempt may have had an effect.
func (c *client) retry(ctx context.Context, r request) (err error) {
	const attempts = 3
	var unanswered bool
	for range attempts {
		err = c.send(ctx, r)
		unanswered = unanswered || errors.Is(err, errNoAnswer)
		if !errors.Is(err, errNoAnswer) && !errors.Is(err, errRefused) || ctx.Err() != nil {
			break
		}
	}
	if unanswered && errors.Is(err, provider.ErrUnavailable) {
		return errNoAnswer
	}
	return err
}

// stagger parts goroutines that have been woken together, so that they go on in an order that the seed decides.
func (c *client) stagger(what string) {
	time.Sleep(c.dice(c.name, what).between(1, 100*time.Microsecond))
}

// send makes one attempt.
func (c *client) send(ctx context.Context, r request) error {
	c.stagger(r.what)
	c.locked(func() {
		d := c.dice(c.name, r.what, "before")
		if !c.dead && c.strikes(d, pauseAtRequest, c.name) {
			c.pause(d)
		}
		if !c.dead && c.strikes(d, crashAtRequest, c.name) {
			c.crash(d)
		}
	})
	if err := c.awaitPlugin(ctx); err != nil {
		return err
	}
	var answer error
	exchange := func() (err error) {
		answer, err = c.exchange(ctx, r)
		return err
	}
	var err error
	if r.isWrite {
		err = c.currentGuard().Write(ctx, exchange)
	} else {
		err = exchange()
	}
	if c.awaitPlugin(ctx) != nil && err == nil {
		return errNoAnswer
	}
	return cmp.Or(err, answer)
}

// exchange carries a request there and its answer back. The request arrives even if nobody waits for the answer.
func (c *client) exchange(ctx context.Context, r request) (answer, err error) {
	c.stagger(r.what)
	c.Lock()
	if c.dead {
		c.Unlock()
		return errDead, nil
	}
	t := c.planTrip(r)
	answers := make(chan error, 1)
	c.after(t.there, func() {
		if t.refused {
			answers <- errRefused
		} else {
			answers <- r.effect(t.late)
		}
	})
	c.Unlock()
	waited := pause.For(ctx, t.there+t.back)
	if !waited || t.lost {
		return nil, errNoAnswer
	}
	return <-answers, nil
}

// trip is what becomes of one request.
type trip struct {
	there, back         time.Duration
	refused, lost, late bool
}

func (c *client) planTrip(r request) trip {
	d := c.dice(c.name, r.what)
	who := c.name + " " + r.what
	t := trip{there: d.between(time.Microsecond, 4*time.Millisecond), back: d.between(1, 4*time.Millisecond)}
	switch {
	case time.Now().Before(c.outageUntil), c.strikes(d, refusedRequest, who):
		t.refused = true
	case r.isWrite && c.strikes(d, lateWrite, who):
		t.there = d.between(time.Second, 40*time.Second)
		t.late = true
		if arrival := time.Now().Add(t.there); arrival.After(c.lastArrival) {
			c.lastArrival = arrival
		}
		if strings.HasPrefix(c.name, "up") || strings.HasPrefix(c.name, "down") {
			c.cluster.lateUntil = time.Now().Add(2 * time.Minute)
		}
	case c.strikes(d, slowRequest, who):
		t.there = d.between(0, 900*time.Millisecond)
	}
	if !t.refused && c.strikes(d, slowAnswer, who) {
		t.back = d.between(1, pick(d, time.Second, time.Second, 5*time.Second))
	}
	t.lost = !t.refused && c.strikes(d, lostAnswer, who)
	return t
}

// parallel runs some calls at once, and joins their errors.
func parallel(count int, run func(int) error) error {
	errs := make([]error, count)
	var running sync.WaitGroup
	for i := range count {
		running.Go(func() { errs[i] = run(i) })
	}
	running.Wait()
	return errors.Join(errs...)
}

func fenceOf(ctx context.Context) provider.Fence {
	fence, _ := provider.FenceOf(ctx)
	return fence
}
