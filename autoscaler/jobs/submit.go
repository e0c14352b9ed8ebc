package jobs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/job"
	"github.com/podscale/podscale/autoscaler/internal/jobpack"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// undoTimeout bounds the removal of what a submission that has failed leaves behind.
const undoTimeout = 2 * time.Minute

// Submit hands a job over to its cluster's autoscaler, which it first starts for a job with a cluster of its own.
// The job then needs this process no more. If the job could not start, the error says why, and the job that is returned
// has that as its result. If it has no name, nothing was left stored.
func (c *Client) Submit(ctx context.Context, request Request) (Job, error) {
	settings, err := request.merged()
	if err != nil {
		return Job{}, err
	}
	// This spares the user the packing. Only storing the job settles whose the name is.
	if request.Name != "" {
		if _, err := c.find(ctx, request.Name); err == nil {
			return Job{}, nameInUse(request.Name)
		}
	}
	s := &submission{Client: c, request: request, settings: settings, job: newDocument(settings)}
	stem := settings.Cluster
	if s.job.OwnsCluster {
		stem = request.File.Name
		s.job.Cluster = uniqueName(cmp.Or(request.Name, settings.Name, stem), s.job.ID)
	}
	s.generatedName = uniqueName(cmp.Or(settings.Name, stem), s.job.ID)
	s.cluster, err = c.open(ctx, s.job.Cluster)
	if err != nil {
		return Job{}, err
	}
	defer s.cluster.Close()

	if s.job.OwnsCluster {
		err = s.withOwnCluster(ctx)
	} else {
		err = s.onCluster(ctx)
	}
	if s.job.Created.IsZero() {
		return Job{}, err
	}
	return publicJob(s.job), err
}

// submission is one call of Submit.
type submission struct {
	*Client
	request       Request
	settings      config.Job
	generatedName string
	// cluster is bound to the job's cluster.
	cluster job.Provider
	// job has a time of creation for as long as it is stored.
	job    job.Job
	inputs jobpack.Inputs
}

// pack checks the job against its cluster, and packs its inputs. It stores nothing.
func (s *submission) pack(ctx context.Context, cluster *spec.Cluster) (err error) {
	if !cluster.RunsJobs {
		return job.ErrUnsupported
	}
	j := s.settings
	if cluster.File.Framework != config.Ray && len(j.RuntimeEnv)+len(j.Resources)+len(j.Metadata) > 0 {
		return provider.Errorf(provider.ErrInvalid, "the job is for Ray, and cluster %s runs %s",
			cluster.File.Name, cluster.File.Framework)
	}
	if _, err := cluster.Driver(s.job.DriverRef(1), s.job.Driver); err != nil {
		return err
	}
	s.inputs, err = jobpack.Pack(ctx, s.job.ID, j, cluster.Framework)
	s.job.Driver.InputsSize = len(s.inputs.Archive)
	for _, warning := range s.inputs.Warnings {
		s.log.Warn(warning)
	}
	return err
}

// setup returns what a job that has been stored needs in its cluster.
func (s *submission) setup(cluster *spec.Cluster) provider.JobSetup {
	driver, _ := cluster.Driver(s.job.DriverRef(1), s.job.Driver) // pack has checked it.
	attempts := s.job.Retries + 1
	return provider.JobSetup{JobRef: s.job.JobRef, Attempts: attempts, Inputs: s.inputs.Archive, Driver: driver}
}

// create stores the job. It comes before all else, so that whatever exists of a job can be found from its name.
func (s *submission) create(ctx context.Context) (err error) {
	all, up, err := s.survey(ctx)
	if err != nil {
		return err
	}
	// This makes room, and clears away what submissions have left that were cut short.
	for _, other := range s.prune(ctx, all, up, 1) {
		if !other.Accepted && other.ReadAt.Sub(other.Created) > submitTime {
			s.settleOnce(ctx, other)
		}
	}
	names := []string{s.settings.Name, s.generatedName}
	if s.request.Name != "" {
		names = []string{s.request.Name}
	}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return checkName(name) != nil }) {
		s.job.Name = name
		s.job, err = job.Create(ctx, s.store, s.job)
		if !errors.Is(err, provider.ErrConflict) {
			return err
		}
	}
	return nameInUse(s.job.Name)
}

func nameInUse(name string) error {
	return provider.Errorf(provider.ErrConflict, "there is a job %s already; choose another name, "+
		"or remove that job and its result with `podscale jobs delete %[1]s`", name)
}

// withdraw deletes a job that was refused before anything was made for it, and returns the refusal.
func (s *submission) withdraw(ctx context.Context, refusal error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	err := s.store.DeleteJob(ctx, s.job.JobRef)
	if err == nil {
		s.job.Created = time.Time{}
	}
	return errors.Join(refusal, err)
}
