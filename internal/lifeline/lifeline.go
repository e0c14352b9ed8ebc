// Package lifeline ends a program with the one that started it, even if that is killed.
package lifeline

import (
	"context"
	"io"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

// Variable names the descriptor of a pipe whose other end the parent holds.
const Variable = "PODSCALE_LIFELINE"

// SurviveBrokenPipes turns a write to a reader who has gone into an error, so that it cuts no clean-up short.
// The signal is caught and dropped: if it were ignored, children would inherit that.
func SurviveBrokenPipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// Hold returns a context that ends with the parent. It also polls, since a forked copy of the parent can keep the pipe open.
func Hold(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, end := context.WithCancel(ctx)
	if descriptor, err := strconv.Atoi(os.Getenv(Variable)); err == nil {
		syscall.CloseOnExec(descriptor)
		_ = os.Unsetenv(Variable) // it means nothing to a child
		go func() {
			defer end()
			_, _ = io.Copy(io.Discard, os.NewFile(uintptr(descriptor), "lifeline"))
		}()
	}
	parent := os.Getppid()
	go func() {
		defer end()
		for tick := time.Tick(time.Second); os.Getppid() == parent; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
		}
	}()
	return ctx, end
}
