package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/internal/cli/view"
	"github.com/podscale/podscale/provider"
)

func (a *app) doctor() *cobra.Command {
	var options autoscaler.DiagnoseOptions
	command := &cobra.Command{
		Use:   "doctor [FILE]",
		Short: "Check the connection and your rights",
		Args:  argCount(0, 1),
		Long: "Check the connection and your rights: those that any cluster needs, or those of a file.\n" +
			"If any is missing, print the Role that would do.",
		Example: "  podscale doctor -n ml\n" +
			"  podscale doctor -d cluster.yaml",
		RunE: a.onCluster(func(ctx context.Context, cluster *autoscaler.Cluster, _ []string) error {
			diagnosis, err := cluster.DiagnoseWith(ctx, options)
			if err != nil {
				return err
			}
			var checkErr error
			if slices.ContainsFunc(diagnosis.Checks, isFailure) {
				checkErr = errors.New("some rights are missing")
			}
			printErr := a.print(diagnosis, func() string { return diagnosisText(diagnosis) })
			return errors.Join(checkErr, printErr)
		}),
	}
	command.Flags().BoolVarP(&options.Detach, "detach", "d", false, "also check the rights that up --detach needs")
	command.Flags().BoolVar(&options.Jobs, "jobs", false, "also check the rights that run and jobs need")
	return command
}

func isFailure(check provider.Check) bool { return !check.OK && !check.Optional }

func diagnosisText(diagnosis provider.Diagnosis) string {
	var rows [][]string
	for _, check := range diagnosis.Checks {
		result := "ok"
		if isFailure(check) {
			result = "FAILED"
		} else if !check.OK {
			result = "optional"
		}
		rows = append(rows, []string{check.Name, result, check.Detail})
	}
	text := view.Table([]string{"CHECK", "RESULT", "DETAIL"}, rows)
	if diagnosis.Remedy != "" {
		text += "\n# Ask for this to be granted to you:\n---\n" + diagnosis.Remedy
	}
	return text
}
