package jobs

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	"github.com/podscale/podscale/autoscaler/internal/job"
	"github.com/podscale/podscale/autoscaler/internal/parts"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/internal/abandon"
	"github.com/podscale/podscale/internal/programs"
	"github.com/podscale/podscale/provider"
)

// withOwnCluster stores the job, and then brings up a cluster whose first record names it. So no pod exists without the
// setting that ends it.
func (s *submission) withOwnCluster(ctx context.Context) error {
	cluster, err := s.loadOwnCluster(ctx)
	if err != nil {
		return err
	}
	if err := s.pack(ctx, cluster); err != nil {
		return err
	}
	whole, err := ownClusterSpec(ctx, cluster)
	if err != nil {
		return err
	}
	if err := s.create(ctx); err != nil {
		return err
	}
	owner := &record.Owner{Name: s.job.Name, ID: s.job.ID, FilesCluster: s.request.File.Name}
	if cluster.Framework == nil && s.inputs.HasWork {
		owner.InputsSize = len(s.inputs.Archive)
		s.warnOfTypesWithoutWork(cluster)
	}
	whole.Notes = record.Notes{Jobs: map[string]string{s.job.ID: s.job.Name}, Owner: owner}.Encode()
	whole.Job = new(s.setup(cluster))

	s.log.Infof("job %s: making cluster %s", s.job.Name, s.job.Cluster)
	starting, cancel := context.WithTimeout(ctx, s.job.StartTimeout)
	defer cancel()
	fenced := provider.WithFence(starting, provider.Fence{Change: rand.Text()})
	changes, err := s.cluster.Bootstrap(fenced, whole, provider.BootstrapOptions{})
	s.warnOfChanges(changes)
	if err != nil {
		return s.undoOwnCluster(ctx, err, len(changes) > 0)
	}
	return nil
}

// loadOwnCluster reads the file again under the name of the job's cluster, as that cluster's autoscaler will.
func (s *submission) loadOwnCluster(ctx context.Context) (*spec.Cluster, error) {
	given := s.request.File
	file, err := config.Parse(given.Path, given.Text, config.Options{Name: s.job.Cluster, JobOf: given.Name})
	if err != nil {
		return nil, err
	}
	s.job.Driver = spec.DriverOf(file.Job)
	loader, _ := parts.For(s.cluster, file.Name)
	cluster, err := loader.FromFileOnline(ctx, file)
	if err != nil {
		return nil, err
	}
	for _, warning := range cluster.Warnings {
		s.log.Warn(warning)
	}
	return cluster, nil
}

func ownClusterSpec(ctx context.Context, cluster *spec.Cluster) (whole provider.Spec, err error) {
	detached := &spec.Detached{Image: cluster.File.AutoscalerImage}
	if detached.Image == "" {
		find := func() ([]provider.Programs, error) { return programs.Find(ctx, cluster.File.ProviderType) }
		detached.Programs, err = abandon.Call(ctx, "packing podscale's programs", find)
		if err != nil {
			return whole, err
		}
	}
	whole, err = cluster.BootstrapSpec(detached)
	if err == nil {
		whole.Autoscaler.EndsCluster = true
	}
	return whole, err
}

func (s *submission) warnOfTypesWithoutWork(cluster *spec.Cluster) {
	for _, t := range cluster.Types {
		if !t.TakesInputs() {
			s.log.Warnf("the pods of type %s do not get the job's folder, variables and packages, "+
				"because their node_config has no command for those to come before", t.Name)
		}
	}
}

func (s *submission) warnOfChanges(changes []provider.Change) {
	for _, change := range changes {
		object := strings.ToLower(change.Kind) + "/" + change.Name
		switch isData := strings.HasPrefix(change.Kind, "PersistentVolume"); {
		case change.Action == provider.Foreign && !isData:
			s.log.Warnf("%s exists already, so the job uses it as it is, and not as the file has it", object)
		case change.Action == provider.Created && isData:
			s.log.Infof("made %s, which stays after the job, as stored data does", object)
		}
	}
}

// undoOwnCluster deals with a bootstrap that has failed. A job that its autoscaler has taken up is left to that.
func (s *submission) undoOwnCluster(ctx context.Context, cause error, hasWritten bool) error {
	wasStopped := ctx.Err() != nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	isRefusal := slices.ContainsFunc([]error{provider.ErrInvalid, provider.ErrDenied, provider.ErrNoCapacity},
		func(kind error) bool { return errors.Is(cause, kind) })
	if !hasWritten && isRefusal {
		return s.withdraw(ctx, cause)
	}
	outcome := job.Outcome{Reason: job.StartFailed, Message: pass.Clip("the cluster cannot start: " + cause.Error())}
	switch {
	case wasStopped:
		outcome = job.Outcome{Reason: job.Cancel, Message: "the job was interrupted before its cluster had it"}
	case errors.Is(cause, context.DeadlineExceeded):
		outcome.Reason = job.StartTimeout
	}
	after, err := job.Update(ctx, s.store, s.job.JobRef, func(j *job.Job) {
		if !j.Accepted && j.Outcome == nil {
			j.End(outcome)
		}
	})
	if err != nil {
		return errors.Join(cause, err)
	}
	s.job = after
	if after.Accepted {
		return nil
	}
	return errors.Join(cause, s.takeDown(ctx, s.cluster, after))
}
