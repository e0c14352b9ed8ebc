package backend

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/desired"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/store"
)

// Nodes implements [provider.NodeProvider]. It checks a call's arguments, which needs no API server, and then passes
// the call to the backend.
type Nodes struct {
	connector *kube.Connector
	builder   desired.Builder
	source    Source

	// hasCreated says that Create was called since TakeCreated last was.
	hasCreated atomic.Bool

	labelling sync.Mutex
	// labelledFor is the provider block whose labels the running nodes have been given.
	labelledFor string
}

// NewNodes returns the node calls for the backend that source provides.
func NewNodes(connector *kube.Connector, builder desired.Builder, source Source) *Nodes {
	return &Nodes{connector: connector, builder: builder, source: source}
}

// Create implements [provider.NodeProvider].
func (n *Nodes) Create(ctx context.Context, request provider.CreateRequest) ([]provider.Node, error) {
	if err := errors.Join(request.Validate(), podnode.CheckTags(request.Tags)); err != nil {
		return nil, err
	}
	blueprint, err := n.builder.Blueprint(request)
	if err != nil {
		return nil, err
	}
	backend, err := n.source.Backend(ctx)
	if err != nil {
		return nil, err
	}
	owners, err := n.owners(ctx)
	if err != nil || request.Count == 0 {
		return nil, err
	}
	n.hasCreated.Store(true)
	n.labelRunningNodes(ctx, request.Settings)
	return backend.Create(ctx, CreateRequest{CreateRequest: request, Blueprint: blueprint, Owners: owners})
}

// TakeCreated reports whether nodes have been asked for since the last call.
func (n *Nodes) TakeCreated() bool { return n.hasCreated.Swap(false) }

// labelRunningNodes is for an autoscaler that takes over an earlier podscale's cluster with no bootstrap.
func (n *Nodes) labelRunningNodes(ctx context.Context, settings []byte) {
	n.labelling.Lock()
	defer n.labelling.Unlock()
	client, err := n.connector.ForCluster()
	if err != nil || n.labelledFor == string(settings) {
		return
	}
	state, err := n.builder.Build(provider.Spec{Settings: settings})
	if err == nil && AddMissingLabels(ctx, client, n.source, state.Shaper) {
		n.labelledFor = string(settings)
	}
}

func (n *Nodes) owners(ctx context.Context) ([]metav1.OwnerReference, error) {
	client, err := n.connector.ForCluster()
	if err != nil {
		return nil, err
	}
	record, err := store.GetOptionalRecord(ctx, client)
	if record == nil {
		return nil, err
	}
	return apply.OwnedBy(apply.ConfigMap, record), nil
}

// Terminate implements [provider.NodeProvider].
func (n *Nodes) Terminate(ctx context.Context, ids ...string) error {
	backend, err := n.source.Backend(ctx)
	if err != nil {
		return err
	}
	return backend.Terminate(ctx, ids...)
}

// TerminateUnplaced implements [provider.UnplacedTerminator].
func (n *Nodes) TerminateUnplaced(ctx context.Context, ids ...string) ([]string, error) {
	backend, err := n.source.Backend(ctx)
	if err != nil {
		return nil, err
	}
	terminator, ok := backend.(provider.UnplacedTerminator)
	if !ok {
		return nil, provider.Errorf(provider.ErrUnsupported,
			"the operator deletes a pod whether or not it has a machine")
	}
	return terminator.TerminateUnplaced(ctx, ids...)
}

// List implements [provider.NodeProvider].
func (n *Nodes) List(ctx context.Context, filter provider.Filter) ([]provider.Node, error) {
	backend, err := n.source.Backend(ctx)
	if err != nil {
		return nil, err
	}
	return backend.List(ctx, filter)
}

// Get implements [provider.NodeProvider].
func (n *Nodes) Get(ctx context.Context, id string) (provider.Node, error) {
	backend, err := n.source.Backend(ctx)
	if err != nil {
		return provider.Node{}, err
	}
	return backend.Get(ctx, id)
}

// SetTags implements [provider.NodeProvider].
func (n *Nodes) SetTags(ctx context.Context, id string, tags map[string]string) error {
	if err := cmp.Or(provider.CheckUserTags(tags), podnode.CheckTags(tags)); err != nil {
		return err
	}
	backend, err := n.source.Backend(ctx)
	if err != nil {
		return err
	}
	return backend.SetTags(ctx, id, tags)
}

// Watch implements [provider.NodeProvider].
func (n *Nodes) Watch(ctx context.Context, notify func(provider.Event)) error {
	backend, err := n.source.Backend(ctx)
	if err != nil {
		return err
	}
	return backend.Watch(ctx, notify)
}
