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
		Use: "status CLUSTER", Short: "Show a cluster's nodes and demand, and why anything is missing", Args: needs(1, 1),
		Example: "  podscale status train\n  podscale status train --watch\n  podscale status train -o json",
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

func (a *app) watchStatus(ctx context.Context, cluster *autoscaler.Cluster, status autoscaler.Status) error {
	show := a.appendStatus()
	if a.output == "" && isTerminal(os.Stdout) && os.Getenv("TERM") != "dumb" {
		const enterScreen, leaveScreen = "\x1b[?1049h\x1b[?25l", "\x1b[?25h\x1b[?1049l"
		fmt.Print(enterScreen)
		defer fmt.Print(leaveScreen)
		show = redrawStatus()
	}
	for tick := time.Tick(time.Second); ; {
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
			status.Reasons = []autoscaler.Reason{{Code: "unreachable", Message: "this view is out of date: " + err.Error()}}
		default:
			return err
		}
	}
}

// appendStatus prints each status that differs from the last, for a file or a pipe.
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
