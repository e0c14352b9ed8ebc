// Package lifeline lets a program shut down when its parent process exits, even if the parent is killed.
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

// Variable is the environment variable in which the parent passes the file descriptor of a pipe's read end. The
// parent keeps the write end open, so the pipe reaches EOF when the parent exits.
const Variable = "PODSCALE_LIFELINE"

// SurviveBrokenPipes makes a write to a closed stdout or stderr return an error. By default SIGPIPE would kill the
// process in the middle of its clean-up. The signal is caught and dropped, because child processes would inherit
// an ignored signal.
func SurviveBrokenPipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// Hold returns a context that is canceled when the parent process exits. It watches the pipe named by [Variable], if
// there is one. It also polls the parent's PID, because a forked copy of the parent can keep the pipe open.
func Hold(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	if descriptor, err := strconv.Atoi(os.Getenv(Variable)); err == nil {
		syscall.CloseOnExec(descriptor)
		_ = os.Unsetenv(Variable) // Child processes do not inherit the descriptor.
		go func() {
			defer cancel()
			_, _ = io.Copy(io.Discard, os.NewFile(uintptr(descriptor), "lifeline"))
		}()
	}
	parent := os.Getppid()
	go func() {
		defer cancel()
		tick := time.Tick(time.Second)
		for os.Getppid() == parent {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
		}
	}()
	return ctx, cancel
}
