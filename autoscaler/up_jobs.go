package autoscaler

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/podscale/podscale/provider"
)

// checkJobs refuses a change that would leave a job with nothing to finish it.
func (a *upAttempt) checkJobs(ctx context.Context) error {
	notes := a.before.Notes
	if notes.Owner != nil && notes.Jobs[notes.Owner.ID] != "" {
		return provider.Errorf(provider.ErrConflict, "cluster %s belongs to job %s, and cannot be changed before "+
			"that has let go of it; `podscale scale` works", a.name, notes.Owner.Name)
	}
	// An autoscaler inside the cluster has the rights for a job only if it was there when the job came.
	staysInside := a.options.Detach || a.options.Autoscale || a.options.source != ""
	movesAutoscaler := a.before.IsDetached() && !staysInside || !a.before.IsDetached() && a.options.Detach
	store, hasJobs := a.provider.(provider.JobStore)
	if !movesAutoscaler || !hasJobs {
		return nil
	}
	for _, id := range slices.Sorted(maps.Keys(notes.Jobs)) {
		stored, err := store.ReadJob(ctx, notes.Jobs[id])
		if stored.ID == id {
			return provider.Errorf(provider.ErrConflict, "cluster %s needs the autoscaler that it has for job %s; "+
				"wait for that job, or cancel it", a.name, stored.Name)
		}
		if err != nil && !errors.Is(err, provider.ErrNotFound) {
			return err
		}
	}
	return nil
}
