package provider

import "context"

// Lifecycle creates and removes the objects that a cluster needs in addition to its nodes.
type Lifecycle interface {
	// Inspect validates a spec and describes its node types. It does not contact the back end.
	Inspect(ctx context.Context, spec Spec) (Inspection, error)
	// Render returns the objects of a spec as a YAML stream, with one sample node per type. It does not contact the
	// back end.
	Render(ctx context.Context, spec Spec) ([]byte, error)
	// Bootstrap creates or updates the cluster's objects to match a spec, and is safe to repeat. If it starts an
	// autoscaler it waits for it, but it does not wait for companions.
	//
	// It returns the changes that it made, even when it also returns an error. An existing record is left unchanged,
	// and is the first entry in the list.
	Bootstrap(ctx context.Context, spec Spec, options BootstrapOptions) ([]Change, error)
	// Teardown removes everything that the cluster owns except its stored data, and waits until it is gone.
	Teardown(ctx context.Context, options TeardownOptions) ([]Change, error)
	// Diagnose checks the connection to the back end, and the permissions that a spec needs.
	Diagnose(ctx context.Context, spec Spec) (Diagnosis, error)
}

// Spec describes a whole cluster to its provider.
type Spec struct {
	// Settings is used instead of [Config.Settings] to build objects. It never changes the connection.
	Settings  []byte
	Templates []Template
	// Record is stored as the cluster's record if it has none yet.
	Record []byte
	// Files is the archive that the templates' [Process.Files] describe.
	Files []byte
	// Autoscaler, if set, asks the provider to run an autoscaler inside the cluster.
	Autoscaler *Autoscaler
	// Job, if set, is a job that the cluster is made for. Bootstrap admits it before the autoscaler starts, and starts
	// nothing else that runs before that. It needs [Inspection.RunsJobs], as Notes does.
	Job *JobSetup
	// Notes is stored with Record, as its [Record.Notes].
	Notes []byte

	// The fields below need [Inspection.Protects].

	// NetworkPolicy is nil if anyone may connect to the cluster.
	NetworkPolicy *NetworkPolicy
	// Client is what the companions get in order to connect to the head. Only its Env, TokenEnv and Certificate count.
	Client Process
	// Served lists the ports at which one address reaches the nodes that have [TagServes] and are ready.
	Served []Port
}

// Autoscaler describes an autoscaler that the provider keeps running.
type Autoscaler struct {
	// Image has podscale as its entry point. It may be empty only if [Inspection.Unattended] is set.
	Image string
	// Programs takes the place of an empty Image. The provider stores the programs, shared among its clusters, and runs
	// them in an image that the cluster has anyway. If Programs is empty too, the cluster keeps those that it has.
	Programs []Programs
	Args     []string
	// HealthPort is the port on which the autoscaler serves /healthz and /readyz.
	HealthPort int
	// Exec says that the autoscaler needs permission to run commands on the head.
	Exec bool
	// EndsCluster says that the autoscaler needs permission to write the record, and for [Ender.End].
	EndsCluster bool
	// Source, if set, is a cluster file. It makes [Lifecycle.Render] return only the objects that run this autoscaler,
	// with the file in [SourceDir] and with permission to bring the cluster up. See [BootstrapOptions.FromSource].
	Source []byte
}

// Template describes the nodes of one type.
type Template struct {
	Type string
	// Role is [Worker] if empty.
	Role Role
	// Config is the type's node_config, as YAML or JSON.
	Config []byte
	// Hosts, if above 1, groups the nodes into slices of that size. A slice is a group of nodes that work as one
	// worker, such as the hosts of a multi-host TPU.
	Hosts   int
	Process Process
	// Queue, if set, names the queue that must admit the nodes, in place of any that the settings name. A provider
	// that honours it confirms that in [Shape.Queue].
	Queue string
}

// Process is what a framework adds to a node's main process. Its strings are used literally, with no variable
// expansion, except in Aliases.
//
// The provider adds these variables to every node: PODSCALE_CLUSTER, PODSCALE_NODE_ID, PODSCALE_NODE_TYPE,
// PODSCALE_NODE_IP and PODSCALE_HEAD_ADDRESS.
type Process struct {
	// Command and Args replace the template's if either is set. Setting only Args keeps the image's entry point.
	Command, Args []string
	// Wrapper is prepended to the command, or to the arguments if there is no command.
	Wrapper []string
	// Files, if set, makes the spec's archive available in [FilesDir], split into parts whose names are numbers.
	Files Files
	// JobInputs, if set, makes a job's inputs available in [JobInputsDir], and adds [JobScratchDir].
	JobInputs JobInputs
	// Env holds environment variables. A variable that the template sets itself takes precedence.
	Env map[string]string
	// Aliases are like Env, but each ${PODSCALE_…} in their values is replaced by that variable's value.
	Aliases map[string]string
	// TokenEnv names a variable that receives the cluster's [Store.Token].
	TokenEnv string
	// OptionalTokenEnv is like TokenEnv, for a process that may not need the token. The variable stays unset if the
	// cluster has none, and [Lifecycle.Bootstrap] makes one only if the back end allows it.
	OptionalTokenEnv string
	// MetricsPort is where the process would like to serve its metrics. Unless that port may belong to something else,
	// the provider publishes it under the name "metrics", and confirms it in the variable PODSCALE_METRICS_PORT.
	MetricsPort int
	// Ports lists the process's ports. The head's are reachable at its address. A node is ready when the first port
	// accepts connections.
	Ports []Port
	// StartCheck is a command that succeeds once the process has started. The node is not ready before that.
	StartCheck []string
	// BeforeStop is a command that runs when the node is terminated, before the process is signalled.
	BeforeStop []string
	// SharedMemory asks for a /dev/shm as large as the node's memory.
	SharedMemory bool
	// RunOnce says that the process must not be restarted in place.
	RunOnce bool
	// ManagesNodes says that the process creates, tags and terminates the cluster's nodes, and runs commands on them.
	// The provider grants those permissions, unless the template or the settings name an account for it.
	ManagesNodes bool

	// The fields below need [Inspection.Protects].

	// Certificate, if set, makes a certificate available in [CertificateDir].
	Certificate CertificateKind
	// Redis, unless it is empty, is a Redis that the process may use.
	Redis Redis
	// HealthPath, if set, makes the node ready only while a GET of this path on the first of Ports succeeds.
	HealthPath string
}

