package provider

import "context"

// Lifecycle sets up and removes what a cluster needs beside its nodes.
type Lifecycle interface {
	// Inspect checks a spec and describes its node types, without the back end.
	Inspect(ctx context.Context, spec Spec) (Inspection, error)
	// Render returns the objects of a spec as a YAML stream, with one sample node per type, without the back end.
	Render(ctx context.Context, spec Spec) ([]byte, error)
	// Bootstrap brings the cluster's objects in line with a spec. It can be run again, and waits
	// for an autoscaler that it starts, but not for companions. It returns what it did, also beside an error. A record that
	// was there is left as it is, and comes first.
	Bootstrap(ctx context.Context, spec Spec, options BootstrapOptions) ([]Change, error)
	// Teardown removes all that the cluster owns but its stored data, and waits until it is gone.
	Teardown(ctx context.Context, options TeardownOptions) ([]Change, error)
	// Diagnose checks the connection and the rights that a spec needs.
	Diagnose(ctx context.Context, spec Spec) (Diagnosis, error)
}

// Spec is a whole cluster, as its provider sees it.
type Spec struct {
	// Settings replaces [Config.Settings] for shaping objects. It never changes the connection.
	Settings  []byte
	Templates []Template
	// Record is stored as the cluster's record if it has none yet.
	Record []byte
	// Files is the archive that the templates' [Process.Files] describe.
	Files []byte
	// Autoscaler, if set, runs inside the cluster.
	Autoscaler *Autoscaler
}

// Autoscaler describes an autoscaler that the provider keeps running.
type Autoscaler struct {
	Image string
	Args  []string
	// HealthPort serves /healthz and /readyz.
	HealthPort int
	// Exec says that it needs to run commands on the head.
	Exec bool
}

// Template describes the nodes of one type.
type Template struct {
	Type string
	// Role is [Worker] if empty.
	Role Role
	// Config is the type's node_config, as YAML or JSON.
	Config []byte
	// Hosts above 1 groups the nodes into slices of that many.
	Hosts   int
	Process Process
}

// Process is what a framework adds to a node's main process. Its text is taken literally, Aliases aside.
//
// The provider adds these variables to every node: PODSCALE_CLUSTER, PODSCALE_NODE_ID,
// PODSCALE_NODE_TYPE, PODSCALE_NODE_IP and PODSCALE_HEAD_ADDRESS.
type Process struct {
	// Command and Args replace the template's if either is set. Args alone keeps the image's entry point.
	Command, Args []string
	// Wrapper goes before the command, or before the arguments if there is no command.
	Wrapper []string
	// Files, if set, puts the spec's archive in [FilesDir], as parts whose names are numbers.
	Files Files
	// Env gives way to the template's own variables.
	Env map[string]string
	// Aliases are like Env, but each ${PODSCALE_…} in them stands for that variable's value.
	Aliases map[string]string
	// TokenEnv names a variable that receives the cluster's [Store.Token].
	TokenEnv string
	// Ports of the head are reachable at its address. A node is ready when the first accepts connections.
	Ports []Port
	// BeforeStop runs when the node is terminated, before the process is signalled.
	BeforeStop []string
	// SharedMemory asks for a /dev/shm as large as the node's memory.
	SharedMemory bool
	// RunOnce says that the process must not be restarted in place.
	RunOnce bool
	// ManagesNodes says that the process creates, tags, terminates and runs commands on the cluster's nodes.
	// It gets the rights for that, unless its template or the settings give it an account.
	ManagesNodes bool
}

// FilesDir is where a node finds [Process.Files].
const FilesDir = "/podscale/files"

// Files identifies an archive that [Lifecycle.Bootstrap] has stored.
// A later Bootstrap keeps it for as long as the record holds its digest.
type Files struct {
	// Digest is a few lower-case letters and digits that change with the content.
	Digest string `json:"digest"`
	Size   int    `json:"size"`
}

// Port is a named TCP port.
type Port struct {
	Name   string
	Number int
}

// Inspection is what a provider makes of a spec.
type Inspection struct {
	// Shapes describes each node type, by name.
	Shapes   map[string]Shape
	Problems []Problem
	// Object is set if an operator runs the cluster from a custom object. The operator then keeps the head,
	// and replaces dead workers with nodes that have none of a request's tags.
	Object ObjectRef
}

// Shape describes the nodes that a template gives.
type Shape struct {
	// Resources has Ray's names and units: CPU, GPU, TPU, and memory in bytes.
	Resources map[string]float64
	// Revision changes when the nodes would.
	Revision string
	// Command and Args are the template's own, if it has any.
	Command, Args []string
	// Env lists the variables that the template sets. "*" stands for some whose names are not known.
	Env []string
}

// Problem is a mistake in a spec, or a warning about it.
type Problem struct {
	// NodeType names the type whose node_config holds the problem. If empty, the provider block does.
	NodeType string
	// Path leads from there to the key, by keys and list indexes.
	Path    []string
	Message string
	Warning bool
}

// BootstrapOptions adjusts [Lifecycle.Bootstrap].
type BootstrapOptions struct {
	// DryRun has the back end judge each object, and writes nothing.
	DryRun bool
}

// TeardownOptions adjusts [Lifecycle.Teardown].
type TeardownOptions struct {
	// Volumes also removes the cluster's stored data. It works after an earlier teardown too.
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
	// Foreign is an object that was there before and is used as it is.
	Foreign Action = "foreign"
	Deleted Action = "deleted"
	// Kept is stored data that a teardown has left.
	Kept Action = "kept"
)

// Diagnosis is the result of checking a connection.
type Diagnosis struct {
	Checks []Check `json:"checks"`
	// Remedy grants what is missing, in the back end's own format. It is empty if nothing is.
	Remedy string `json:"remedy,omitempty"`
}

// Check is one thing that was tried.
type Check struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail,omitempty"`
	// Optional says that podscale works without it.
	Optional bool `json:"optional,omitempty"`
}
