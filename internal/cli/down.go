package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/internal/cli/view"
	"github.com/podscale/podscale/provider"
)

func (a *app) down() *cobra.Command {
	var yes bool
	var options provider.TeardownOptions
	command := &cobra.Command{
		Use:   "down CLUSTER",
		Short: "Remove a cluster and all that it owns but its stored data",
		Args:  argCount(1, 1),
		Example: "  podscale down cluster.yaml\n" +
			"  podscale down train --yes --volumes",
	}
	command.Flags().BoolVar(&options.Volumes, "volumes", false,
		"remove its stored data too, also if the cluster is down already")
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	command.PreRun = func(*cobra.Command, []string) { a.options.ForDown = true }
	command.RunE = a.onCluster(func(ctx context.Context, cluster *autoscaler.Cluster, _ []string) error {
		if !yes {
			// The answer is about this cluster, and not about one that gets its name while the question is open.
			asked, _ := cluster.Provider().ReadRecord(ctx)
			if err := a.confirmDown(ctx, cluster, options); err != nil {
				return err
			}
			ctx = provider.WithFence(a.life.startTimeout(), provider.Fence{Incarnation: asked.Incarnation})
		}
		return a.runDown(ctx, cluster, options)
	})
	return command
}

func (a *app) runDown(ctx context.Context, cluster *autoscaler.Cluster, options provider.TeardownOptions) error {
	changes, err := cluster.Down(ctx, options)
	if err == nil && len(changes) == 0 {
		a.log.Infof("there is nothing of cluster %s to remove", cluster.Name())
	}
	printErr := a.printChanges(orEmpty(changes))
	if err == nil && len(changes) > 0 {
		a.log.Infof("cluster %s is down", cluster.Name())
	}
	if slices.ContainsFunc(changes, func(c provider.Change) bool { return c.Action == provider.Kept }) {
		a.log.Infof("its stored data is kept for the next `up`; `%s` removes that",
			a.commandLine("down", cluster.Name(), "--volumes"))
	}
	return errors.Join(err, printErr)
}

// confirmDown asks the user on the terminal, and returns an error unless the answer is yes. It lifts the timeout,
// since the user may take any time to answer.
func (a *app) confirmDown(ctx context.Context, cluster *autoscaler.Cluster, options provider.TeardownOptions) error {
	if !isTerminal(os.Stdin) {
		return usagef("there is no terminal to ask on; pass --yes to remove cluster %s", cluster.Name())
	}
	nodes, err := cluster.Provider().List(ctx, provider.Filter{})
	if err != nil {
		return err
	}
	var data string
	if options.Volumes {
		data = ", and all of its stored data"
	}
	a.life.lift()
	fmt.Fprintf(a.console.Stderr, "Remove cluster %s and its %s, with whatever runs on them%s? [y/N] ",
		cluster.Name(), view.Count(len(nodes), "node"), data)
	// Read in a goroutine, so that Ctrl-C ends the wait.
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case word := <-answer:
		if word == "y" || word == "yes" {
			return nil
		}
	case <-a.life.ending.Done():
	}
	return errors.New("nothing was removed")
}
