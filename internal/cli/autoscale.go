package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/internal/cli/monitor"
	"github.com/podscale/podscale/provider"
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
	command.Flags().Duration(timeoutFlag, 0, "how long to wait for the start, such as 90s or 5m (default: for ever)")
	// Only the pod of `render -d` has use for these.
	source := autoscaler.Source{Dir: provider.SourceDir}
	command.Flags().StringVar(&source.Digest, "source-digest", "", "first bring the cluster up from the mounted source")
	command.Flags().BoolVar(&source.RestartHead, "restart-head", false, "as for up")
	command.Flags().Lookup("source-digest").Hidden = true
	command.Flags().Lookup("restart-head").Hidden = true
	command.RunE = func(command *cobra.Command, args []string) error {
		return a.onCluster(func(ctx context.Context, cluster *autoscaler.Cluster, _ []string) error {
			observer, stop, err := a.serveMetrics(ctx, *address, cluster.Name())
			if err != nil {
				return err
			}
			defer stop()
			if source.Digest != "" {
				return cluster.RunFromSource(a.life.ending, source, observer)
			}
			return a.runAutoscaler(cluster, cmp.Or(strings.Join(args, ""), cluster.Name()), observer)
		})(command, args)
	}
	return command
}

// runAutoscaler autoscales until a signal comes. The timeout holds only until the autoscaler has read the record.
func (a *app) runAutoscaler(cluster *autoscaler.Cluster, target string, observer autoscaler.Observer) error {
	var started atomic.Bool
	announce := observer.Started
	observer.Started = func() {
		a.life.lift()
		started.Store(true)
		if announce != nil {
			announce()
		}
	}
	ctx := a.life.ending
	err := cluster.Run(ctx, observer)
	if ctx.Err() != nil && started.Load() {
		a.remindStillRunning(ctx, cluster, target)
	}
	return cmp.Or(err, failIfTimedOut(ctx))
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