// FilesDir is the directory in which a node finds [Process.Files].
const FilesDir = "/podscale/files"

// Files identifies an archive that [Lifecycle.Bootstrap] has stored. A later Bootstrap keeps the archive as long as
// the record contains its digest.
type Files struct {
	// Digest is a short hash of the content, in lower-case letters and digits.
	Digest string `json:"digest"`
	Size   int    `json:"size"`
}

// Port is a named TCP port.
type Port struct {
	Name   string
	Number int
}

// Inspection is the result of [Lifecycle.Inspect].
type Inspection struct {
	// Shapes describes each node type, by name.
	Shapes   map[string]Shape
	Problems []Problem
	// Object is set if an operator, such as KubeRay, runs the cluster from a custom object. The operator then keeps
	// the head running and replaces dead workers. Its replacements have none of a [CreateRequest]'s tags.
	Object ObjectRef
	// Unattended says that the provider is an [Ender], and supports the fields that refer to this one.
	Unattended bool
	// RunsJobs says that the provider is a [JobStore] and a [JobRunner].
	RunsJobs bool
	// Protects says that the provider is a [Certifier], and supports the fields that refer to this one.
	Protects bool
	// Gang says that the settings ask for the head and the minimum of workers to be admitted together. See [TagGang].
	Gang bool
}

// Shape describes the nodes that a template produces.
type Shape struct {
	// Resources uses Ray's names and units: CPU, GPU, TPU, and memory in bytes.
	Resources map[string]float64
	// Revision changes whenever the template would produce different nodes.
	Revision string
	// Command and Args are the template's own, if it has any.
	Command, Args []string
	// Env names the variables that the template sets. "*" means that it also sets some whose names are not known.
	Env []string
	// CPULimit is the most CPUs that a node may use. It is 0 if there is no limit.
	CPULimit float64
	// Accelerator is the model of the node's GPUs or TPUs under Ray's name for it, such as L4 or TPU-V4, and TPUSlice
	// is the size of its TPU slice, such as v4-16. Each is empty if the template does not determine it.
	Accelerator, TPUSlice string
	// Offered, unless it is empty, takes the place of Resources for planning and for starting nodes. Resources counts
	// towards the revision of running nodes, so a provider that learns to read a size better reports it here.
	Offered map[string]float64
	// DeviceClaims names the template's claims on devices, whose kind and number the provider cannot tell.
	DeviceClaims []string
	// Queue names the queue that must admit the nodes, if there is one. Footprint then changes with all that the queue
	// goes by, such as the nodes' size. A node may take another's place in a gang only if it has the same one.
	Queue, Footprint string
	// QueuePriority names the priority that the nodes have in their queue, if they have one.
	QueuePriority string
}

// Problem is a mistake in a spec, or a warning about it.
type Problem struct {
	// NodeType names the type whose node_config has the problem. If it is empty, the problem is in the provider
	// block.
	NodeType string
	// Path leads from that block to the offending key, as a list of keys and list indexes.
	Path    []string
	Message string
	Warning bool
	// Part, if set, names the part of the spec that has the problem in place of a block, such as [PartRedis].
	Part string
}

// BootstrapOptions adjusts [Lifecycle.Bootstrap].
type BootstrapOptions struct {
	// DryRun asks the back end to validate each object, and writes nothing.
	DryRun bool
	// FromSource says that the caller is the autoscaler of an [Autoscaler.Source]. The cluster then goes when the
	// objects that run that autoscaler are deleted.
	FromSource bool
}

// TeardownOptions adjusts [Lifecycle.Teardown].
type TeardownOptions struct {
	// Volumes also removes the cluster's stored data. It works even if the cluster has already been torn down.
	Volumes bool
}

// Change is what happened to one object.
type Change struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Action Action `json:"action"`
}

// Action is what was done to an object.
type Action string

// The actions of a bootstrap or teardown.
const (
	Created   Action = "created"
	Changed   Action = "changed"
	Unchanged Action = "unchanged"
	// Foreign means that the object already existed, is not the cluster's own, and is used unchanged.
	Foreign Action = "foreign"
	Deleted Action = "deleted"
	// Kept means that the object holds stored data, and that the teardown left it in place.
	Kept Action = "kept"
)

// Diagnosis is the result of [Lifecycle.Diagnose].
type Diagnosis struct {
	Checks []Check `json:"checks"`
	// Remedy is a document, in the back end's own format, that grants the missing permissions. It is empty if none is
	// missing.
	Remedy string `json:"remedy,omitempty"`
}

// Check is the result of one test in a [Diagnosis].
type Check struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail,omitempty"`
	// Optional says that podscale works even if this check fails.
	Optional bool `json:"optional,omitempty"`
}
