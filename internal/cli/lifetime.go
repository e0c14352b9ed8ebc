package cli

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/podscale/podscale/provider"
)

const (
	timeoutFlag    = "timeout"
	defaultTimeout = 10 * time.Minute
	// defaultGrace is how long a command has to clean up once it is told to end.
	defaultGrace = 5 * time.Second
)

var errTimedOut = provider.Errorf(context.DeadlineExceeded, "timed out; --timeout sets how long to wait")

// addTimeoutFlags gives --timeout to each command that has none of its own, and to its subcommands.
func addTimeoutFlags(commands ...*cobra.Command) {
	for _, command := range commands {
		if command.HasSubCommands() {
			addTimeoutFlags(command.Commands()...)
		} else if command.Flags().Lookup(timeoutFlag) == nil {
			command.Flags().Duration(timeoutFlag, defaultTimeout, "how long to wait, such as 90s or 5m; 0 is for ever")
		}
	}
}

// addOptionalTimeoutFlag adds --timeout with no default, for a command that may rightly run for days.
func addOptionalTimeoutFlag(command *cobra.Command) {
	command.Flags().Duration(timeoutFlag, 0, "fail after this long, such as 90s or 5m (default: never)")
}

// lifetime ends a command: on a signal, at its timeout, or when its output fails.
type lifetime struct {
	// untimed is canceled by a signal, or by a failure of the output.
	untimed context.Context
	cancel  context.CancelFunc
	// ending is also canceled by the timeout, unless that is lifted in time. It has no deadline.
	ending context.Context
	end    context.CancelCauseFunc

	timeout  time.Duration
	deadline time.Time
	lift     func()
	// grace holds a time.Duration: how long the command may go on after ending is canceled.
	grace atomic.Int64
}

func newLifetime(signaled context.Context) *lifetime {
	l := &lifetime{lift: func() {}}
	l.untimed, l.cancel = context.WithCancel(signaled)
	l.ending, l.end = context.WithCancelCause(l.untimed)
	l.grace.Store(int64(defaultGrace))
	return l
}

// startTimeout starts the timeout, or starts it anew, and returns a context with its deadline. A command that goes on
// past the deadline must call lift, and use another context.
func (l *lifetime) startTimeout() context.Context {
	if l.timeout <= 0 {
		return l.untimed
	}
	l.deadline = time.Now().Add(l.timeout)
	ctx, cancel := context.WithDeadline(l.untimed, l.deadline)
	stop := context.AfterFunc(ctx, func() {
		cancel()
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			l.end(errTimedOut)
		}
	})
	l.lift = func() { stop() }
	return ctx
}

// remaining returns what is left of the timeout, or 0 if there is none.
func (l *lifetime) remaining() time.Duration {
	if l.timeout <= 0 {
		return 0
	}
	return max(time.Until(l.deadline), time.Nanosecond)
}

// run returns the result of a command. If the command is stuck in something that heeds no context, run returns without
// it once the grace period is over, and the process must then exit.
func (l *lifetime) run(log *logrus.Logger, command func() error) error {
	finished := make(chan error, 1)
	go func() { finished <- command() }()
	select {
	case err := <-finished:
		return err
	case <-l.ending.Done():
	}
	select {
	case err := <-finished:
		return err
	case <-time.After(time.Duration(l.grace.Load())):
		log.Warn("not waiting any longer for the command to clean up")
		return context.Cause(l.ending)
	}
}

// failIfTimedOut returns the result of a command that runs until ctx ends. A signal is the normal way to end it.
func failIfTimedOut(ctx context.Context) error {
	if errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return errTimedOut
	}
	return nil
}
