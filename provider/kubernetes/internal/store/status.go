package store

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
)

// ReadStatus implements [provider.Store].
func (s *Store) ReadStatus(ctx context.Context) ([]byte, error) {
	client, err := s.connector.ForCluster()
	if err != nil {
		return nil, err
	}
	stored, err := getConfigMap(ctx, client, names.ComponentStatus)
	if errors.Is(err, provider.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return []byte(stored.Data[names.ComponentStatus]), nil
}

// WriteStatus implements [provider.Store]. The patch tests the cluster's label first, so that it cannot overwrite
// somebody else's ConfigMap of the same name.
func (s *Store) WriteStatus(ctx context.Context, status []byte) error {
	client, err := s.connector.ForCluster()
	if err != nil {
		return err
	}
	labelPath := "/metadata/labels/" + strings.ReplaceAll(provider.TagCluster, "/", "~1")
	patch, _ := json.Marshal([]map[string]any{
		{"op": "test", "path": labelPath, "value": names.LabelValue(string(client.Cluster))},
		{"op": "add", "path": "/data", "value": map[string]string{names.ComponentStatus: string(status)}},
	})
	name := client.Cluster.Own(names.ComponentStatus)
	_, err = client.ConfigMaps().Patch(ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{})
	return apierr.Wrap(err, "writing the status of cluster %s", client.Cluster)
}

// Announce implements [provider.Store]. It creates an event about the record's ConfigMap.
func (s *Store) Announce(ctx context.Context, notice provider.Notice) error {
	client, err := s.connector.ForCluster()
	if err != nil {
		return err
	}
	record, err := GetRecord(ctx, client)
	if err != nil {
		return err
	}
	eventType := corev1.EventTypeNormal
	if notice.Warning {
		eventType = corev1.EventTypeWarning
	}
	now := metav1.Now()
	event := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Name:   fmt.Sprintf("%s.%x", record.Name, now.UnixNano()),
			Labels: map[string]string{provider.TagCluster: names.LabelValue(string(client.Cluster))},
		},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: "v1",
			Kind:       apply.ConfigMap.Name,
			Namespace:  client.Namespace,
			Name:       record.Name,
			UID:        record.UID,
		},
		Type:           eventType,
		Reason:         notice.Reason,
		Message:        notice.Message,
		Source:         corev1.EventSource{Component: apply.Manager},
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	}
	_, err = client.Events().Create(ctx, event, metav1.CreateOptions{})
	return apierr.Wrap(err, "publishing an event")
}
