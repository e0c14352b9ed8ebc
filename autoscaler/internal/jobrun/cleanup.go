package jobrun

import (
	"context"
	"errors"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/job"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/provider"
)

// errOtherJobs keeps a job's own cluster up for the jobs that were run on it since.
var errOtherJobs = errors.New("the cluster has other jobs")

// cleanUp removes what a job that has ended no longer needs.
func (r *runner) cleanUp(ctx context.Context, j job.Job) error {
	if !r.driversRemoved {
		// A driver may have been made for an attempt that was never stored.
		for attempt := max(len(j.Attempts), 1); attempt <= min(len(j.Attempts), j.Retries)+1; attempt++ {
			if err := r.Provider.DeleteDriver(ctx, j.DriverRef(attempt), true); err != nil {
				return err
			}
		}
		if err := r.giveUpSeat(ctx, j); err != nil {
			return err
		}
		r.driversRemoved = true
	}
	cleanup, age := j.Cleanup(), j.ReadAt.Sub(j.Ended)
	switch {
	case !j.OwnsCluster:
		return r.letGo(ctx, false)
	case !cleanup.LeaveCluster && isDue(cleanup.Cluster, age):
		return r.letGo(ctx, true)
	case cleanup.Workers != nil && !isDue(*cleanup.Workers, age):
		return nil
	case cleanup.Workers != nil && !r.workersRemoved:
		err := r.removeWorkers(ctx)
		r.workersRemoved = err == nil
		return err
	case cleanup.LeaveCluster:
		return r.letGo(ctx, false)
	}
	return nil
}

// giveUpSeat keeps a later gang of the job's own cluster from waiting for a driver.
func (r *runner) giveUpSeat(ctx context.Context, j job.Job) error {
	if !j.OwnsCluster || !r.cluster().Spec.Gang {
		return nil
	}
	_, err := record.Update(ctx, r.Provider, func(stored *record.Record) error {
		if owner := stored.Notes.Owner; owner != nil && owner.ID == r.ref.ID && !owner.Ended {
			owner.Ended = true
			stored.Generation++ // The controller takes in only a new generation.
		}
		return nil
	})
	return err
}

// isDue allows for the back end's clock, which tells whole seconds.
func isDue(after, age time.Duration) bool { return after == 0 || age > after }

func (r *runner) removeWorkers(ctx context.Context) error {
	file := r.cluster().Spec.File
	_, err := record.Update(ctx, r.Provider, func(stored *record.Record) error {
		stored.Pins = map[string]record.Pin{}
		for _, t := range file.NodeTypes {
			if t.Name != file.HeadType {
				stored.Pins[t.Name] = record.Pin{Force: true}
			}
		}
		return nil
	})
	return err
}

// letGo takes the job out of its cluster. With endOwn, a cluster that was made for the job is ended instead.
func (r *runner) letGo(ctx context.Context, endOwn bool) error {
	var owns bool
	_, err := record.Update(ctx, r.Provider, func(stored *record.Record) error {
		notes := &stored.Notes
		owns = notes.Owner != nil && notes.Owner.ID == r.ref.ID
		switch {
		case stored.Closing || notes.Jobs[r.ref.ID] == "":
		case !owns || !endOwn:
			delete(notes.Jobs, r.ref.ID)
		case len(notes.Jobs) > 1:
			return errOtherJobs
		default:
			stored.EndWithJob()
		}
		return nil
	})
	switch {
	case errors.Is(err, errOtherJobs):
		return nil
	case errors.Is(err, provider.ErrDenied) && r.Clock.Since(r.deniedSince) >= deniedFor && !r.deniedSince.IsZero():
		return errFinished // Someone has taken the job's rights away, so the rest is left to its user's next command.
	case err != nil:
		return err
	case owns: // Its nodes may still need the inputs, which go with the cluster.
		return errFinished
	}
	// This comes last, because it takes away the right to write the record.
	if err := r.Provider.ReleaseJob(ctx, r.ref); err != nil && !errors.Is(err, provider.ErrDenied) {
		return err
	}
	return errFinished
}

// checkListed returns errFinished if the job has left the record, and so its rights have gone as they should.
func (r *runner) checkListed(ctx context.Context) error {
	stored, err := record.Read(ctx, r.Provider)
	if err == nil && stored.Notes.Jobs[r.ref.ID] == "" {
		return errFinished
	}
	return nil
}
