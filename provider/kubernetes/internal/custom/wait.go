package custom

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/poll"
	"github.com/podscale/podscale/provider/kubernetes/internal/raycluster"
)

const (
	pollInterval = 300 * time.Millisecond
	// noResponseTimeout is how long an operator may show no reaction before a wait gives up on it.
	noResponseTimeout = 2 * raycluster.OperatorTimeout
)

// awaitReady waits until an object's operator has carried out its spec.
func (k kindClient) awaitReady(ctx context.Context, name string) error {
	return awaitDone(ctx, k.describe(name), func() (progress, error) {
		object, err := k.get(ctx, name)
		if err != nil {
			return progress{}, err
		}
		selector, want := expectedPods(k.kind, object)
		if selector == "" {
			return k.progressFromStatus(ctx, object), nil
		}
		pods, err := k.client.ListPods(ctx, selector)
		return progressFromPods(k.kind, object, pods, want), apierr.Wrap(err, "listing pods")
	})
}

// awaitGone waits until an object is gone, and its pods too if podscale knows its operator.
func (k kindClient) awaitGone(ctx context.Context, name string) error {
	nameOnly := &unstructured.Unstructured{}
	nameOnly.SetName(name)
	selector, _ := expectedPods(k.kind, nameOnly)
	return awaitDone(ctx, k.describe(name), func() (progress, error) {
		object, err := k.get(ctx, name)
		switch {
		case err == nil:
			return progress{pending: fmt.Sprintf("is held by the finalizers %v", object.GetFinalizers())}, nil
		case !errors.Is(err, provider.ErrNotFound):
			return progress{}, err
		case selector == "":
			return progress{}, nil
		}
		pods, err := k.client.ListPods(ctx, selector)
		if len(pods) > 0 {
			return progress{pending: fmt.Sprintf("still has %d pods", len(pods))}, nil
		}
		return progress{}, apierr.Wrap(err, "listing pods")
	})
}

// awaitDone calls check until it reports that nothing is pending. It gives up early on an operator that does not
// respond. description names the object in errors.
func awaitDone(ctx context.Context, description string, check func() (progress, error)) error {
	var last progress
	lastChange := time.Now()
	unresponsive := func() error {
		return fmt.Errorf("the operator does nothing: %s %s; is its operator running?", description, last.pending)
	}
	err := poll.Until(ctx, pollInterval, func(ctx context.Context) (bool, error) {
		current, err := check()
		if ctx.Err() != nil { // The result of an interrupted check may be wrong.
			return false, ctx.Err()
		}
		if current != last {
			last = current
			lastChange = time.Now()
		}
		if last.noResponse && time.Since(lastChange) > noResponseTimeout {
			return false, unresponsive()
		}
		return current.pending == "", err
	})
	switch {
	case err == nil || ctx.Err() == nil:
		return err
	case last.noResponse:
		return unresponsive()
	}
	return provider.Errorf(ctx.Err(), "timed out: %s %s", description, cmp.Or(last.pending, "is not ready"))
}
