package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/internal/stoppable"
	"github.com/podscale/podscale/provider"
)

func (a *app) exec() *cobra.Command {
	var stdin, tty bool
	command := &cobra.Command{
		Use:   "exec CLUSTER [-- COMMAND...]",
		Short: "Run a command on the head or another node",
		Args:  argCount(1, unlimited),
		Long: "Run a command on the head or another node, and exit with its code. With no command, open a shell.\n" +
			"Standard input is passed on if it is a pipe or a file.",
		Example: "  podscale exec train -- ray status\n" +
			"  podscale exec train -- python - < job.py\n" +
			"  podscale exec train -it --node train-cpu-0a1b2c3d4e -- bash",
	}
	command.Flags().BoolVarP(&stdin, "stdin", "i", false,
		"pass standard input on, even from a terminal; --stdin=false never does")
	command.Flags().BoolVarP(&tty, "tty", "t", false, "give the command a terminal")
	flags := addTargetFlags(command)
	addOptionalTimeoutFlag(command)
	command.RunE = a.onCluster(func(ctx context.Context, cluster *autoscaler.Cluster, args []string) error {
		target, err := flags.resolve(ctx, cluster)
		if err != nil {
			return err
		}
		defer cluster.Use(ctx, "`podscale exec`")()
		request := provider.ExecRequest{
			Target:  target,
			Command: args,
			Stdout:  a.console.Stdout,
			Stderr:  a.console.Stderr,
			TTY:     tty,
		}
		if len(args) == 0 {
			request.Command = []string{"sh", "-c", "exec $(command -v bash || echo sh)"}
			request.TTY = tty || isTerminal(os.Stdin)
		}
		if !command.Flags().Changed("stdin") {
			stdin = request.TTY || isRedirected(os.Stdin)
		}
		if stdin {
			request.Stdin = os.Stdin
		}
		if request.TTY && isTerminal(os.Stdin) {
			restore, err := attachTerminal(ctx, &request)
			if err != nil {
				return err
			}
			defer restore()
		}
		return a.runStoppable(ctx, cluster.Provider(), request)
	})
	return command
}

// runStoppable runs a command that SIGINT, SIGTERM and the timeout stop, and returns its exit code as an error.
func (a *app) runStoppable(ctx context.Context, access provider.Access, request provider.ExecRequest) error {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	// Those signals cancel ctx, but the connection is still needed after them. A hang-up leaves the command running.
	connected, release := signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGHUP)
	defer release()
	if err := ctx.Err(); err != nil {
		return err
	}
	a.life.grace.Store(int64(defaultGrace + stoppable.LongestStop))
	defer context.AfterFunc(ctx, func() {
		if failIfTimedOut(ctx) != nil {
			signals <- syscall.SIGTERM
		}
	})()
	code, err := stoppable.Run(connected, access, request, signals)
	if errors.Is(err, stoppable.ErrLeftRunning) {
		a.log.Warn(err)
		err = exitCode(code)
	}
	if timedOut := failIfTimedOut(ctx); timedOut != nil {
		return timedOut
	}
	if err == nil && code != 0 {
		return exitCode(code)
	}
	return err
}

// isRedirected reports whether a standard stream is a pipe or a file, and not a terminal or /dev/null.
func isRedirected(stream *os.File) bool {
	info, err := stream.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice == 0
}

// attachTerminal puts the terminal in raw mode, so that every key reaches the remote command, and forwards changes of
// its size through request.Resize. The caller must call restore afterwards.
func attachTerminal(ctx context.Context, request *provider.ExecRequest) (restore func(), err error) {
	terminal := int(os.Stdin.Fd())
	before, err := term.MakeRaw(terminal)
	if err != nil {
		return nil, err
	}
	sizes := make(chan provider.TerminalSize)
	resized := make(chan os.Signal, 1)
	resized <- syscall.SIGWINCH // Send the initial size too.
	signal.Notify(resized, syscall.SIGWINCH)
	go func() {
		for range resized {
			width, height, _ := term.GetSize(terminal)
			select {
			case sizes <- provider.TerminalSize{Width: uint16(width), Height: uint16(height)}:
			case <-ctx.Done():
			}
		}
	}()
	request.Resize = sizes
	return func() { _ = term.Restore(terminal, before) }, nil
}
