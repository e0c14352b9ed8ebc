package backend

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podscale/podscale/provider/kubernetes/internal/desired"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/store"
)

// Lazy picks and starts a provider's one backend at first use. It cannot be picked earlier, because the choice
// depends on the cluster's record, and a provider must open without the API server.
type Lazy struct {
	connector *kube.Connector
	builder   desired.Builder
	drivers   Drivers

	lifetime context.Context
	stop     context.CancelFunc

	mu      sync.Mutex
	backend Backend // nil until the first use
}

// NewLazy returns a [Source] that has not started anything yet.
func NewLazy(connector *kube.Connector, builder desired.Builder, drivers Drivers) *Lazy {
	lifetime, stop := context.WithCancel(context.Background())
	return &Lazy{connector: connector, builder: builder, drivers: drivers, lifetime: lifetime, stop: stop}
}

// Backend implements [Source].
func (l *Lazy) Backend(ctx context.Context) (Backend, error) {
	if started := l.started(); started != nil {
		return started, nil
	}
	client, err := l.connector.ForCluster()
	if err != nil {
		return nil, err
	}
	mode, err := l.currentMode(ctx, client)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.backend == nil {
		l.backend = l.drivers(client, mode).Start(l.lifetime)
	}
	return l.backend, nil
}

// currentMode follows the settings only until the cluster is up. After that it follows the record, because the
// cluster file may have been edited since.
func (l *Lazy) currentMode(ctx context.Context, client *kube.Client) (desired.Mode, error) {
	record, err := store.GetOptionalRecord(ctx, client)
	if err != nil {
		return nil, err
	}
	if store.IsBootstrapped(record) {
		return RecordedMode(client.Cluster, record), nil
	}
	return l.builder.DefaultMode(), nil
}

// RecordedMode returns the mode in which a cluster was bootstrapped, given its record's ConfigMap.
func RecordedMode(cluster names.Cluster, record metav1.Object) desired.Mode {
	return desired.ModeFor(cluster, record.GetAnnotations()[store.AnnotationObject])
}

func (l *Lazy) started() Backend {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.backend
}

// CatchUp calls [Backend.CatchUp] if the backend has started. One that starts later lists the pods anyway.
func (l *Lazy) CatchUp(ctx context.Context) error {
	if started := l.started(); started != nil {
		return started.CatchUp(ctx)
	}
	return nil
}

// MarkDeleted calls [Backend.MarkDeleted] if the backend has started.
func (l *Lazy) MarkDeleted(name string, uid types.UID) {
	if started := l.started(); started != nil {
		started.MarkDeleted(name, uid)
	}
}

// Close stops the backend's watches, and waits for them.
func (l *Lazy) Close() {
	l.stop()
	if started := l.started(); started != nil {
		started.Wait()
	}
}
