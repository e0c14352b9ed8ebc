package store

import (
	"context"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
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
	s.secrets.Store(podshape.TokenComponent, secret)
	return string(secret.Data[podshape.TokenKey]), nil
}

// RestoreToken is [Store.RestoreSecret] for the token. It costs no request unless this process has needed the token.
func (s *Store) RestoreToken(ctx context.Context, client *kube.Client) ([]provider.Change, error) {
	if _, known := s.secrets.Load(podshape.TokenComponent); !known {
		return nil, nil
	}
	return s.RestoreSecret(ctx, client, podshape.TokenComponent)
}
