package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/internal/cli/view"
)

// These exit codes are those of `kubectl diff`.
const (
	exitDiffers    = 1
	exitDiffFailed = 2
)

func (a *app) diff() *cobra.Command {
	var options autoscaler.DiffOptions
	command := &cobra.Command{
		Use:   "diff FILE",
		Short: "Show what up would change, and which nodes it would replace",
		Long: "Show what up would change, and which nodes it would replace.\n\n" +
			"The exit code is 0 if there is no difference, 1 if there is one, and 2 after any error.",
		Args:    argCount(1, 1),
		Example: "  podscale diff cluster.yaml",
		RunE: a.onCluster(func(ctx context.Context, cluster *autoscaler.Cluster, _ []string) error {
			diff, err := cluster.Diff(ctx, options)
			if err != nil {
				return err
			}
			if err := a.print(diff, func() string { return a.diffText(diff) }); err != nil || !diff.Differs {
				return err
			}
			return exitCode(exitDiffers)
		}),
	}
	command.Flags().BoolVar(&options.RestartHead, "restart-head", false, "show what up --restart-head would change")
	return command
}

// diffText is empty if nothing differs. The nodes that an earlier `up` has left outdated are then only logged.
func (a *app) diffText(diff autoscaler.Diff) string {
	nodes := view.NodeChanges(diff.Nodes)
	if !diff.Differs {
		for _, line := range nodes {
			a.log.Info("from an earlier `up`: " + line)
		}
		return ""
	}
	return diff.File + view.Section("mounted files", view.MountChanges(diff.Mounts)) +
		view.Section("objects", lines(changeLines(diff.Objects, ""))) + view.Section("nodes", nodes)
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

// failureCode returns the exit code for a failure of the command that args select.
func failureCode(root *cobra.Command, args []string) int {
	if command, _, _ := root.Find(args); command != nil && command.Name() == "diff" {
		return exitDiffFailed
	}
	return exitFailed
}
