package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/internal/cli/view"
	"github.com/podscale/podscale/provider"
)

func (a *app) status() *cobra.Command {
	var watch bool
	command := &cobra.Command{
		Use:   "status CLUSTER",
		Short: "Show a cluster's nodes and demand, and why anything is missing",
		Args:  argCount(1, 1),
		Example: "  podscale status train\n" +
			"  podscale status train --watch\n" +
			"  podscale status train -o json",
		RunE: a.onCluster(func(ctx context.Context, cluster *autoscaler.Cluster, _ []string) error {
			status, err := cluster.Status(ctx)
			switch {
			case err != nil:
				return err
			case watch:
				return a.watchStatus(ctx, cluster, status)
			}
			return a.print(status, func() string { return stdoutView().Status(status) })
		}),
	}
	command.Flags().BoolVarP(&watch, "watch", "w", false, "keep the view up to date, with a chart")
	return command
}

// watchStatus shows the status once a second until ctx is done. While the cluster is unreachable, it keeps showing the
// last status, marked as out of date.
func (a *app) watchStatus(ctx context.Context, cluster *autoscaler.Cluster, status autoscaler.Status) error {
	show := a.appendStatus()
	if a.output == "" && isTerminal(os.Stdout) && os.Getenv("TERM") != "dumb" {
		// These switch to the terminal's alternate screen and hide the cursor, and back.
		const enterScreen, leaveScreen = "\x1b[?1049h\x1b[?25l", "\x1b[?25h\x1b[?1049l"
		fmt.Print(enterScreen)
		defer fmt.Print(leaveScreen)
		show = redrawStatus()
	}
	tick := time.Tick(time.Second)
	for {
		if err := show(status); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		switch next, err := cluster.Status(ctx); {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			status = next
		case errors.Is(err, provider.ErrUnavailable):
			message := "this view is out of date: " + err.Error()
			status.Reasons = []autoscaler.Reason{{Code: "unreachable", Message: message}}
		default:
			return err
		}
	}
}

// appendStatus returns a function that prints each status that differs from the previous one, for a file or a pipe.
func (a *app) appendStatus() func(autoscaler.Status) error {
	var last autoscaler.Status
	return func(status autoscaler.Status) error {
		if reflect.DeepEqual(status, last) {
			return nil
		}
		if last.Cluster != "" && a.output != "json" {
			fmt.Println("---")
		}
		last = status
		return a.print(status, func() string { return stdoutView().Status(status) })
	}
}

// redrawStatus returns a function that redraws the whole terminal with a chart and the status.
func redrawStatus() func(autoscaler.Status) error {
	const home, clearLine, clearBelow = "\x1b[H", "\x1b[K", "\x1b[J"
	var history view.History
	return func(status autoscaler.Status) error {
		history.Add(status)
		v := stdoutView()
		lines := strings.Split(v.Chart(history)+"\n"+v.Status(status), "\n")
		if _, height, err := term.GetSize(int(os.Stdout.Fd())); err == nil && height > 0 {
			lines = lines[:min(len(lines), height)]
		}
		_, err := fmt.Print(home + strings.Join(lines, clearLine+"\n") + clearBelow)
		return err
	}
}
