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

const (
	// quickTimeout limits a call that should be fast, even if the caller's deadline is later.
	quickTimeout = 90 * time.Second
	// bulkTimeout limits a call that may touch many objects, but only if the caller has set no deadline.
	bulkTimeout = 30 * time.Minute
)

const (
	// maxAttempts limits retries, so that a call which itself crashes the plugin is not repeated forever.
	maxAttempts = 5
	// minRestartInterval is the least time between two starts of a plugin that keeps dying.
	minRestartInterval = 250 * time.Millisecond
	// frozenAfter is how long a plugin may leave a ping unanswered before it is restarted.
	frozenAfter = 25 * time.Second
)

// errUnresponsive is the cause of a call's context when quickTimeout or bulkTimeout expires. A working plugin would
// have responded by then, so the plugin is restarted.
var errUnresponsive = errors.New("the provider plugin does not answer")

// client is the host's side of the connection. It implements [provider.Provider], and restarts the plugin when
// needed.
type client struct {
	path string
	log  *logrus.Logger

	mu      sync.Mutex
	config  *wire.Config
	process *process
	closed  bool
}

// ensureRunning returns the running plugin, and starts one if there is none.
func (c *client) ensureRunning(ctx context.Context) (*process, error) {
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

// discard kills p if it is still the current plugin, so that it cannot act on a request that its replacement retries.
func (c *client) discard(p *process) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.process == p {
		c.log.Warn("the provider plugin stopped; starting it again")
		p.stop()
		c.process = nil
		time.Sleep(time.Until(p.started.Add(minRestartInterval)))
	}
}

// discardIfFrozen is for a plugin that has missed a caller's own deadline, which may just have been short.
func (c *client) discardIfFrozen(p *process) {
	isFirst := p.checking.CompareAndSwap(false, true)
	if !isFirst {
		return
	}
	defer p.checking.Store(false)
	answered := make(chan error, 1)
	go func() { answered <- p.ping() }()
	// Counting ticks, and not the time, spares a plugin that was paused together with its host.
	for range frozenAfter / time.Second {
		select {
		case <-answered:
			return
		case <-time.After(time.Second):
		}
	}
	c.discard(p)
}

// Pinned implements [provider.Pinner].
func (c *client) Pinned() provider.Config {
	c.mu.Lock()
	defer c.mu.Unlock()
	return fromConfig(c.config)
}

func (c *client) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.process != nil {
		c.process.stop()
	}
	c.process = nil
	c.closed = true
	return nil
}

// handleError converts the error of a call to p from its gRPC form, and discards p if the error shows that it has died.
func (c *client) handleError(ctx context.Context, p *process, err error) error {
	err = fromStatus(err)
	if !errors.Is(err, errPluginStopped) {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	c.discard(p)
	return err
}

// call makes a unary call, and retries it on a new plugin if the plugin dies. Every unary call is safe to repeat.
func call[In, Out any](
	ctx context.Context,
	c *client,
	timeout time.Duration,
	method func(stub, context.Context, In, ...grpc.CallOption) (Out, error),
	in In,
) (out Out, err error) {
	if _, hasDeadline := ctx.Deadline(); !hasDeadline || timeout == quickTimeout {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, errUnresponsive)
		defer cancel()
	}
	for range maxAttempts {
		var p *process
		p, err = c.ensureRunning(ctx)
		if err == nil {
			out, err = method(p.ProviderClient, sendFence(ctx), in)
			err = c.handleError(ctx, p, err)
			if err != nil && errors.Is(context.Cause(ctx), errUnresponsive) {
				c.discard(p)
			} else if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
				go c.discardIfFrozen(p)
			}
		}
		if !errors.Is(err, errPluginStopped) {
			break
		}
	}
	return out, err
}
