// Package provider is the contract between podscale and the back end, such as Kubernetes, that runs a cluster's
// nodes.
//
// A [Provider] is bound to one cluster. An in-process provider and the client of a plugin implement the same
// interfaces, so the two are interchangeable. All calls are safe for concurrent use.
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
	// Close stops the provider's background work. The cluster keeps running.
	Close() error
}

// Opener returns a provider for one cluster. It must not contact the back end, because cluster files are validated
// offline.
type Opener func(ctx context.Context, config Config) (Provider, error)

// Config binds a provider to a cluster.
type Config struct {
	// Cluster is the cluster's name. Only [Objects], [Store.Clusters] and [Lifecycle.Diagnose] work without one.
	Cluster string
	// Settings is the cluster file's provider block, as YAML or JSON.
	Settings []byte
	// Namespace, Context and Kubeconfig come from the command line, and take precedence over Settings.
	Namespace, Context, Kubeconfig string
}

// Pinner is an optional interface for a [Provider] that fills the gaps in its [Config] from an environment that can
// change, such as a kubeconfig's current context.
type Pinner interface {
	// Pinned returns a config with those gaps filled, which selects the same back end even if the environment
	// changes. A plugin that dies is restarted with this config.
	Pinned() Config
}

// NodeProvider creates, finds and removes a cluster's nodes.
//
// A read sees every write that this provider has acknowledged. If the provider cannot be sure that its data is
// current, a read fails with [ErrUnavailable]; it never returns an incomplete list. The nodes of other clusters are
// treated as if they did not exist.
type NodeProvider interface {
	// Create creates nodes. Repeating a request creates only those of its nodes that do not exist. After a partial
	// failure, it returns the nodes that exist together with the error.
	Create(ctx context.Context, request CreateRequest) ([]Node, error)
	// Terminate removes nodes. An id that names no node of this cluster counts as already removed, and is not an
	// error.
	Terminate(ctx context.Context, ids ...string) error
	// List returns the nodes that match, ordered by id.
	List(ctx context.Context, filter Filter) ([]Node, error)
	// Get returns a node in any state, or [ErrNotFound].
	Get(ctx context.Context, id string) (Node, error)
	// SetTags merges tags into a node's. Keys that start with [ReservedPrefix] are refused.
	SetTags(ctx context.Context, id string, tags map[string]string) error
	// Watch reports every existing node, then a Synced event, then each change, until ctx ends or the watch breaks.
	// It calls notify from the caller's goroutine.
	Watch(ctx context.Context, notify func(Event)) error
}

// CreateRequest asks for nodes of one type.
type CreateRequest struct {
	// ID is the request's idempotency key. Use a new one for each decision to create nodes, and the same one when
	// retrying after [ErrIndeterminate].
	ID string
	// Count is the number of nodes. It must be a multiple of the template's Hosts.
	Count    int
	Template Template
	Tags     map[string]string
	// Settings is used instead of [Config.Settings] to build these nodes. It never changes the connection.
	Settings []byte
}

// Filter selects nodes. A node must match every field that is set.
type Filter struct {
	Tags map[string]string
	// LabelSelector and FieldSelector are in Kubernetes' syntax.
	LabelSelector, FieldSelector string
	// All includes nodes that are terminating or have exited.
	All bool
}

// Event is one notification from [NodeProvider.Watch].
type Event struct {
	// Node is the node's new state, or its last one if it is Deleted.
	Node    Node
	Deleted bool
	// Synced marks the end of the nodes that existed when the watch began. It carries no node.
	Synced bool
}

// MaxNodes is the maximum number of nodes in a cluster.
const MaxNodes = 20_000

// Validate returns [ErrInvalid] for a request that no provider could serve.
func (r CreateRequest) Validate() error {
	hosts := max(r.Template.Hosts, 1)
	switch {
	case r.ID == "" || r.Template.Type == "":
		return Errorf(ErrInvalid, "a create request needs an id and a node type")
	case r.Count < 0 || r.Count > MaxNodes:
		return Errorf(ErrInvalid, "cannot create %d nodes: the limit is %d in a cluster", r.Count, MaxNodes)
	case r.Count%hosts != 0:
		return Errorf(ErrInvalid, "cannot create %d nodes of type %s, whose slices have %d hosts",
			r.Count, r.Template.Type, hosts)
	}
	for _, key := range []string{TagCluster, TagRole, TagNodeType, TagRequest, TagSlice} {
		if _, given := r.Tags[key]; given {
			return Errorf(ErrInvalid, "tag %s is set by the provider", key)
		}
	}
	return nil
}
