package form

import "go.yaml.in/yaml/v3"

// Job is the value of the job key.
type Job struct {
	Name    string            `json:"name" doc:"The job's name, if no other job has it. Default: a generated one."`
	Cluster string            `json:"cluster" doc:"A cluster that is up, to run on. The file then has no node types."`
	Command *yaml.Node        `json:"command" doc:"The program and its arguments, or one string for a shell."`
	Workdir string            `json:"workdir" doc:"A folder on this machine, which the driver and the workers get."`
	Env     map[string]string `json:"env" doc:"Variables for the driver and the workers."`
	Pip     *yaml.Node        `json:"pip" doc:"The path of a requirements file, or a list of its lines."`

	Retries         int      `json:"retries" doc:"How often a failed command may run again. Default: 0."`
	DeadlineMinutes *float64 `json:"deadline_minutes" doc:"How long the job may run. Default: no limit."`
	StartMinutes    *float64 `json:"start_timeout_minutes" doc:"How long each attempt may wait for its start."`

	NodeConfig *yaml.Node `json:"node_config" doc:"The driver's pod. Default: like the head's."`
	LogVolume  string     `json:"log_volume" doc:"The entry of provider.volumes that keeps the whole log."`

	RuntimeEnv *yaml.Node         `json:"runtime_env" doc:"For Ray: the job's runtime environment."`
	Metadata   map[string]string  `json:"metadata" doc:"For Ray: text that is stored with Ray's job."`
	Resources  map[string]float64 `json:"resources" doc:"For Ray: resources that are held for the driver."`

	AfterSuccess Cleanup `json:"after_success" doc:"What goes, and when, after the job has succeeded."`
	AfterFailure Cleanup `json:"after_failure" doc:"What goes, and when, after the job has failed."`
}

// Cleanup is the value of after_success or after_failure. Its times count from the end of the job.
type Cleanup struct {
	LeaveCluster   bool     `json:"leave_cluster" doc:"Whether the job's cluster stays up. Default: false."`
	ClusterMinutes *float64 `json:"cluster_minutes" doc:"How long the cluster stays. Default: 0."`
	WorkersMinutes *float64 `json:"workers_minutes" doc:"How long the workers stay. Default: as long as the cluster."`
	ResultMinutes  *float64 `json:"result_minutes" doc:"How long the job's result is kept. Default: no time limit."`
}
