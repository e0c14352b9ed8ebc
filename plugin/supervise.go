package plugin

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"google.golang.org/grpc"

	"github.com/podscale/podscale/plugin/internal/wire"
	"github.com/podscale/podscale/provider"
)

// Deadlines for a caller that has set none.
const (
	quickCall = 90 * time.Second
	bulkCall  = 30 * time.Minute
)

const (
	// maxAttempts keeps a call that itself kills the plugin from doing so for ever.
	maxAttempts = 5
	// shortestLife spaces the starts of a plugin that keeps dying.
	shortestLife = 250 * time.Millisecond
)

// errSilent is the end of a deadline that a plugin which works would have answered before.
var errSilent = errors.New("the provider plugin does not answer")

// client is the host's side of the wire.
type client struct {
	path string
	log  *logrus.Logger

	mu      sync.Mutex
	config  *wire.Config
	process *process
	closed  bool
}

// current returns the running plugin, and starts one if there is none.
func (c *client) current(ctx context.Context) (*process, error) {
	if p := c.running(); p != nil && p.plugin.Exited() {
		c.discard(p)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, provider.Errorf(provider.ErrUnavailable, "the provider is closed")
	}
	var err error
	if c.process == nil {
		c.process, err = c.start(ctx)
	}
	return c.process, err
}

func (c *client) running() *process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.process
}

// discard makes sure that a plugin is dead before another takes over its requests.
func (c *client) discard(p *process) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.process == p {
		c.log.Warn("the provider plugin stopped; starting it again")
		p.stop()
		c.process = nil
		time.Sleep(time.Until(p.started.Add(shortestLife)))
	}
}

func (c *client) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.process != nil {
		c.process.stop()
	}
	c.process, c.closed = nil, true
	return nil
}

// outcome translates what a call to p returned, and notices that p has died.
func (c *client) outcome(ctx context.Context, p *process, err error) error {
	if err = fromStatus(err); errors.Is(err, errBroken) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		c.discard(p)
	}
	return err
}

// call makes a call that is safe to repeat, as every unary one is.
func call[In, Out any](ctx context.Context, c *client, timeout time.Duration,
	method func(wire.ProviderClient, context.Context, In, ...grpc.CallOption) (Out, error), in In,
) (out Out, err error) {
	if _, set := ctx.Deadline(); !set || timeout == quickCall {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, errSilent)
		defer cancel()
	}
	for range maxAttempts {
		var p *process
		if p, err = c.current(ctx); err == nil {
			out, err = method(p.ProviderClient, ctx, in)
			if err = c.outcome(ctx, p, err); err != nil && errors.Is(context.Cause(ctx), errSilent) {
				c.discard(p)
			}
		}
		if !errors.Is(err, errBroken) {
			break
		}
	}
	return out, err
}
