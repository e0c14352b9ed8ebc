// Package store keeps a cluster's state in Kubernetes objects: the record and the status in a ConfigMap each, the
// leader's lock in a Lease, the token and the evidence in a Secret each, and notices in events.
//
// The record is the host's description of the cluster, and is opaque here. Its ConfigMap also owns the cluster's other
// objects, and carries the provider's own bookkeeping in annotations.
package store

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/watchloop"
)

// Store implements the calls of [provider.Store] for the record, the status, notices and the token.
type Store struct {
	connector *kube.Connector
	// secrets has, by component, the Secrets that can be restored, as they were last read.
	secrets sync.Map
}

// New returns the store of the connector's cluster.
func New(connector *kube.Connector) *Store { return &Store{connector: connector} }

// GetRecord reads the record's ConfigMap. It fails with [provider.ErrNotFound] if the cluster is not up, or is not the
// incarnation that the call's fence names.
func GetRecord(ctx context.Context, client *kube.Client) (*corev1.ConfigMap, error) {
	record, err := getConfigMap(ctx, client, names.ComponentRecord)
	fence, _ := provider.FenceOf(ctx)
	if err == nil && fence.Incarnation != "" && fence.Incarnation != string(record.UID) {
		return nil, provider.Errorf(provider.ErrNotFound,
			"cluster %s was taken down, and the one that has its name now is another", client.Cluster)
	}
	return record, err
}

// GetAnyRecord is like [GetRecord], but ignores the fence, and returns nil if there is no record.
func GetAnyRecord(ctx context.Context, client *kube.Client) (*corev1.ConfigMap, error) {
	record, err := getConfigMap(ctx, client, names.ComponentRecord)
	if errors.Is(err, provider.ErrNotFound) {
		return nil, nil
	}
	return record, err
}

// GetOptionalRecord is like [GetRecord], but returns nil if there is no record or no right to read it, unless the
// call's fence names one. This lets the node calls work with rights on pods alone.
func GetOptionalRecord(ctx context.Context, client *kube.Client) (*corev1.ConfigMap, error) {
	record, err := GetRecord(ctx, client)
	fence, _ := provider.FenceOf(ctx)
	if fence.Incarnation == "" && (errors.Is(err, provider.ErrNotFound) || errors.Is(err, provider.ErrDenied)) {
		return nil, nil
	}
	return record, err
}

// getConfigMap reads one of the cluster's ConfigMaps. Each keeps its content under the component's name.
func getConfigMap(ctx context.Context, client *kube.Client, component string) (*corev1.ConfigMap, error) {
	stored, err := apierr.Fetch(ctx, func() (*corev1.ConfigMap, error) {
		return client.ConfigMaps().Get(ctx, client.Cluster.Own(component), metav1.GetOptions{})
	})
	if apierrors.IsNotFound(err) || err == nil && !client.Cluster.Owns(stored.Labels) {
		return nil, provider.Errorf(provider.ErrNotFound,
			"there is no cluster %s in namespace %s", client.Cluster, client.Namespace)
	}
	if err != nil {
		return nil, apierr.Wrap(err, "reading the %s of cluster %s", component, client.Cluster)
	}
	return stored, nil
}

// recordOf uses a hash of the content as the version, so that the provider's own bookkeeping does not change it.
func recordOf(stored *corev1.ConfigMap) provider.Record {
	data := stored.Data[names.ComponentRecord]
	lastChange := stored.Annotations[annotationLastChange]
	notes := stored.Annotations[names.AnnotationNotes]
	return provider.Record{
		Data:        []byte(data),
		Notes:       []byte(notes),
		Created:     stored.CreationTimestamp.UTC(),
		Version:     names.Hash(string(stored.UID), lastChange, data, notes),
		Incarnation: string(stored.UID),
		LastChange:  lastChange,
	}
}

// justRead is recordOf for a ConfigMap that the API server has just returned.
func justRead(client *kube.Client, stored *corev1.ConfigMap) provider.Record {
	record := recordOf(stored)
	record.ReadAt = client.ServerTime().UTC()
	return record
}

// ReadRecord implements [provider.Store].
func (s *Store) ReadRecord(ctx context.Context) (provider.Record, error) {
	client, err := s.connector.ForCluster()
	if err != nil {
		return provider.Record{}, err
	}
	stored, err := GetRecord(ctx, client)
	if err != nil {
		return provider.Record{}, err
	}
	return justRead(client, stored), nil
}

// SwapRecord implements [provider.Store].
func (s *Store) SwapRecord(ctx context.Context, record provider.Record) (provider.Record, error) {
	client, err := s.connector.ForCluster()
	if err != nil {
		return provider.Record{}, err
	}
	stored, err := GetRecord(ctx, client)
	if err != nil {
		return provider.Record{}, err
	}
	if recordOf(stored).Version != record.Version {
		err := provider.Errorf(provider.ErrConflict, "the record of cluster %s has changed", client.Cluster)
		return provider.Record{}, err
	}
	if stored.Data == nil {
		stored.Data = map[string]string{}
	}
	stored.Data[names.ComponentRecord] = string(record.Data)
	if record.LastChange != "" {
		metav1.SetMetaDataAnnotation(&stored.ObjectMeta, annotationLastChange, record.LastChange)
	}
	if len(record.Notes) > 0 {
		metav1.SetMetaDataAnnotation(&stored.ObjectMeta, names.AnnotationNotes, string(record.Notes))
	}
	updated, err := apierr.Fetch(ctx, func() (*corev1.ConfigMap, error) {
		return client.ConfigMaps().Update(ctx, stored, metav1.UpdateOptions{})
	})
	if err != nil {
		return provider.Record{}, apierr.Wrap(err, "writing the record of cluster %s", client.Cluster)
	}
	return justRead(client, updated), nil
}

// WatchRecord implements [provider.Store].
//
// It opens the watch before it reads, so that it cannot miss a deletion between the two. An event only triggers a
// read, because an event from the API server's cache may be older than the last read.
func (s *Store) WatchRecord(ctx context.Context, notify func(provider.Record)) error {
	client, err := s.connector.ForCluster()
	if err != nil {
		return err
	}
	var lastVersion string
	notifyIfChanged := func() error {
		stored, err := GetRecord(ctx, client)
		if err != nil {
			return err
		}
		if record := justRead(client, stored); record.Version != lastVersion {
			lastVersion = record.Version
			notify(record)
		}
		return nil
	}
	configMaps := client.Streaming.ConfigMaps(client.Namespace)
	return watchloop.Loop{
		Open: func(ctx context.Context) (watch.Interface, error) {
			watcher, err := configMaps.Watch(ctx, kube.WatchOne(client.Cluster.Own(names.ComponentRecord)))
			return watcher, apierr.Wrap(err, "watching the record of cluster %s", client.Cluster)
		},
		OnOpen: func(context.Context) error { return notifyIfChanged() },
		OnEvent: func(event watch.Event) (bool, error) {
			if event.Type == watch.Error {
				return true, nil
			}
			return false, notifyIfChanged()
		},
		Timeout: kube.WatchTimeout,
		Delay:   200 * time.Millisecond,
	}.Run(ctx)
}
