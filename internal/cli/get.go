package cli

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/podscale/podscale/autoscaler"
)

func (a *app) get() *cobra.Command {
	return &cobra.Command{
		Use:     "get CLUSTER",
		Short:   "Print the file that a cluster runs from",
		Args:    argCount(1, 1),
		Example: "  podscale get train > cluster.yaml",
		RunE: a.onCluster(func(ctx context.Context, cluster *autoscaler.Cluster, _ []string) error {
			stored, err := cluster.StoredFile(ctx)
			if err != nil {
				return err
			}
			if len(stored.LocalPaths) > 0 {
				a.log.Warnf("the file mounts are paths on the machine that ran `up`, which reads them again: %s",
					strings.Join(stored.LocalPaths, ", "))
			}
			if a.output == "json" {
				return a.print(stored, nil)
			}
			_, err = io.WriteString(a.console.Stdout, stored.Text) // The file is YAML already.
			return err
		}),
	}
}
