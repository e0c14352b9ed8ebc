package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/provider"
)

// targetFlags select the container that exec, logs, cp and forward act on. The default is the head's main container.
type targetFlags provider.Target

func addTargetFlags(command *cobra.Command) *targetFlags {
	var t targetFlags
	flags := command.Flags()
	flags.StringVar(&t.Node, "node", "", "a node's `id`, in place of the head")
	flags.StringVar(&t.Companion, "companion", "",
		"a companion's `name`, in place of the head; --node then chooses among its pods")
	flags.StringVarP(&t.Container, "container", "c", "", "a container's `name`, in place of the main one")
	return &t
}

// resolve returns the selected target. If the flags name no node or companion, it looks up the current head.
func (t *targetFlags) resolve(ctx context.Context, cluster *autoscaler.Cluster) (provider.Target, error) {
	target := provider.Target(*t)
	if target.Node != "" || target.Companion != "" {
		return target, nil
	}
	head, err := cluster.Head(ctx)
	target.Node = head.ID
	return target, err
}
