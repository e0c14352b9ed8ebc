package store

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

// Token implements [provider.Store].
func (s *Store) Token(ctx context.Context) (string, error) {
	client, err := s.connector.ForCluster()
	if err != nil {
		return "", err
	}
	secrets := client.Typed.CoreV1().Secrets(client.Namespace)
	secret, err := apierr.Fetch(ctx, func() (*corev1.Secret, error) {
		return secrets.Get(ctx, client.Cluster.Own(podshape.TokenComponent), metav1.GetOptions{})
	})
	if err != nil {
		return "", apierr.Wrap(err, "reading the token of cluster %s", client.Cluster)
	}
	return string(secret.Data[podshape.TokenKey]), nil
}
