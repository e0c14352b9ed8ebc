package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strings"

	"github.com/spf13/cobra"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/internal/cli/monitor"
)

const defaultMetricsAddress = "127.0.0.1:9877"

func (a *app) autoscale() *cobra.Command {
	command := &cobra.Command{
		Use:   "autoscale CLUSTER",
		Short: "Run the autoscaler of a cluster that is up",
		Long: "Run the autoscaler of a cluster that is up. Stopping it leaves the cluster running.\n" +
			"If another autoscaler leads, this one stands by.",
		Example: "  podscale autoscale train\n" +
			"  podscale autoscale cluster.yaml --metrics-address :9090",
		Args: func(command *cobra.Command, args []string) error {
			if a.options.Name != "" { // --name can stand in for CLUSTER
				return argCount(0, 1)(command, args)
			}
			return argCount(1, 1)(command, args)
		},
	}
	address := addMetricsFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		return a.onCluster(func(ctx context.Context, cluster *autoscaler.Cluster, _ []string) error {
			observer, stop, err := a.serveMetrics(ctx, *address, cluster.Name())
			if err != nil {
				return err
			}
			defer stop()
			err = cluster.Run(ctx, observer)
			if ctx.Err() != nil {
				a.remindStillRunning(ctx, cluster, cmp.Or(strings.Join(args, ""), cluster.Name()))
			}
			return err
		})(command, args)
	}
	return command
}

func addMetricsFlag(command *cobra.Command) *string {
	return command.Flags().String("metrics-address", defaultMetricsAddress,
		"where to serve /metrics, /healthz and /readyz: PORT on loopback, HOST:PORT, or off")
}

// serveMetrics starts the metrics and health server. It returns the observer that feeds it, and a function to stop it.
func (a *app) serveMetrics(ctx context.Context, address, cluster string) (autoscaler.Observer, func(), error) {
	if address == "off" || address == "" {
		return autoscaler.Observer{}, func() {}, nil
	}
	if !strings.Contains(address, ":") {
		address = "127.0.0.1:" + address
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil && address == defaultMetricsAddress {
		// Another autoscaler on this machine probably has the default port, so take any free one.
		listener, err = new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	}
	if err != nil {
		return autoscaler.Observer{}, nil, fmt.Errorf("serving metrics: %w", err)
	}
	m := monitor.Serve(listener, cluster)
	observer := m.Observer()
	started := observer.Started
	observer.Started = func() {
		started()
		a.log.Infof("metrics are at http://%s/metrics", listener.Addr())
	}
	return observer, m.Close, nil
}
