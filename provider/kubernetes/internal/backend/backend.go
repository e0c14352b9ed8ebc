// Package backend defines how a cluster's nodes are run, and picks the implementation. There are two: in package pods
// podscale creates the pods itself, and in package kuberay the KubeRay operator creates them from a RayCluster.
package backend

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/desired"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/podcache"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

// Backend runs the nodes of one cluster, and answers reads from its watches.
type Backend interface {
	// These are the calls of [provider.NodeProvider]. [Nodes] has already checked their arguments.
	Create(ctx context.Context, request CreateRequest) ([]provider.Node, error)
	Terminate(ctx context.Context, ids ...string) error
	List(ctx context.Context, filter provider.Filter) ([]provider.Node, error)
	Get(ctx context.Context, id string) (provider.Node, error)
	SetTags(ctx context.Context, id string, tags map[string]string) error
	Watch(ctx context.Context, notify func(provider.Event)) error

	// Find returns a node's pod. It fails with [provider.ErrNotFound] for a pod that is not one of the cluster's nodes.
	Find(ctx context.Context, id string) (*podcache.Entry, error)
	// CatchUp makes reads include every pod that exists now, however far the watch lags.
	CatchUp(ctx context.Context) error
	// MarkDeleted makes reads show a pod as terminating before the watch reports its deletion.
	MarkDeleted(name string, uid types.UID)
	// Wait returns when the watches have stopped.
	Wait()
}

// CreateRequest is a request that has been checked, with what is needed to build its pods.
type CreateRequest struct {
	provider.CreateRequest
	Blueprint *podshape.Blueprint
	// Owners refers to the cluster's record. It is empty if there is no record, or no right to read it.
	Owners []metav1.OwnerReference
}

// Driver starts a [Backend], and does that backend's part of a bootstrap and a teardown.
//
// It is separate from Backend because those two calls do not follow the mode that the provider runs in: a bootstrap
// follows its spec, and a teardown follows the record. They also work without a watch on the pods.
type Driver interface {
	// Start starts the backend's watches, which run until lifetime ends.
	Start(lifetime context.Context) Backend
	// BeforeBootstrap fails if the backend cannot run the cluster. It is called before anything is written.
	BeforeBootstrap(ctx context.Context) error
	// AfterBootstrap is called once the cluster's objects are applied, and may correct the entries of changes.
	// If it needs the running backend, it gets it from source.
	AfterBootstrap(ctx context.Context, source Source, state *desired.State, changes []provider.Change) error
	// Cleanup is called once a teardown has deleted the cluster's objects. It passes the pods that are still to be
	// deleted to deletePods, and waits until they are gone.
	Cleanup(ctx context.Context, deletePods func([]metav1.PartialObjectMetadata) error) error
}

// Drivers returns the driver for a mode.
type Drivers func(client *kube.Client, mode desired.Mode) Driver

// Source provides the backend that a provider runs.
type Source interface {
	// Backend returns the backend, and starts it if this is its first use.
	Backend(ctx context.Context) (Backend, error)
}
