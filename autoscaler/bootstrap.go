package autoscaler

import (
	"context"
	"crypto/rand"
	"sync"

	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/internal/programs"
	"github.com/podscale/podscale/provider"
)

// upRequest is what each attempt of one bootstrap works from.
type upRequest struct {
	UpOptions
	// source is the digest of the source that the cluster comes from, if it comes from one.
	source string
	// programs packs podscale's own programs, at its first call.
	programs func() ([]provider.Programs, error)
}

// bootstrap is the first half of Up: it makes the cluster's objects, and stores its file in the record.
func (c *Cluster) bootstrap(ctx context.Context, options UpOptions) (record.Record, []provider.Change, error) {
	if err := c.needOwnCluster(); err != nil {
		return record.Record{}, nil, err
	}
	cluster, err := c.loader.FromFileOnline(ctx, c.file)
	if err != nil {
		return record.Record{}, nil, err
	}
	return c.bootstrapLoaded(ctx, cluster, upRequest{UpOptions: options})
}

func (c *Cluster) bootstrapLoaded(
	ctx context.Context, cluster *spec.Cluster, request upRequest,
) (record.Record, []provider.Change, error) {
	for _, warning := range cluster.Warnings {
		c.log.Warn(warning)
	}
	if _, err := cluster.BootstrapSpec(nil); err != nil { // This refuses a file that is too large before any request.
		return record.Record{}, nil, err
	}
	request.programs = sync.OnceValues(func() ([]provider.Programs, error) {
		return programs.Find(ctx, cluster.File.ProviderType)
	})
	for {
		attempt := &upAttempt{Cluster: c, options: request, change: rand.Text()}
		r, err := attempt.run(ctx, cluster)
		if err != nil && attempt.wasOvertaken(ctx) {
			if !attempt.hasWritten() {
				continue // It has only waited for the other, so it can still come after it.
			}
			err = provider.Errorf(provider.ErrConflict,
				"another `up` or `down` has changed cluster %s while this one ran, and has the last word", c.name)
		}
		changes := attempt.reportedChanges()
		if request.Changes != nil && attempt.bootstrapped {
			request.Changes(changes)
		}
		return r, changes, err
	}
}
