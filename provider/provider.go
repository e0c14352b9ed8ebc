// Package provider is the contract between podscale and the thing that runs a cluster's nodes.
//
// A [Provider] is bound to one cluster. The same interfaces are implemented in process and by the
// client of a plugin, so the two are interchangeable. All calls are safe for concurrent use.
package provider

import "context"

// Provider is everything that podscale asks of a back end. Embed [Unsupported] to implement only a part.
type Provider interface {
	NodeProvider
	Lifecycle
	Companions
	Access
	Store
	Objects
	// Close ends the provider's own work. The cluster keeps running.
	Close() error
}

// Opener makes a provider for one cluster. It must not need the back end: a file is checked offline.
type Opener func(ctx context.Context, config Config) (Provider, error)

// Config binds a provider to a cluster.
type Config struct {
	// Cluster is the cluster's name. Only [Objects], [Store.Clusters] and [Lifecycle.Diagnose] work without one.
	Cluster string
	// Settings is the cluster file's provider block, as YAML or JSON.
	Settings []byte
	// Namespace, Context and Kubeconfig come from the command line and win over Settings.
	Namespace, Context, Kubeconfig string
}

// Pinner is a [Provider] that takes what its [Config] leaves open from surroundings that can change, such as a kubeconfig's current context.
type Pinner interface {
	// Pinned returns a config that leads to the same place whatever changes. A plugin that dies is started again with it.
	Pinned() Config
}

// NodeProvider creates, finds and removes a cluster's nodes.
//
// A read sees every write that this provider has acknowledged. A read that cannot be trusted
// fails with [ErrUnavailable]; it never returns a short list. Another cluster's nodes do not exist.
type NodeProvider interface {
	// Create makes nodes. Repeating a request makes only those of its nodes that do not exist.
	// When it fails in part, it returns the nodes that exist together with the error.
	Create(ctx context.Context, request CreateRequest) ([]Node, error)
	// Terminate removes nodes. An id that names no node of this cluster is already gone, so no error.
	Terminate(ctx context.Context, ids ...string) error
	// List returns the nodes that match, ordered by id.
	List(ctx context.Context, filter Filter) ([]Node, error)
	// Get returns a node in any state, or [ErrNotFound].
	Get(ctx context.Context, id string) (Node, error)
	// SetTags merges tags into a node's. Keys that start with [ReservedPrefix] are refused.
	SetTags(ctx context.Context, id string, tags map[string]string) error
	// Watch reports every node, then a Synced event, then each change, until ctx ends or the watch breaks.
	// It calls notify from the caller's goroutine.
	Watch(ctx context.Context, notify func(Event)) error
}

// CreateRequest asks for nodes of one type.
type CreateRequest struct {
	// ID names the decision behind the request. Use a new one for each decision,
	// and the same one again after [ErrIndeterminate].
	ID string
	// Count is the number of nodes: a multiple of the template's Hosts.
	Count    int
	Template Template
	Tags     map[string]string
	// Settings replaces [Config.Settings] for shaping these nodes. It never changes the connection.
	Settings []byte
}

// Filter selects nodes. All of its parts must match.
type Filter struct {
	Tags map[string]string
	// LabelSelector and FieldSelector are in Kubernetes' syntax.
	LabelSelector, FieldSelector string
	// All includes nodes that are terminating or have exited.
	All bool
}

// Event is one step of a watch.
type Event struct {
	// Node is the node's new state, or its last one if it is Deleted.
	Node    Node
	Deleted bool
	// Synced marks the end of the nodes that existed when the watch began. It carries no node.
	Synced bool
}

// MaxNodes is the most nodes that a cluster may have.
const MaxNodes = 20_000

// Validate refuses, with [ErrInvalid], a request that no provider could serve.
func (r CreateRequest) Validate() error {
	switch hosts := max(r.Template.Hosts, 1); {
	case r.ID == "" || r.Template.Type == "":
		return Errorf(ErrInvalid, "a create request needs an id and a node type")
	case r.Count < 0 || r.Count > MaxNodes:
		return Errorf(ErrInvalid, "cannot create %d nodes: the limit is %d in a cluster", r.Count, MaxNodes)
	case r.Count%hosts != 0:
		return Errorf(ErrInvalid, "cannot create %d nodes of type %s, whose slices have %d hosts", r.Count, r.Template.Type, hosts)
	}
	for _, key := range []string{TagCluster, TagRole, TagNodeType, TagRequest, TagSlice} {
		if _, given := r.Tags[key]; given {
			return Errorf(ErrInvalid, "tag %s is set by the provider", key)
		}
	}
	return nil
}
