package kubernetes

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

// watchSpan is how long one watch of the record lasts before it is opened anew.
const watchSpan = 10 * time.Minute

// ownMap reads one of the cluster's ConfigMaps, which keeps its content under the component's name.
func (p *podProvider) ownMap(ctx context.Context, c *connection, component string) (*corev1.ConfigMap, error) {
	stored, err := apierr.Fetch(ctx, func() (*corev1.ConfigMap, error) {
		return c.configMaps().Get(ctx, p.cluster.Own(component), metav1.GetOptions{})
	})
	if apierrors.IsNotFound(err) || err == nil && !p.cluster.Owns(stored.Labels) {
		return nil, p.notUp(c)
	} else if err != nil {
		return nil, apierr.Wrap(err, "reading the %s of cluster %s", component, p.cluster)
	}
	return stored, nil
}

func (p *podProvider) notUp(c *connection) error {
	return provider.Errorf(provider.ErrNotFound, "there is no cluster %s in namespace %s", p.cluster, c.namespace)
}

func (p *podProvider) recordMap(ctx context.Context, c *connection) (*corev1.ConfigMap, error) {
	return p.ownMap(ctx, c, componentRecord)
}

// optionalRecord is nil where there is none, or no right to read it: the node calls work with rights on pods alone.
func (p *podProvider) optionalRecord(ctx context.Context, c *connection) (*corev1.ConfigMap, error) {
	record, err := p.recordMap(ctx, c)
	if errors.Is(err, provider.ErrNotFound) || errors.Is(err, provider.ErrDenied) {
		return nil, nil
	}
	return record, err
}

// openRecord connects and reads the record's ConfigMap.
func (p *podProvider) openRecord(ctx context.Context) (*connection, *corev1.ConfigMap, error) {
	c, err := p.open()
	if err != nil {
		return nil, nil, err
	}
	stored, err := p.recordMap(ctx, c)
	return c, stored, err
}

// The version is the content's digest, so that a change of annotations is no change of the record.
func recordOf(stored *corev1.ConfigMap) provider.Record {
	data := stored.Data[componentRecord]
	return provider.Record{Data: []byte(data), Version: names.Hash(string(stored.UID), data)}
}

func (p *podProvider) ReadRecord(ctx context.Context) (provider.Record, error) {
	_, stored, err := p.openRecord(ctx)
	if err != nil {
		return provider.Record{}, err
	}
	return recordOf(stored), nil
}

func (p *podProvider) SwapRecord(ctx context.Context, record provider.Record) (provider.Record, error) {
	c, stored, err := p.openRecord(ctx)
	if err != nil {
		return provider.Record{}, err
	}
	if recordOf(stored).Version != record.Version {
		return provider.Record{}, provider.Errorf(provider.ErrConflict, "the record of cluster %s has changed", p.cluster)
	}
	stored.Data = map[string]string{componentRecord: string(record.Data)}
	updated, err := apierr.Fetch(ctx, func() (*corev1.ConfigMap, error) { return c.configMaps().Update(ctx, stored, metav1.UpdateOptions{}) })
	if err != nil {
		return provider.Record{}, apierr.Wrap(err, "writing the record of cluster %s", p.cluster)
	}
	return recordOf(updated), nil
}

func (p *podProvider) WatchRecord(ctx context.Context, notify func(provider.Record)) error {
	var last string
	report := func(stored *corev1.ConfigMap) {
		if record := recordOf(stored); record.Version != last {
			last = record.Version
			notify(record)
		}
	}
	for {
		if err := p.watchRecordOnce(ctx, report); err != nil {
			return err
		}
		if !pause.For(ctx, 200*time.Millisecond) {
			return ctx.Err()
		}
	}
}

// watchRecordOnce opens the watch before it reads, so that no deletion can fall between the two.
// An event is only a cue to read: one from the server's cache may be older than what was read.
func (p *podProvider) watchRecordOnce(ctx context.Context, report func(*corev1.ConfigMap)) error {
	c, err := p.open()
	if err != nil {
		return err
	}
	span, cancel := context.WithTimeout(ctx, watchSpan)
	defer cancel()
	stream, err := c.streaming.CoreV1().ConfigMaps(c.namespace).Watch(span, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("metadata.name", p.cluster.Own(componentRecord)).String(), ResourceVersion: "0",
	})
	if err != nil {
		return apierr.Wrap(err, "watching the record of cluster %s", p.cluster)
	}
	defer stream.Stop()
	for {
		stored, err := p.recordMap(ctx, c)
		if err != nil {
			return err
		}
		report(stored)
		if event, open := <-stream.ResultChan(); !open || event.Type == watch.Error {
			return nil
		}
	}
}
