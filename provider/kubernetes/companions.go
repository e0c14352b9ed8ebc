package kubernetes

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

// Companions also lists the workloads among the manifests, by their kind and name.
func (p *podProvider) Companions(ctx context.Context, settings []byte) ([]provider.Companion, error) {
	d := p.design(provider.Spec{Settings: settings})
	if err := podshape.Err(d.problems); err != nil {
		return nil, err
	}
	var states []provider.Companion
	addresses := map[string]string{}
	for _, companion := range d.Companions {
		if addresses[companion.Name] = companion.HostPort(); companion.Template == nil {
			states = append(states, provider.Companion{Name: companion.Name, Address: companion.HostPort(), Condition: provider.CompanionExternal})
		}
	}
	for _, object := range d.beside() {
		if !isWorkload(object.Kind) {
			continue
		}
		state, err := p.stateOf(ctx, object)
		if err != nil {
			return nil, err
		}
		state.Name = cmp.Or(object.GetLabels()[names.LabelCompanion], object.Kind.Describe(object.GetName()))
		state.Kind, state.Object, state.Address = object.Kind.Name, object.GetName(), addresses[state.Name]
		states = append(states, state)
	}
	slices.SortFunc(states, func(a, b provider.Companion) int { return cmp.Compare(a.Name, b.Name) })
	return states, nil
}

func (p *podProvider) stateOf(ctx context.Context, object *apply.Object) (provider.Companion, error) {
	c, err := p.open()
	if err != nil {
		return provider.Companion{}, err
	}
	live, err := c.get(ctx, object.Kind, object.GetName())
	switch {
	case apierrors.IsNotFound(err) && object.Kind == apply.Job && expires(object):
		return provider.Companion{Condition: provider.CompanionExpired}, nil
	case apierrors.IsNotFound(err):
		return provider.Companion{Condition: provider.CompanionMissing, Message: "it has been deleted; `podscale up` makes it again"}, nil
	case err != nil:
		return provider.Companion{}, apierr.Wrap(err, "reading %s", object.Kind.Describe(object.GetName()))
	}
	return c.assess(ctx, live)
}

func (c *connection) get(ctx context.Context, kind apply.Kind, name string) (*unstructured.Unstructured, error) {
	return apierr.Fetch(ctx, func() (*unstructured.Unstructured, error) {
		return c.applier.Client(kind).Get(ctx, name, metav1.GetOptions{})
	})
}
