package podscale

import (
	"cmp"
	"context"

	"github.com/podscale/podscale/autoscaler/jobs"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// OpenJobs returns a handle on the jobs of a namespace, which the caller must close. It does not contact the cluster.
// A cluster file, which may be nil, says where that namespace is, unless the options do. Their Name has no effect.
func OpenJobs(ctx context.Context, file *config.Cluster, options Options) (*jobs.Client, error) {
	file = cmp.Or(file, &config.Cluster{})
	providerType := cmp.Or(options.Provider, file.ProviderType, defaultProvider)
	where := provider.Config{
		Settings:   file.Provider,
		Namespace:  options.Namespace,
		Context:    options.Context,
		Kubeconfig: options.Kubeconfig,
	}
	// The first plugin settles where that is, so that a later change of the current context moves nothing.
	first, err := loadPlugin(ctx, providerType, where, options.Log)
	if err != nil {
		return nil, explainLoadError(err, file, providerType)
	}
	if pinner, ok := first.(provider.Pinner); ok {
		where = pinner.Pinned()
	}
	connect := func(ctx context.Context, cluster string) (provider.Provider, error) {
		if cluster == "" {
			return first, nil
		}
		bound := where
		bound.Cluster = cluster
		return loadPlugin(ctx, providerType, bound, options.Log)
	}
	return jobs.New(ctx, connect, options.Log)
}
