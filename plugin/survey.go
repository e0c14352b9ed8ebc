package plugin

import (
	"context"

	"github.com/podscale/podscale/plugin/internal/wire"
	"github.com/podscale/podscale/provider"
)

var _ provider.Surveyor = (*client)(nil)

func (s *server) Survey(ctx context.Context, request *wire.SurveyRequest) (*wire.SurveyedClusters, error) {
	surveyor, ok := s.provider.(provider.Surveyor)
	if !ok {
		return nil, provider.Errorf(provider.ErrUnsupported, "this provider cannot survey its clusters")
	}
	clusters, err := surveyor.Survey(ctx, provider.SurveyOptions{AllNamespaces: request.AllNamespaces})
	return &wire.SurveyedClusters{Clusters: convertAll(clusters, toSurveyedCluster)}, err
}

func (c *client) Survey(ctx context.Context, options provider.SurveyOptions) ([]provider.SurveyedCluster, error) {
	found, err := call(ctx, c, bulkTimeout, stub.Survey, &wire.SurveyRequest{AllNamespaces: options.AllNamespaces})
	return convertAll(found.GetClusters(), fromSurveyedCluster), err
}

func toSurveyedCluster(c provider.SurveyedCluster) *wire.SurveyedCluster {
	return &wire.SurveyedCluster{
		Info:        toClusterInfo(c.ClusterInfo),
		Namespace:   c.Namespace,
		Owner:       c.Owner,
		Cpus:        c.CPUs,
		MemoryBytes: c.MemoryBytes,
		Status:      c.Status,
	}
}

func fromSurveyedCluster(c *wire.SurveyedCluster) provider.SurveyedCluster {
	cluster := provider.SurveyedCluster{
		Namespace:   c.Namespace,
		Owner:       c.Owner,
		CPUs:        c.Cpus,
		MemoryBytes: c.MemoryBytes,
		Status:      c.Status,
	}
	if c.Info != nil {
		cluster.ClusterInfo = fromClusterInfo(c.Info)
	}
	return cluster
}
