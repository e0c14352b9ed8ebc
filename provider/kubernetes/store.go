package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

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
