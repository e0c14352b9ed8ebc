package config

import "time"

// Job is the file's job key: what `podscale run` does unless its arguments say otherwise.
type Job struct {
	// Name is the name that the job gets if no other job has it. It may be empty.
	Name string
	// Cluster names a cluster that is up, on which the job runs. The file then has no node types.
	Cluster string
	// Command is the program and its arguments. A command that the file gives as one string is run by a shell.
	Command []string
	// Workdir is the work folder, and PipFile a requirements file. Both are paths on this machine, already resolved
	// against the file's folder.
	Workdir, PipFile string
	// Packages holds the lines of a requirements file, if the file lists them in place of PipFile.
	Packages []string
	Env      map[string]string
	// Retries is how often the command may be run again after a failure.
	Retries int
	// Deadline counts from the command's first start, and zero means no limit.
	// StartTimeout bounds the wait for each attempt's start, and zero means the default.
	Deadline, StartTimeout time.Duration
	// NodeConfig is the driver's pod, as YAML. If it is empty, the driver's pod is like the head's.
	NodeConfig []byte
	// LogVolume names the entry of provider.volumes that keeps the whole log.
	LogVolume string

	// RuntimeEnv is Ray's runtime environment, as JSON, and Metadata is stored with Ray's job.
	RuntimeEnv []byte
	Metadata   map[string]string
	// Resources are Ray resources that are held for the driver: CPU, GPU or custom ones.
	Resources map[string]float64

	// AfterSuccess and AfterFailure say what becomes of a job's own cluster.
	AfterSuccess, AfterFailure Cleanup
}

// Cleanup says how long after the end of a job each thing goes. The zero value removes the cluster at once.
type Cleanup struct {
	// LeaveCluster leaves the cluster up. Otherwise it goes after Cluster.
	LeaveCluster bool
	Cluster      time.Duration
	// Workers is for a cluster that stays longer than that, and Result is for the job's result. Nil means no limit.
	Workers, Result *time.Duration
}

// MaxRetries is the limit of [Job.Retries].
const MaxRetries = 100
