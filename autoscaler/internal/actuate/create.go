package actuate

import (
	"context"
	"errors"

	"k8s.io/utils/clock"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

// createAttempts bounds the repeats of a request whose outcome is unknown. After them, the list shows what exists.
const createAttempts = 3

// createWithRetry repeats a request, with the same id, while its outcome is unknown.
func createWithRetry(
	ctx context.Context, p provider.NodeProvider, clock clock.Clock, request provider.CreateRequest,
) ([]provider.Node, error) {
	for attempt := 1; ; attempt++ {
		nodes, err := p.Create(ctx, request)
		// A repeat that does not reach the back end leaves the outcome of the first attempt unknown.
		if attempt > 1 && errors.Is(err, provider.ErrUnavailable) && !errors.Is(err, provider.ErrIndeterminate) {
			err = provider.Errorf(provider.ErrIndeterminate,
				"some nodes with the tag %s=%s may exist: %w", provider.TagRequest, request.ID, err)
		}
		if !errors.Is(err, provider.ErrIndeterminate) || attempt == createAttempts {
			return nodes, err
		}
		if !pause.On(ctx, clock, pass.RetryPause) {
			return nodes, err
		}
	}
}

// ManualLaunch makes workers outside any plan, and keeps to the cluster's launch_rate.
type ManualLaunch struct {
	Spec    *spec.Cluster
	Type    *spec.NodeType
	Workers int
	Tags    map[string]string
	// Existing are the cluster's nodes. The recent ones count against the rate.
	Existing []provider.Node
}

// Create waits until the workers exist. It returns the nodes that were made, even when it returns an error.
func (m ManualLaunch) Create(ctx context.Context, p provider.NodeProvider, clock clock.Clock) ([]provider.Node, error) {
	var pacer pacer
	for _, node := range m.Existing {
		pacer.recordExisting(node, clock.Now())
	}
	var made []provider.Node
	for left := m.Workers; left > 0; {
		batch := left
		if rate := m.Spec.File.LaunchRate; rate != nil {
			pacer.expire(*rate, clock.Now())
			budget, growsAt := pacer.budget(*rate)
			batch = min(left, budget/m.Type.Hosts)
			if batch == 0 {
				if !pause.On(ctx, clock, growsAt.Sub(clock.Now())) {
					return made, ctx.Err()
				}
				continue
			}
		}
		nodes, err := createWithRetry(ctx, p, clock, m.Spec.CreateRequest(m.Type, batch, m.Tags))
		made = append(made, nodes...)
		if err != nil {
			return made, err
		}
		left -= batch
		pacer.record(len(nodes), clock.Now())
	}
	return made, nil
}
