package cli

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/podscale/podscale"
	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/provider"
)

// completionTimeout limits how long an unreachable cluster can block the user's shell.
const completionTimeout = 3 * time.Second

// nameLister returns the candidates for a completion, such as a cluster's node types.
type nameLister func(context.Context, *autoscaler.Cluster) []string

// addCompletions sets up shell completion for a command and its subcommands. It finds out what can be completed from
// the names of their flags, and from the parameters in their usage lines.
func (a *app) addCompletions(command *cobra.Command) {
	for _, child := range command.Commands() {
		a.addCompletions(child)
	}
	a.addFlagCompletions(command)
	params := strings.Fields(command.Use)[1:]
	if !slices.Contains(params, "CLUSTER") {
		return
	}
	command.ValidArgsFunction = func(
		c *cobra.Command, args []string, typed string,
	) ([]string, cobra.ShellCompDirective) {
		param := params[min(len(args), len(params)-1)]
		if len(args) >= len(params) && !strings.HasSuffix(param, "...") {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.completeArgument(c.Context(), param, args, typed)
	}
}

// addFlagCompletions tries to register every completion, and ignores the errors for flags that the command lacks.
func (a *app) addFlagCompletions(command *cobra.Command) {
	for flag, words := range map[string][]string{
		"output":     {"json", "yaml"},
		"log-format": {"text", "json"},
		"log-level":  {"debug", "info", "warning", "error"},
		"framework":  {"ray", "dask"},
		"to":         {"podscale", "ray"},
	} {
		_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
	}
	for flag, list := range map[string]nameLister{"type": typeNames, "node": nodeIDs, "companion": companionNames} {
		complete := func(c *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			return a.complete(c.Context(), args, typed, list), cobra.ShellCompDirectiveNoFileComp
		}
		_ = command.RegisterFlagCompletionFunc(flag, complete)
	}
}

// completeArgument completes the argument that a usage line calls param.
func (a *app) completeArgument(
	ctx context.Context, param string, args []string, typed string,
) ([]string, cobra.ShellCompDirective) {
	switch {
	case param == "CLUSTER":
		// With the default directive, the shell offers files if no cluster's name matches.
		return a.complete(ctx, []string{""}, typed, clusterNames), cobra.ShellCompDirectiveDefault
	case strings.HasPrefix(param, "TYPE="):
		names := a.complete(ctx, args, typed, typeNames)
		for i := range names {
			names[i] += "="
		}
		return names, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	case strings.HasPrefix(param, "ID"):
		return a.complete(ctx, args, typed, nodeIDs), cobra.ShellCompDirectiveNoFileComp
	}
	return nil, cobra.ShellCompDirectiveDefault
}

// complete opens the cluster in args[0], and returns the names from list that start with what was typed.
func (a *app) complete(ctx context.Context, args []string, typed string, list nameLister) []string {
	if len(args) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	a.log.SetOutput(io.Discard)
	cluster, err := podscale.Open(ctx, args[0], a.options)
	if err != nil {
		return nil
	}
	defer cluster.Close()
	return slices.DeleteFunc(list(ctx, cluster), func(name string) bool { return !strings.HasPrefix(name, typed) })
}

func clusterNames(ctx context.Context, cluster *autoscaler.Cluster) (names []string) {
	infos, _ := cluster.Provider().Clusters(ctx)
	for _, info := range infos {
		names = append(names, info.Name)
	}
	return names
}

func typeNames(ctx context.Context, cluster *autoscaler.Cluster) (names []string) {
	if file := cluster.File(); file != nil && len(file.NodeTypes) > 0 {
		for _, t := range file.NodeTypes {
			if t.Name != file.HeadType {
				names = append(names, t.Name)
			}
		}
		return names
	}
	status, _ := cluster.Status(ctx)
	for _, t := range status.Types {
		names = append(names, t.Name)
	}
	return names
}

func nodeIDs(ctx context.Context, cluster *autoscaler.Cluster) (ids []string) {
	nodes, _ := cluster.Provider().List(ctx, provider.Filter{})
	for _, node := range nodes {
		ids = append(ids, node.ID)
	}
	return ids
}

func companionNames(ctx context.Context, cluster *autoscaler.Cluster) (names []string) {
	status, _ := cluster.Status(ctx)
	for _, companion := range status.Companions {
		if companion.Object != "" && !strings.Contains(companion.Name, "/") {
			names = append(names, companion.Name)
		}
	}
	return names
}
