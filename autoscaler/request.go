package autoscaler

import (
	"context"
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/podscale/podscale/autoscaler/internal/follow"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/provider"
)

// Bundle is a number of equal sets of resources. Each set must fit on one node.
type Bundle struct {
	// Resources has Ray's names and units: CPU, GPU, memory in bytes, or a type's own.
	Resources map[string]float64
	Count     int
}

// Request keeps the cluster large enough to hold the bundles, whether or not they are in use.
// Each call replaces the last, and one with no bundles clears it.
//
// If no autoscaler runs, the call itself launches the workers, but does not stay for a type that is backing off.
func (c *Cluster) Request(ctx context.Context, bundles ...Bundle) error {
	return c.RequestWith(ctx, RequestOptions{}, bundles...)
}

// RequestOptions adjusts [Cluster.RequestWith].
type RequestOptions struct {
	// Wait returns only when the workers run, as [Cluster.Wait] does. It fails with [provider.ErrConflict] if another
	// call replaces the request meanwhile.
	Wait bool
}

// RequestWith is [Cluster.Request] with options.
func (c *Cluster) RequestWith(ctx context.Context, options RequestOptions, bundles ...Bundle) error {
	request, err := mergeBundles(bundles)
	if err != nil {
		return err
	}
	r, err := c.updateRecord(ctx, func(r *record.Record, _ *spec.Cluster) error {
		if reflect.DeepEqual(r.Request, request) {
			return c.retryFailures(ctx, r, nil)
		}
		r.Request = request
		return nil
	})
	if err != nil {
		return err
	}
	if !options.Wait {
		return c.reconcileIfNoAutoscaler(ctx, r)
	}
	status, err := c.await(ctx, r, follow.Converged)
	if err != nil {
		return err
	}
	isReplaced := func(now record.Record) bool { return !reflect.DeepEqual(now.Request, request) }
	return c.checkStillHolds(ctx, r, status, "the request", isReplaced)
}

// mergeBundles checks some bundles, and adds up those of the same shape.
func mergeBundles(bundles []Bundle) (request []record.Bundle, _ error) {
	for _, bundle := range bundles {
		if err := checkBundle(bundle); err != nil {
			return nil, err
		}
		sameShape := func(other record.Bundle) bool { return maps.Equal(other.Resources, bundle.Resources) }
		if i := slices.IndexFunc(request, sameShape); i >= 0 {
			request[i].Count += bundle.Count
		} else if bundle.Count > 0 {
			request = append(request, record.Bundle(bundle))
		}
	}
	return request, nil
}

func checkBundle(bundle Bundle) error {
	asksForSomething := false
	for name, amount := range bundle.Resources {
		if name == "" || amount < 0 || math.IsNaN(amount) || math.IsInf(amount, 0) {
			return provider.Errorf(provider.ErrInvalid, "cannot request %v of %q", amount, name)
		}
		asksForSomething = asksForSomething || amount > 0
	}
	if !asksForSomething || bundle.Count < 0 || bundle.Count > math.MaxInt32 {
		shape := plan.Describe(plan.Request{Resources: bundle.Resources})
		return provider.Errorf(provider.ErrInvalid, "cannot request %d × %s", bundle.Count, shape)
	}
	return nil
}
