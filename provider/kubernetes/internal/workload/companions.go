package workload

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/desired"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

// Reporter reports the state of a cluster's companions: the services and jobs that run beside its nodes.
type Reporter struct {
	connector *kube.Connector
	builder   desired.Builder
	events    eventCache
}

// NewReporter returns the reporter for the connector's cluster.
func NewReporter(connector *kube.Connector, builder desired.Builder) *Reporter {
	return &Reporter{connector: connector, builder: builder}
}

// Companions implements [provider.Companions]. It also lists the workloads among the manifests, as KIND/NAME.
func (r *Reporter) Companions(ctx context.Context, settings []byte) ([]provider.Companion, error) {
	state, err := r.builder.Build(provider.Spec{Settings: settings})
	if err != nil {
		return nil, err
	}
	var companions []provider.Companion
	addresses := map[string]string{}
	for _, declared := range state.Shaper.Companions {
		addresses[declared.Name] = declared.HostPort()
		if declared.Template == nil {
			companions = append(companions, provider.Companion{
				Name:      declared.Name,
				Address:   declared.HostPort(),
				Condition: provider.CompanionExternal,
			})
		}
	}
	for _, object := range state.ExtraObjects() {
		if !isWorkload(object.Kind) {
			continue
		}
		companion, err := r.healthOf(ctx, object)
		if err != nil {
			return nil, err
		}
		companion.Name = cmp.Or(object.GetLabels()[names.LabelCompanion], object.Kind.Describe(object.GetName()))
		companion.Kind = object.Kind.Name
		companion.Object = object.GetName()
		companion.Address = addresses[companion.Name]
		companions = append(companions, companion)
	}
	slices.SortFunc(companions, func(a, b provider.Companion) int { return cmp.Compare(a.Name, b.Name) })
	return companions, nil
}

func (r *Reporter) healthOf(ctx context.Context, object *apply.Object) (provider.Companion, error) {
	client, err := r.connector.ForCluster()
	if err != nil {
		return provider.Companion{}, err
	}
	live, err := client.Get(ctx, object.Kind, object.GetName())
	switch {
	case apierrors.IsNotFound(err) && object.Kind == apply.Job && desired.HasTTL(object):
		return provider.Companion{Condition: provider.CompanionExpired}, nil
	case apierrors.IsNotFound(err):
		return provider.Companion{
			Condition: provider.CompanionMissing,
			Message:   "it has been deleted; `podscale up` makes it again",
		}, nil
	case err != nil:
		return provider.Companion{}, apierr.Wrap(err, "reading %s", object.Kind.Describe(object.GetName()))
	}
	return checkHealth(ctx, client, &r.events, read(live))
}
