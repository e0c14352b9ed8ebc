package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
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
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(200 * time.Millisecond):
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

func (p *podProvider) ReadStatus(ctx context.Context) ([]byte, error) {
	c, err := p.open()
	if err != nil {
		return nil, err
	}
	stored, err := p.ownMap(ctx, c, componentStatus)
	if errors.Is(err, provider.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return []byte(stored.Data[componentStatus]), nil
}

func (p *podProvider) WriteStatus(ctx context.Context, status []byte) error {
	c, err := p.open()
	if err != nil {
		return err
	}
	patch, _ := json.Marshal([]map[string]any{
		{"op": "test", "path": "/metadata/labels/" + strings.ReplaceAll(provider.TagCluster, "/", "~1"), "value": names.LabelValue(string(p.cluster))},
		{"op": "add", "path": "/data", "value": map[string]string{componentStatus: string(status)}},
	})
	_, err = c.configMaps().Patch(ctx, p.cluster.Own(componentStatus), types.JSONPatchType, patch, metav1.PatchOptions{})
	return apierr.Wrap(err, "writing the status of cluster %s", p.cluster)
}

func (p *podProvider) Announce(ctx context.Context, notice provider.Notice) error {
	c, record, err := p.openRecord(ctx)
	if err != nil {
		return err
	}
	now, level := metav1.Now(), corev1.EventTypeNormal
	if notice.Warning {
		level = corev1.EventTypeWarning
	}
	_, err = c.typed.CoreV1().Events(c.namespace).Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Name: fmt.Sprintf("%s.%x", record.Name, now.UnixNano()), Labels: map[string]string{provider.TagCluster: names.LabelValue(string(p.cluster))},
		},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: apply.ConfigMap.Name, Namespace: c.namespace, Name: record.Name, UID: record.UID},
		Type:           level, Reason: notice.Reason, Message: notice.Message,
		Source: corev1.EventSource{Component: apply.Manager}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, metav1.CreateOptions{})
	return apierr.Wrap(err, "publishing an event")
}

func (p *podProvider) Token(ctx context.Context) (string, error) {
	c, err := p.open()
	if err != nil {
		return "", err
	}
	secret, err := apierr.Fetch(ctx, func() (*corev1.Secret, error) {
		return c.typed.CoreV1().Secrets(c.namespace).Get(ctx, p.cluster.Own(podshape.TokenComponent), metav1.GetOptions{})
	})
	if err != nil {
		return "", apierr.Wrap(err, "reading the token of cluster %s", p.cluster)
	}
	return string(secret.Data[podshape.TokenKey]), nil
}
