// Package form declares the keys of a cluster file, apart from those that the provider reads. Package config decodes
// files into these structs, and the JSON Schema is generated from their tags.
package form

import "go.yaml.in/yaml/v3"

// File is the top level of a cluster file.
type File struct {
	Name            string              `json:"cluster_name" doc:"The cluster's name in its namespace."`
	Framework       string              `json:"framework" doc:"What runs on the nodes. Default: ray." enum:"ray,dask,none"`
	MaxWorkers      *int                `json:"max_workers" doc:"The most workers of all types together."`
	IdleMinutes     *float64            `json:"idle_timeout_minutes" doc:"How long a worker may be idle. Default: 5."`
	AbandonMinutes  *float64            `json:"abandon_timeout_minutes" doc:"For Dask: how long the pods go on with no autoscaler before they exit. Default: for ever."`
	DownMinutes     *float64            `json:"down_after_idle_minutes" doc:"How long nothing may use the cluster before it is taken down. Default: for ever."`
	LifetimeMinutes *float64            `json:"max_lifetime_minutes" doc:"How long after it was made the cluster is taken down, busy or not. Default: never."`
	UpscalingSpeed  *float64            `json:"upscaling_speed" doc:"Pending workers of a type, as a multiple of its running ones. Default: no limit."`
	LaunchRate      *LaunchRate         `json:"launch_rate" doc:"The most nodes to create in a span of time."`
	AutoscalerImage string              `json:"autoscaler_image" doc:"An image with podscale, for render -d. With up -d it takes the place of the stored programs."`
	Provider        *yaml.Node          `json:"provider" doc:"Where the cluster runs."`
	HeadType        string              `json:"head_node_type" doc:"The node type of the head."`
	NodeTypes       map[string]NodeType `json:"available_node_types" doc:"The kinds of node, by name."`
	Job             *Job                `json:"job" doc:"What podscale run does."`

	Prices   *Prices  `json:"prices" doc:"Prices per hour, from which each node type without a price gets one."`
	MaxPrice *float64 `json:"max_price_per_hour" doc:"The most that the head and all workers may cost together. Default: no limit."`

	Security       *Security       `json:"security" doc:"Who may reach the cluster. Default: any pod in Kubernetes."`
	FaultTolerance *FaultTolerance `json:"head_fault_tolerance" doc:"For Ray: where the head keeps its state, so that workers outlive it."`
	Serve          *yaml.Node      `json:"serve" doc:"For Ray: Ray Serve's own config, which is kept applied."`

	FileMounts     map[string]string `json:"file_mounts" doc:"Files and folders for every node: the path there, and the path here."`
	Exclude        []string          `json:"rsync_exclude" doc:"Patterns to leave out of file_mounts, as rsync reads them."`
	FilterFiles    []string          `json:"rsync_filter" doc:"Names of files, such as .gitignore, that list patterns to leave out of their folder."`
	Initialization []string          `json:"initialization_commands" doc:"Commands that every node runs first."`
	Setup          []string          `json:"setup_commands" doc:"Commands that every node runs before it starts."`
	HeadSetup      []string          `json:"head_setup_commands" doc:"Commands that the head runs after setup_commands."`
	WorkerSetup    []string          `json:"worker_setup_commands" doc:"Commands that workers run after setup_commands."`
	SetupShell     string            `json:"setup_shell" doc:"Whether each setup command gets a shell of its own, or all share one with the node's start. Default: separate." enum:"separate,shared"`
	HeadStart      []string          `json:"head_start_ray_commands" doc:"Commands that start Ray on the head, in place of podscale's."`
	WorkerStart    []string          `json:"worker_start_ray_commands" doc:"Commands that start Ray on workers, in place of podscale's."`
}

// LaunchRate is the value of launch_rate: at most Count new nodes in any period of Seconds.
type LaunchRate struct {
	Count   int     `json:"count"`
	Seconds float64 `json:"seconds"`
}

// Prices is the value of prices.
type Prices struct {
	CPU       *float64 `json:"cpu" doc:"The price of one CPU for an hour."`
	MemoryGiB *float64 `json:"memory_gib" doc:"The price of one GiB of memory for an hour."`
	GPU       *float64 `json:"gpu" doc:"The price of one GPU for an hour."`
}

// NodeType is an entry of available_node_types.
type NodeType struct {
	MinWorkers      int                `json:"min_workers" doc:"Workers that always run. Default: 0."`
	MaxWorkers      *int               `json:"max_workers" doc:"The most workers of this type. Default: the cluster's."`
	Priority        int                `json:"priority" doc:"Among types that fit, the highest is tried first."`
	Price           *float64           `json:"price" doc:"The price of one node for an hour, in any one currency. Default: from prices."`
	SpareWorkers    int                `json:"spare_workers" doc:"Idle workers that are kept ready beside the demand. Default: 0."`
	Hosts           *int               `json:"hosts" doc:"Nodes that come and go together as one worker. Default: 1."`
	Resources       map[string]float64 `json:"resources" doc:"Resources beside, or instead of, those of the pod."`
	Labels          map[string]string  `json:"labels" doc:"Labels for Ray's label selectors."`
	IdleMinutes     *float64           `json:"idle_timeout_minutes" doc:"How long a worker may be idle. Default: the cluster's."`
	ScheduleMinutes *float64           `json:"schedule_timeout_minutes" doc:"How long a node may wait for a machine before another type is tried. Default: 2."`
	StartMinutes    *float64           `json:"start_timeout_minutes" doc:"How long a placed node may take to join. Default: 20."`
	Initialization  []string           `json:"initialization_commands" doc:"Replaces the cluster's for this type."`
	WorkerSetup     []string           `json:"worker_setup_commands" doc:"Replaces the cluster's for this type."`
	StartFlags      []string           `json:"start_flags" doc:"Further flags for podscale's own ray start, dask worker or dask scheduler."`
	Queue           string             `json:"queue" doc:"The LocalQueue of Kueue that admits this type's nodes. Default: provider.queue."`
	NodeConfig      *yaml.Node         `json:"node_config" doc:"The node's pod."`
}
