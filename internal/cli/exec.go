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

// targetFlags choose what a command reaches: the head, unless they say otherwise.
type targetFlags provider.Target

func newTargetFlags(command *cobra.Command) *targetFlags {
	var t targetFlags
	command.Flags().StringVar(&t.Node, "node", "", "a node's `id`, in place of the head")
	command.Flags().StringVar(&t.Companion, "companion", "", "a companion's `name`, in place of the head; --node then chooses among its pods")
	command.Flags().StringVarP(&t.Container, "container", "c", "", "a container's `name`, in place of the main one")
	return &t
}

func (t *targetFlags) resolve(ctx context.Context, cluster *autoscaler.Cluster) (provider.Target, error) {
	target := provider.Target(*t)
	if target.Node != "" || target.Companion != "" {
		return target, nil
	}
	head, err := cluster.Head(ctx)
	target.Node = head.ID
	return target, err
}

func (a *app) exec() *cobra.Command {
	var stdin, tty bool
	command := &cobra.Command{
		Use: "exec CLUSTER [-- COMMAND...]", Short: "Run a command on the head or another node", Args: needs(1, -1),
		Long:    "Run a command on the head or another node, and exit with its code. With no command, open a shell.\nStandard input is passed on if it is a pipe or a file.",
		Example: "  podscale exec train -- ray status\n  podscale exec train -- python - < job.py\n  podscale exec train -it --node train-cpu-0a1b2c3d4e -- bash",
	}
	command.Flags().BoolVarP(&stdin, "stdin", "i", false, "pass standard input on, even from a terminal; --stdin=false never does")
	command.Flags().BoolVarP(&tty, "tty", "t", false, "give the command a terminal")
	flags := newTargetFlags(command)
	command.RunE = a.onCluster(func(ctx context.Context, cluster *autoscaler.Cluster, args []string) error {
		target, err := flags.resolve(ctx, cluster)
		if err != nil {
			return err
		}
		request := provider.ExecRequest{Target: target, Command: args, Stdout: os.Stdout, Stderr: os.Stderr, TTY: tty}
		if len(args) == 0 {
			request.Command, request.TTY = []string{"sh", "-c", "exec $(command -v bash || echo sh)"}, tty || isTerminal(os.Stdin)
		}
		info, statErr := os.Stdin.Stat()
		if redirected := statErr == nil && info.Mode()&os.ModeCharDevice == 0; stdin || !command.Flags().Changed("stdin") && (redirected || request.TTY) {
			request.Stdin = os.Stdin
		}
		if request.TTY && isTerminal(os.Stdin) {
			restore, err := borrowTerminal(ctx, &request)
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

// borrowTerminal hands every key, and each change of size, to the remote command.
func borrowTerminal(ctx context.Context, request *provider.ExecRequest) (restore func(), err error) {
	terminal := int(os.Stdin.Fd())
	before, err := term.MakeRaw(terminal)
	if err != nil {
		return nil, err
	}
	sizes, resized := make(chan provider.TerminalSize), make(chan os.Signal, 1)
	resized <- syscall.SIGWINCH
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
		Use: "logs CLUSTER", Short: "Print the output of the head or another node", Args: needs(1, 1),
		Example: "  podscale logs train --tail 50\n  podscale logs train -f --node train-cpu-0a1b2c3d4e\n  podscale logs train --companion redis",
	}
	command.Flags().BoolVarP(&request.Follow, "follow", "f", false, "keep printing new output")
	command.Flags().IntVar(&request.Tail, "tail", 0, "start this many `lines` before the end")
	flags := newTargetFlags(command)
	command.RunE = a.onCluster(func(ctx context.Context, cluster *autoscaler.Cluster, _ []string) (err error) {
		if request.Target, err = flags.resolve(ctx, cluster); err == nil {
			err = cluster.Provider().Logs(ctx, request, os.Stdout)
		}
		if request.Follow && ctx.Err() != nil {
			return nil
		}
		return err
	})
	return command
}
