package jobs

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"maps"
	"regexp"
	"strings"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/job"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// DefaultStartTimeout is how long an attempt may take to start, unless the job says otherwise. Unlike a timeout
// that a job sets, it does not run while the job waits in a queue.
const DefaultStartTimeout = 30 * time.Minute

// Request describes a job. A field that is set wins over the same setting in the file's job key.
type Request struct {
	// File describes the cluster to make for the job. With On, only its job key counts, and it may be nil.
	File *config.Cluster
	// On names a cluster that is up and has an autoscaler. The job runs there, and the cluster stays.
	On string
	// Name is the job's name. The default is made from the cluster's.
	Name    string
	Command []string
	// Workdir is a folder that the driver and the workers get, without what .gitignore lists.
	Workdir string
	// Env is added to the file's variables.
	Env map[string]string
	// Pip is the path of a requirements file.
	Pip string
	// Retries is how often the command may be run again after a failure.
	Retries *int
	// Deadline counts from the command's first start. StartTimeout bounds the wait for each attempt's start.
	Deadline, StartTimeout time.Duration
	// Keep leaves the job's own cluster up for so long after a failure.
	Keep time.Duration
}

// merged returns the file's job key with the request's settings, once it has checked them.
func (r Request) merged() (config.Job, error) {
	var j config.Job
	if r.File != nil && r.File.Job != nil {
		j = *r.File.Job
	}
	j.Cluster = cmp.Or(r.On, j.Cluster)
	if len(r.Command) > 0 {
		j.Command = r.Command
	}
	j.Workdir = cmp.Or(r.Workdir, j.Workdir)
	j.PipFile = cmp.Or(r.Pip, j.PipFile)
	env := map[string]string{}
	maps.Copy(env, j.Env)
	maps.Copy(env, r.Env)
	j.Env = env
	j.Retries = *cmp.Or(r.Retries, &j.Retries)
	j.Deadline = cmp.Or(r.Deadline, j.Deadline)
	j.StartTimeout = cmp.Or(r.StartTimeout, j.StartTimeout)
	if r.Keep > 0 {
		j.AfterFailure = config.Cleanup{Cluster: r.Keep}
	}
	return j, r.check(j)
}

func (r Request) check(j config.Job) error {
	var runtimeEnv map[string]any
	_ = json.Unmarshal(j.RuntimeEnv, &runtimeEnv) // Package config has written it, unless it is empty.
	var message string
	switch {
	case r.File == nil && r.On == "":
		message = "a job needs a cluster file, or a cluster to run on"
	case len(j.Command) == 0 || j.Command[0] == "":
		message = "the job has no command; give one after --, or as job.command in the file"
	case j.Retries < 0 || j.Retries > config.MaxRetries:
		return provider.Errorf(provider.ErrInvalid,
			"retries must be from 0 to %d, not %d", config.MaxRetries, j.Retries)
	case r.Deadline < 0 || r.StartTimeout < 0 || r.Keep < 0:
		message = "a deadline, a start timeout or a time to keep the cluster cannot be negative"
	case r.Keep > 0 && j.Cluster != "":
		message = "--keep is for a job with a cluster of its own, and cluster " + j.Cluster + " stays anyway"
	case r.Workdir != "" && runtimeEnv["working_dir"] != nil:
		message = "the file's runtime environment has a working_dir, so the job cannot have a work folder too"
	case r.Pip != "" && (runtimeEnv["pip"] != nil || runtimeEnv["uv"] != nil || runtimeEnv["conda"] != nil):
		message = "the file's runtime environment lists packages, so the job cannot have a requirements file too"
	case r.Name != "":
		return checkName(r.Name)
	default:
		return nil
	}
	return provider.Errorf(provider.ErrInvalid, "%s", message)
}

// newDocument returns the document of a job that has no name yet.
func newDocument(j config.Job) job.Job {
	const idLength = 5
	return job.Job{
		JobRef:         provider.JobRef{ID: strings.ToLower(rand.Text()[:idLength])},
		Cluster:        j.Cluster,
		OwnsCluster:    j.Cluster == "",
		Command:        j.Command,
		Retries:        j.Retries,
		Deadline:       j.Deadline,
		StartTimeout:   cmp.Or(j.StartTimeout, DefaultStartTimeout),
		QueueIsUntimed: j.StartTimeout == 0,
		Driver:         spec.DriverOf(&j),
		AfterSuccess:   job.Cleanup(j.AfterSuccess),
		AfterFailure:   job.Cleanup(j.AfterFailure),
	}
}

var illegalInName = regexp.MustCompile(`[^a-z0-9]+`)

// uniqueName returns a name for a job or its cluster: the legal part of a stem, followed by the job's ID.
func uniqueName(stem, id string) string {
	stem = strings.Trim(illegalInName.ReplaceAllString(strings.ToLower(stem), "-"), "-")
	if stem == "" || stem[0] < 'a' {
		stem = "job-" + stem
	}
	return strings.TrimRight(stem[:min(len(stem), provider.MaxJobName-len(id)-1)], "-") + "-" + id
}
