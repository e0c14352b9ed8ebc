package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/internal/cli/view"
	"github.com/podscale/podscale/provider"
)

func (a *app) nodes() *cobra.Command {
	return parentCommand("nodes", "Make the provider's own calls", "  podscale nodes list train",
		a.nodesList(), a.nodesCreate(), a.nodesTerminate(), a.nodesTag(), a.nodesIP())
}

func parseTags(pairs []string) (map[string]string, error) {
	tags := map[string]string{}
	for _, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		if !found || key == "" {
			return nil, usagef("%q is not KEY=VALUE", pair)
		}
		tags[key] = value
	}
	return tags, nil
}

func (a *app) nodesList() *cobra.Command {
	var filter provider.Filter
	var pairs []string
	command := &cobra.Command{
		Use:   "list CLUSTER",
		Short: "List a cluster's nodes",
		Args:  argCount(1, 1),
		Example: "  podscale nodes list train -l podscale.io/role=worker --field-selector status.phase=Pending\n" +
			"  podscale nodes list train --all --tag 'owner=a b'",
		RunE: a.onCluster(func(ctx context.Context, cluster *autoscaler.Cluster, _ []string) error {
			tags, err := parseTags(pairs)
			if err != nil {
				return err
			}
			filter.Tags = tags
			nodes, err := cluster.Provider().List(ctx, filter)
			if err != nil {
				return err
			}
			return a.print(orEmpty(nodes), func() string { return a.nodeTable(nodes) })
		}),
	}
	command.Flags().StringVarP(&filter.LabelSelector, "selector", "l", "", "a label selector, as in kubectl")
	command.Flags().StringVar(&filter.FieldSelector, "field-selector", "", "a field selector, as in kubectl")
	command.Flags().StringArrayVar(&pairs, "tag", nil,
		"a `KEY=VALUE` to match exactly, legal label or not; may be repeated")
	command.Flags().BoolVar(&filter.All, "all", false, "include nodes that are terminating or have exited")
	return command
}

func (a *app) nodeTable(nodes []provider.Node) string {
	var rows [][]string
	for _, node := range nodes {
		var fault string
		if node.Fault != nil {
			fault = fmt.Sprintf("%s: %s", node.Fault.Kind, node.Fault.Message)
		}
		rows = append(rows, []string{
			node.ID, node.Type(), string(node.Role()), string(node.State),
			fmt.Sprint(node.Ready), node.InternalIP, view.Age(node.Created), fault,
		})
	}
	return a.table("nodes", []string{"ID", "TYPE", "ROLE", "STATE", "READY", "IP", "AGE", "FAULT"}, rows)
}

func (a *app) nodesCreate() *cobra.Command {
	var nodeType string
	var count int
	var pairs []string
	command := &cobra.Command{
		Use:     "create CLUSTER",
		Short:   "Create nodes that the autoscaler never removes or replaces",
		Args:    argCount(1, 1),
		Example: "  podscale nodes create cluster.yaml --type cpu --count 3 --tag owner=me",
	}
	command.Flags().StringVar(&nodeType, "type", "", "the node type")
	command.Flags().IntVar(&count, "count", 1, "the number of workers")
	command.Flags().StringArrayVar(&pairs, "tag", nil, "a `KEY=VALUE` for each; may be repeated")
	_ = command.MarkFlagRequired("type")
	run := func(ctx context.Context, cluster *autoscaler.Cluster, _ []string) error {
		tags, err := parseTags(pairs)
		if err != nil {
			return err
		}
		nodes, err := cluster.CreateNodes(ctx, nodeType, count, tags)
		if err != nil && len(nodes) == 0 {
			return err
		}
		printErr := a.print(orEmpty(nodes), func() string {
			var ids strings.Builder
			for _, node := range nodes {
				ids.WriteString(node.ID + "\n")
			}
			return ids.String()
		})
		return errors.Join(err, printErr)
	}
	command.RunE = a.onCluster(run)
	return command
}

func (a *app) nodesTerminate() *cobra.Command {
	command := &cobra.Command{
		Use:     "terminate CLUSTER ID...",
		Short:   "Terminate nodes, busy or not",
		Args:    argCount(2, unlimited),
		Example: "  podscale nodes terminate train train-cpu-0a1b2c3d4e",
	}
	run := func(ctx context.Context, cluster *autoscaler.Cluster, ids []string) error {
		// Terminate ignores an unknown id, since the node may be gone already. An id typed by a user is more likely a
		// typo, so report it, and still terminate the other nodes.
		var errs []error
		for _, id := range ids {
			if _, err := cluster.Provider().Get(ctx, id); errors.Is(err, provider.ErrNotFound) {
				errs = append(errs, err)
			} else if err != nil {
				return err
			}
		}
		errs = append(errs, cluster.Provider().Terminate(ctx, ids...))
		return errors.Join(errs...)
	}
	command.RunE = a.onCluster(run)
	return command
}

func (a *app) nodesTag() *cobra.Command {
	return &cobra.Command{
		Use:     "tag CLUSTER ID KEY=VALUE...",
		Short:   "Merge tags into a node's",
		Args:    argCount(3, unlimited),
		Example: "  podscale nodes tag train train-cpu-0a1b2c3d4e stage=warm 'note=any text: even this'",
		RunE: a.onCluster(func(ctx context.Context, cluster *autoscaler.Cluster, args []string) error {
			tags, err := parseTags(args[1:])
			if err != nil {
				return err
			}
			return cluster.Provider().SetTags(ctx, args[0], tags)
		}),
	}
}

func (a *app) nodesIP() *cobra.Command {
	return &cobra.Command{
		Use:     "ip CLUSTER ID",
		Short:   "Print a node's internal IP",
		Args:    argCount(2, 2),
		Example: "  podscale nodes ip train train-cpu-0a1b2c3d4e",
		RunE: a.onCluster(func(ctx context.Context, cluster *autoscaler.Cluster, args []string) error {
			node, err := cluster.Provider().Get(ctx, args[0])
			if err != nil {
				return err
			}
			if node.InternalIP == "" {
				return fmt.Errorf("node %s has no IP: it is %s", node.ID, node.State)
			}
			result := map[string]string{"id": node.ID, "internalIP": node.InternalIP}
			return a.print(result, func() string { return node.InternalIP + "\n" })
		}),
	}
}
