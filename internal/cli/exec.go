package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/podscale/podscale/autoscaler"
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
	command.RunE = a.onCluster(func(ctx context.Context, cluster *autoscaler.Cluster, args []string) error {
		target, err := flags.resolve(ctx, cluster)
		if err != nil {
			return err
		}
		request := provider.ExecRequest{Target: target, Command: args, Stdout: os.Stdout, Stderr: os.Stderr, TTY: tty}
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
		code, err := cluster.Provider().Exec(ctx, request)
		if err == nil && code != 0 {
			return exitCode(code)
		}
		return err
	})
	return command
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

func (a *app) logs() *cobra.Command {
	var request provider.LogsRequest
	command := &cobra.Command{
		Use:   "logs CLUSTER",
		Short: "Print the output of the head or another node",
		Args:  argCount(1, 1),
		Example: "  podscale logs train --tail 50\n" +
			"  podscale logs train -f --node train-cpu-0a1b2c3d4e\n" +
			"  podscale logs train --companion redis",
	}
	command.Flags().BoolVarP(&request.Follow, "follow", "f", false, "keep printing new output")
	command.Flags().IntVar(&request.Tail, "tail", 0, "start this many `lines` before the end")
	flags := addTargetFlags(command)
	command.RunE = a.onCluster(func(ctx context.Context, cluster *autoscaler.Cluster, _ []string) error {
		target, err := flags.resolve(ctx, cluster)
		if err == nil {
			request.Target = target
			err = cluster.Provider().Logs(ctx, request, os.Stdout)
		}
		if request.Follow && ctx.Err() != nil { // Ctrl-C is the normal way to end --follow.
			return nil
		}
		return err
	})
	return command
}
