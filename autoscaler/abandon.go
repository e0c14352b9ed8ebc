package autoscaler

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/job"
	"github.com/podscale/podscale/autoscaler/internal/jobrun"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/provider"
)

// abandonTimeout keeps a log that cannot be read from holding up the end of a cluster.
const abandonTimeout = 45 * time.Second

// abandonJobs gives the jobs of a cluster that is going their results, while their logs are still there.
// If it fails, the next call that looks at such a job ends it.
func (c *Cluster) abandonJobs(ctx context.Context, r record.Record, why string) {
	runsJobs, ok := c.provider.(job.Provider)
	if !ok {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, abandonTimeout)
	defer cancel()
	var abandoning sync.WaitGroup
	for _, id := range slices.Sorted(maps.Keys(r.Notes.Jobs)) {
		abandoning.Go(func() {
			ref := provider.JobRef{Name: r.Notes.Jobs[id], ID: id}
			outcome := job.Outcome{Reason: job.ClusterEnded, Message: "cluster " + c.name + " " + why}
			j, err := jobrun.Abandon(ctx, runsJobs, c.clock, ref, outcome)
			if err != nil && !errors.Is(err, provider.ErrNotFound) {
				c.log.Warnf("cannot store the result of job %s: %v", ref.Name, err)
			} else if err == nil && *j.Outcome == outcome {
				c.log.Warnf("job %s has not finished, and ends with the cluster", ref.Name)
			}
		})
	}
	abandoning.Wait()
}
