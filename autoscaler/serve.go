package autoscaler

import (
	"context"
	"slices"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// Application is the state of one of the Ray Serve applications in a cluster's file.
type Application struct {
	Name string `json:"name"`
	// State is "pending" until the head has the config. After that it is Ray's own in lower case, such as "deploying",
	// "running" or "unhealthy", and "failed" for an application that cannot be deployed.
	State string `json:"state"`
	Route string `json:"route,omitempty"`
	// Replicas run, of the Wanted that all of the application's deployments have together.
	Replicas int `json:"replicas"`
	Wanted   int `json:"wanted"`
	// Message is the error of an application that has failed or is unhealthy.
	Message string `json:"message,omitempty"`
}

func publicApplications(serve *pass.Serve) []Application {
	if serve == nil {
		return nil
	}
	var applications []Application
	for _, app := range serve.Applications {
		applications = append(applications, Application(app))
	}
	return applications
}

// checkServeUpgrade warns of the changes to a serving cluster that only a second cluster could take over with no gap.
// It refuses another port, since the Service would move to that, and the proxies would not.
func (a *upAttempt) checkServeUpgrade(ctx context.Context, cluster *spec.Cluster) error {
	if cluster.File.Serve == nil || a.before.File == "" {
		return nil
	}
	old, _ := a.loader.ParseRecord(a.before)
	if old == nil || old.Serve == nil {
		return nil
	}
	const advice = "; to change that with no gap, bring the file up under another name, and move the clients there"
	if now := cluster.File.Serve; old.Serve.HTTPPort != now.HTTPPort || old.Serve.GRPCPort != now.GRPCPort {
		return config.Problems{cluster.File.Problem([]string{"serve"},
			"Serve reads its ports only when it starts, so other ones need `podscale down` and `up`%s", advice)}
	}
	if old.Serve.ProxyOptions != cluster.File.Serve.ProxyOptions {
		a.log.Warn("Serve reads proxy_location, http_options and grpc_options only when it starts, " +
			"so they need `podscale down` and `up`" + advice)
	}
	nodes, _ := a.provider.List(ctx, provider.Filter{}) // The bootstrap reports a failure to read them.
	isOutdated := func(node provider.Node) bool {
		t, revision := cluster.Type(node.Type()), node.Tags[spec.TagRevision]
		return revision != "" && (t == nil || t.Revision != revision)
	}
	if slices.ContainsFunc(nodes, isOutdated) {
		a.log.Warn("the pods have changed, but a worker stays as it is while it has a replica, " +
			"and --restart-head stops the applications until a new head runs" + advice)
	}
	return nil
}
