// Package cli is the podscale command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/podscale/podscale"
	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/internal/errkind"
	"github.com/podscale/podscale/internal/heap"
	"github.com/podscale/podscale/internal/lifeline"
	"github.com/podscale/podscale/internal/shell"
	"github.com/podscale/podscale/internal/version"
	"github.com/podscale/podscale/provider"
)

const (
	exitFailed = 1
	exitUsage  = 2

	defaultTimeout = 10 * time.Minute
)

// app is one run of the command.
type app struct {
	options             podscale.Options
	log                 *logrus.Logger
	logLevel, logFormat string
	output              string
	// started says that the command line was understood.
	started bool
}

// exitCode ends the command with a code and no message.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func usagef(format string, args ...any) error {
	return provider.Errorf(provider.ErrInvalid, format, args...)
}

// Main runs the command and returns its exit code.
func Main(args []string) int {
	defer heap.Tune()()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if os.Getenv(lifeline.Variable) != "" {
		lifeline.SurviveBrokenPipes()
		var release func()
		ctx, release = lifeline.Hold(ctx)
		defer release()
	}
	a := &app{log: newLog()}
	root := a.root()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	code, silent := errors.AsType[exitCode](err)
	switch {
	case err == nil || silent:
		return int(code)
	case !a.started:
		complaint, guesses, _ := strings.Cut(err.Error(), "Did you mean this?")
		if guesses != "" {
			complaint = strings.TrimSpace(complaint) + " (did you mean " + strings.Join(strings.Fields(guesses), " or ") + "?)"
		}
		a.log.Errorf("%s; see `%s --help`", strings.Join(strings.Fields(complaint), " "), command.CommandPath())
		return exitUsage
	case ctx.Err() != nil:
		a.log.Error("interrupted")
		return exitFailed
	}
	a.report(err)
	if errors.Is(err, provider.ErrInvalid) {
		return exitUsage
	}
	return exitFailed
}

func (a *app) report(err error) {
	_, inFile := errors.AsType[config.Problems](err)
	for line := range strings.SplitSeq(err.Error(), "\n") {
		switch {
		case a.logFormat == "json":
			a.log.WithField("kinds", errkind.Names(err)).Error(line)
		case inFile: // editors look for FILE:LINE at the start
			fmt.Fprintln(os.Stderr, line)
		default:
			a.log.Error(line)
		}
	}
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use: "podscale", Short: "Run and autoscale Ray and Dask clusters on Kubernetes", Version: version.String(),
		Long:          "Run and autoscale Ray and Dask clusters on Kubernetes.\n\nCLUSTER is a cluster file or a cluster's name.",
		Example:       "  podscale init > cluster.yaml\n  podscale up cluster.yaml",
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			err := errors.Join(a.configureLog(), a.checkOutput(), command.ValidateRequiredFlags(), command.ValidateFlagGroups())
			a.started, a.options.Log = err == nil, a.log
			return err
		},
	}
	flags := root.PersistentFlags()
	flags.StringVarP(&a.options.Namespace, "namespace", "n", "", "the namespace; wins over the file's and the context's")
	flags.StringVar(&a.options.Context, "context", "", "the kubeconfig's context to use")
	flags.StringVar(&a.options.Kubeconfig, "kubeconfig", "", "the kubeconfig `file`")
	flags.StringVar(&a.options.Name, "name", "", "the cluster's name; wins over the file's cluster_name")
	flags.StringVar(&a.options.Provider, "provider", "", "the provider's `type`, where no file says it (default kubernetes)")
	flags.StringVarP(&a.output, "output", "o", "", "print results as json or yaml")
	flags.StringVar(&a.logLevel, "log-level", "info", "debug, info, warning or error")
	flags.StringVar(&a.logFormat, "log-format", "text", "text or json")
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Clusters:", []*cobra.Command{a.up(), a.autoscale(), a.status(), a.list(), a.scale(), a.request(), a.wait(), a.down()}},
		{"Nodes and objects:", []*cobra.Command{a.exec(), a.logs(), a.cp(), a.forward(), a.nodes(), a.objects()}},
		{"Files and access:", []*cobra.Command{a.initFile(), a.validate(), a.render(), a.convert(), a.doctor()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(&cobra.Command{
		Use: "version", Short: "Print podscale's version", Example: "  podscale version", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return a.print(map[string]string{"version": version.String()}, func() string { return "podscale " + version.String() + "\n" })
		},
	})
	describeBuiltIns(root)
	a.addCompletions(root)
	return root
}

// action is a command's work on an open cluster. It gets the arguments after the cluster's.
type action func(ctx context.Context, cluster *autoscaler.Cluster, args []string) error

// onCluster opens the cluster that the first argument names, if there is one, for as long as do takes.
func (a *app) onCluster(do action) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		var target string
		if len(args) > 0 {
			target, args = args[0], args[1:]
		}
		cluster, err := podscale.Open(command.Context(), target, a.options)
		if err != nil {
			return err
		}
		defer cluster.Close()
		return do(command.Context(), cluster, args)
	}
}

// bounded gives a command a --timeout.
func bounded(command *cobra.Command, do action) action {
	timeout := timeoutFlag(command)
	return func(ctx context.Context, cluster *autoscaler.Cluster, args []string) error {
		if *timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, *timeout)
			defer cancel()
		}
		return do(ctx, cluster, args)
	}
}

func timeoutFlag(command *cobra.Command) *time.Duration {
	return command.Flags().Duration("timeout", defaultTimeout, "how long to wait, such as 90s or 5m; 0 is for ever")
}

// needs accepts between least and most arguments, and names what is missing. A most below 0 is no limit.
func needs(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most {
			return fmt.Errorf("usage: %s %s", command.Parent().CommandPath(), command.Use)
		}
		return nil
	}
}

// commandLine writes another podscale command about the same cluster, ready to be pasted.
func (a *app) commandLine(verb, target string, rest ...string) string {
	words := []string{"podscale", verb, shell.Word(target)}
	for _, flag := range [][2]string{{"--name", a.options.Name}, {"-n", a.options.Namespace}, {"--context", a.options.Context}, {"--kubeconfig", a.options.Kubeconfig}} {
		if flag[1] != "" {
			words = append(words, flag[0], shell.Word(flag[1]))
		}
	}
	return strings.Join(append(words, rest...), " ")
}

// parent makes a command that only holds others, and refuses a verb that it does not know.
func parent(use, short, example string, children ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use: use, Short: short, Example: example, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(children...)
	return command
}
