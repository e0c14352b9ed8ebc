package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/internal/cli/view"
)

func (a *app) doctor() *cobra.Command {
	return &cobra.Command{
		Use: "doctor [FILE]", Short: "Check the connection and your rights", Args: needs(0, 1),
		Long:    "Check the connection and your rights: those that any cluster needs, or those of a file.\nIf any is missing, print the Role that would do.",
		Example: "  podscale doctor -n ml\n  podscale doctor cluster.yaml",
		RunE: a.onCluster(func(ctx context.Context, cluster *autoscaler.Cluster, _ []string) error {
			diagnosis, err := cluster.Diagnose(ctx)
			if err != nil {
				return err
			}
			var rows [][]string
			for _, check := range diagnosis.Checks {
				verdict := "ok"
				if !check.OK && check.Optional {
					verdict = "optional"
				} else if !check.OK {
					verdict, err = "FAILED", errors.New("some rights are missing")
				}
				rows = append(rows, []string{check.Name, verdict, check.Detail})
			}
			return errors.Join(err, a.print(diagnosis, func() string {
				text := view.Table([]string{"CHECK", "RESULT", "DETAIL"}, rows)
				if diagnosis.Remedy != "" {
					text += "\n# Ask for this to be granted to you:\n---\n" + diagnosis.Remedy
				}
				return text
			}))
		}),
	}
}
