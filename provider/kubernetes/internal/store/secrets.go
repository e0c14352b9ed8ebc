package store

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
)

// GetSecret reads the Secret of one of the cluster's components.
func GetSecret(ctx context.Context, client *kube.Client, component string) (*corev1.Secret, error) {
	name := client.Cluster.Own(component)
	secret, err := getSecret(ctx, client, name)
	return secret, apierr.Wrap(err, "reading %s", apply.Secret.Describe(name))
}

// GetSecretOf is like [GetSecret], but returns nil unless the Secret exists and belongs to a record.
func GetSecretOf(
	ctx context.Context, client *kube.Client, record *corev1.ConfigMap, component string,
) (*corev1.Secret, error) {
	if record.UID == "" {
		return nil, nil
	}
	secret, err := GetSecret(ctx, client, component)
	switch {
	case errors.Is(err, provider.ErrNotFound):
		return nil, nil
	case err != nil || !metav1.IsControlledBy(secret, record):
		return nil, err
	}
	return secret, nil
}

// RestoreSecret remembers a component's Secret, and makes it again from memory if someone has deleted it.
// A new content would not do, since the running nodes have the old one.
func (s *Store) RestoreSecret(ctx context.Context, client *kube.Client, component string) ([]provider.Change, error) {
	secret, err := GetSecret(ctx, client, component)
	if err == nil {
		s.secrets.Store(component, secret)
	}
	remembered, _ := s.secrets.Load(component)
	known, isKnown := remembered.(*corev1.Secret)
	if !isKnown || mayBeOfAnotherIncarnation(ctx, known) {
		return nil, nil
	}
	if !errors.Is(err, provider.ErrNotFound) {
		return nil, err
	}
	if err := applyOwn(ctx, client, component, apply.From(&corev1.Secret{Data: known.Data})); err != nil {
		return nil, err
	}
	return []provider.Change{{Kind: apply.Secret.Name, Name: known.Name, Action: provider.Created}}, nil
}
