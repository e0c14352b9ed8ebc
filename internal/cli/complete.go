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

// completionTimeout keeps a cluster that is out of reach from freezing a shell.
const completionTimeout = 3 * time.Second

// lookUp gives the names of one sort of thing in a cluster.
type lookUp func(context.Context, *autoscaler.Cluster) []string

// addCompletions reads from each command's usage line and flags what can be completed.
func (a *app) addCompletions(command *cobra.Command) {
	for _, child := range command.Commands() {
		a.addCompletions(child)
	}
	for name, words := range map[string][]string{
		"output": {"json", "yaml"}, "log-format": {"text", "json"}, "log-level": {"debug", "info", "warning", "error"},
		"framework": {"ray", "dask"}, "to": {"podscale", "ray"},
	} {
		_ = command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)) // fails if it has no such flag
	}
	for name, find := range map[string]lookUp{"type": typeNames, "node": nodeIDs, "companion": companionNames} {
		_ = command.RegisterFlagCompletionFunc(name, func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			return a.complete(command.Context(), args, typed, find), cobra.ShellCompDirectiveNoFileComp
		})
	}
	if params := strings.Fields(command.Use)[1:]; slices.Contains(params, "CLUSTER") {
		command.ValidArgsFunction = func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			param := params[min(len(args), len(params)-1)]
			if len(args) >= len(params) && !strings.HasSuffix(param, "...") {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return a.completeArgument(command.Context(), param, args, typed)
		}
	}
}

func (a *app) completeArgument(ctx context.Context, param string, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	switch {
	case param == "CLUSTER": // the shell offers files if no name fits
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

func (a *app) complete(ctx context.Context, args []string, typed string, find lookUp) []string {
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
	return slices.DeleteFunc(find(ctx, cluster), func(name string) bool { return !strings.HasPrefix(name, typed) })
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

// describeBuiltIns gives cobra's own commands the examples that every command has.
func describeBuiltIns(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for path, example := range map[string]string{
		"help": "podscale help scale", "completion": "source <(podscale completion bash)",
		"completion bash": "source <(podscale completion bash)", "completion zsh": "source <(podscale completion zsh)",
		"completion fish": "podscale completion fish | source", "completion powershell": "podscale completion powershell | Out-String | Invoke-Expression",
	} {
		if command, _, err := root.Find(strings.Fields(path)); err == nil {
			command.Example = "  " + example
		}
	}
}
