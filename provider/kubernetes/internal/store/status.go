package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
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
		stored = &corev1.ConfigMap{}
	} else if err != nil {
		return nil, err
	}
	if mayBeOfAnotherIncarnation(ctx, stored) {
		if _, err := GetRecord(ctx, client); err != nil {
			return nil, err
		}
	}
	return []byte(stored.Data[names.ComponentStatus]), nil
}

// WriteStatus implements [provider.Store]. The patch tests the cluster's label and the owner, so that it cannot
// overwrite somebody else's ConfigMap of the same name, nor that of a later incarnation.
func (s *Store) WriteStatus(ctx context.Context, status []byte) error {
	client, err := s.connector.ForCluster()
	if err != nil {
		return err
	}
	labelPath := "/metadata/labels/" + strings.ReplaceAll(provider.TagCluster, "/", "~1")
	steps := []map[string]any{
		{"op": "test", "path": labelPath, "value": names.LabelValue(string(client.Cluster))},
		{"op": "add", "path": "/data/" + names.ComponentStatus, "value": string(status)},
	}
	if fence, _ := provider.FenceOf(ctx); fence.Incarnation != "" {
		const ownerPath = "/metadata/ownerReferences/0/uid"
		steps = append(steps, map[string]any{"op": "test", "path": ownerPath, "value": fence.Incarnation})
	}
	patch, _ := json.Marshal(steps)
	name := client.Cluster.Own(names.ComponentStatus)
	_, err = client.ConfigMaps().Patch(ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsInvalid(err) {
		return recreateStatus(ctx, client, status)
	}
	return apierr.Wrap(err, "writing the status of cluster %s", client.Cluster)
}

// recreateStatus is for a ConfigMap that someone has deleted, that has no data to patch, or that has another owner.
func recreateStatus(ctx context.Context, client *kube.Client, status []byte) error {
	name := client.Cluster.Own(names.ComponentStatus)
	live, err := client.Get(ctx, apply.ConfigMap, name)
	switch {
	case err == nil && !client.Cluster.Owns(live.GetLabels()):
		return provider.Errorf(provider.ErrConflict, "configmap/%s does not belong to this cluster", name)
	case err != nil && !apierrors.IsNotFound(err):
		return apierr.Wrap(err, "reading configmap/%s", name)
	}
	data := map[string]string{names.ComponentStatus: string(status)}
	return applyOwn(ctx, client, names.ComponentStatus, apply.From(&corev1.ConfigMap{Data: data}))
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
