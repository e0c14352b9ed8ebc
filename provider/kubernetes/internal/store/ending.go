package store

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

// endingLife is how long the note of a cluster's ending is kept at least.
const endingLife = 30 * 24 * time.Hour

// getEnding returns nil if there is no ConfigMap, and fails if somebody else's has the name.
func getEnding(ctx context.Context, client *kube.Client) (*corev1.ConfigMap, error) {
	name := client.Cluster.Own(names.ComponentEnding)
	stored, err := apierr.Fetch(ctx, func() (*corev1.ConfigMap, error) {
		return client.ConfigMaps().Get(ctx, name, metav1.GetOptions{})
	})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, apierr.Wrap(err, "reading configmap/%s", name)
	case stored.Labels[names.LabelComponent] != names.ComponentEnding:
		return nil, provider.Errorf(provider.ErrConflict, "configmap/%s is not podscale's", name)
	}
	return stored, nil
}

// ReadEnding implements [provider.Ender].
func (s *Store) ReadEnding(ctx context.Context) ([]byte, error) {
	client, err := s.connector.ForCluster()
	if err != nil {
		return nil, err
	}
	stored, err := getEnding(ctx, client)
	if stored == nil {
		return nil, err
	}
	return []byte(stored.Data[names.ComponentEnding]), nil
}

// WriteEnding stores why a cluster ends, in a ConfigMap that is no part of the cluster and outlasts it. If the record
// has an owner, the ConfigMap goes with that.
func WriteEnding(ctx context.Context, client *kube.Client, record *corev1.ConfigMap, ending []byte) error {
	if len(ending) == 0 {
		return nil
	}
	if _, err := getEnding(ctx, client); err != nil {
		return err
	}
	note := apply.From(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Name:            client.Cluster.Own(names.ComponentEnding),
			Labels:          map[string]string{names.LabelComponent: names.ComponentEnding},
			OwnerReferences: record.OwnerReferences,
		},
		Data: map[string]string{names.ComponentEnding: string(ending)},
	})
	options := apply.Options{Ownership: apply.TakeFromAnyone, Retry: true}
	_, err := apply.ServerSide(ctx, client.Applier.Client(apply.ConfigMap), note.Unstructured, options)
	return apierr.Wrap(err, "writing configmap/%s", note.GetName())
}

// RemoveEndings deletes the note of this cluster's ending, and those of others that are old. An old one that has an
// owner stays, since it keeps that source from bringing its cluster up again. A failure leaves them for the next call.
func RemoveEndings(ctx context.Context, client *kube.Client) []provider.Change {
	var changes []provider.Change
	notes, _ := client.Applier.Matching(ctx, apply.ConfigMap, names.LabelComponent+"="+names.ComponentEnding)
	for _, note := range notes {
		isOwn := note.Name == client.Cluster.Own(names.ComponentEnding)
		isOld := client.ServerTime().Sub(note.CreationTimestamp.Time) > endingLife && len(note.OwnerReferences) == 0
		if !isOwn && !isOld {
			continue
		}
		if err := client.Applier.Delete(ctx, apply.ConfigMap, note.Name, note.UID); err == nil && isOwn {
			changes = []provider.Change{{Kind: apply.ConfigMap.Name, Name: note.Name, Action: provider.Deleted}}
		}
	}
	return changes
}
