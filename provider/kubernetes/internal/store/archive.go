package store

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

// ReadArchive implements [provider.ArchiveReader].
func (s *Store) ReadArchive(ctx context.Context, files provider.Files) ([]byte, error) {
	client, err := s.connector.ForCluster()
	if err != nil {
		return nil, err
	}
	secrets := client.Typed.CoreV1().Secrets(client.Namespace)
	var archive []byte
	for _, name := range podshape.PartNames(client.Cluster, files) {
		secret, err := apierr.Fetch(ctx, func() (*corev1.Secret, error) {
			return secrets.Get(ctx, name, metav1.GetOptions{})
		})
		if err != nil {
			return nil, apierr.Wrap(err, "reading the file mounts of cluster %s", client.Cluster)
		}
		archive = append(archive, secret.Data[podshape.PartKey]...)
	}
	return archive, nil
}
