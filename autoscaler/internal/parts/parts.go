// Package parts chooses the clock and the frameworks that go with a provider.
package parts

import (
	"k8s.io/utils/clock"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/framework/dask"
	"github.com/podscale/podscale/autoscaler/internal/framework/ray"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// simulated is the provider of internal/simulation, which also stands in for the clock and for Ray.
type simulated interface {
	Simulation() (clock.WithDelayedExecution, framework.Framework)
}

// For returns the loader of the cluster that p is bound to, and the clock.
func For(p provider.Provider, cluster string) (spec.Loader, clock.WithDelayedExecution) {
	frameworks := map[config.Framework]framework.Framework{config.Ray: ray.Framework{}, config.Dask: dask.Framework{}}
	var ownClock clock.WithDelayedExecution = clock.RealClock{}
	if model, ok := p.(simulated); ok {
		ownClock, frameworks[config.Ray] = model.Simulation()
	}
	return spec.Loader{Name: cluster, Provider: p, Frameworks: frameworks}, ownClock
}
