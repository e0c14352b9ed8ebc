package store

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

// Token implements [provider.Store].
func (s *Store) Token(ctx context.Context) (string, error) {
	client, err := s.connector.ForCluster()
	if err != nil {
		return "", err
	}
	secret, err := getSecret(ctx, client, client.Cluster.Own(podshape.TokenComponent))
	if err != nil {
		return "", apierr.Wrap(err, "reading the token of cluster %s", client.Cluster)
	}
	s.token.Store(secret)
	return string(secret.Data[podshape.TokenKey]), nil
}

// RestoreToken makes the token's Secret again if someone has deleted it, and this process has read it before.
// A new token would not do, since the running head has the old one.
func (s *Store) RestoreToken(ctx context.Context, client *kube.Client) ([]provider.Change, error) {
	known := s.token.Load()
	if known == nil || mayBeOfAnotherIncarnation(ctx, known) {
		return nil, nil
	}
	_, err := getSecret(ctx, client, known.Name)
	if !apierrors.IsNotFound(err) {
		return nil, apierr.Wrap(err, "reading secret/%s", known.Name)
	}
	if err := applyOwn(ctx, client, podshape.TokenComponent, apply.From(&corev1.Secret{Data: known.Data})); err != nil {
		return nil, err
	}
	return []provider.Change{{Kind: apply.Secret.Name, Name: known.Name, Action: provider.Created}}, nil
}
