package jobs

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/podscale/podscale/autoscaler/internal/parts"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/report"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/internal/holder"
	"github.com/podscale/podscale/provider"
)

// onCluster stores the job and its inputs, and last of all names it in the record, where the autoscaler finds it.
func (s *submission) onCluster(ctx context.Context) error {
	r, err := record.Read(ctx, s.cluster)
	if err != nil {
		return err
	}
	if r.Closing {
		return record.ErrTakenDown
	}
	ctx = r.Fenced(ctx)
	if err := s.checkAutoscaler(ctx, r); err != nil {
		return err
	}
	loader, _ := parts.For(s.cluster, s.job.Cluster)
	cluster, err := loader.FromRecord(ctx, r)
	if err != nil {
		return err
	}
	ofCluster := spec.DriverOf(cluster.File.Job)
	s.job.Driver.NodeConfig = cmp.Or(s.job.Driver.NodeConfig, ofCluster.NodeConfig)
	s.job.Driver.LogVolume = cmp.Or(s.job.Driver.LogVolume, ofCluster.LogVolume)
	if err := s.pack(ctx, cluster); err != nil {
		return err
	}
	if cluster.Framework == nil && s.inputs.HasWork {
		s.log.Warnf("only the driver gets the job's folder, variables and packages: "+
			"the plain pods of cluster %s do not belong to the job", s.job.Cluster)
	}
	if err := s.create(ctx); err != nil {
		return err
	}
	if err := s.cluster.AdmitJob(ctx, s.setup(cluster)); err != nil {
		return s.withdraw(ctx, err)
	}
	_, err = record.Update(ctx, s.cluster, func(r *record.Record) error {
		switch {
		case r.Closing:
			return record.ErrTakenDown
		case r.Notes.Jobs[s.job.ID] != "": // The answer to an earlier try was lost.
			return nil
		}
		jobs := map[string]string{s.job.ID: s.job.Name}
		maps.Copy(jobs, r.Notes.Jobs)
		r.Notes.Jobs = jobs
		r.Generation++
		return nil
	})
	// After any other failure the write may have arrived, and the job must then be allowed to run.
	if errors.Is(err, provider.ErrNotFound) || errors.Is(err, provider.ErrDenied) {
		return s.withdraw(ctx, err)
	}
	return err
}

// checkAutoscaler refuses a cluster on which nothing would start the job.
func (s *submission) checkAutoscaler(ctx context.Context, r record.Record) error {
	status, leader, err := report.Read(ctx, s.cluster)
	switch {
	case err != nil:
		return err
	case !r.IsDetached() && !holder.IsAutoscaler(leader):
		return provider.Errorf(provider.ErrConflict,
			"cluster %s has no autoscaler to run the job; start one with `podscale up -d` and its file", s.job.Cluster)
	case holder.IsAutoscaler(status.Leader) && status.Leader == leader && !status.RunsJobs:
		return provider.Errorf(provider.ErrConflict, "the autoscaler of cluster %s is too old to run jobs; "+
			"`podscale up -d` with its file upgrades it, and replaces no node", s.job.Cluster)
	case !r.IsDetached():
		s.log.Warnf("cluster %s is autoscaled from outside, so the job is looked after only while %s runs",
			s.job.Cluster, leader)
	}
	return nil
}
