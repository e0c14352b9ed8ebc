package store

import (
	"context"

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
	var archive []byte
	for _, name := range podshape.PartNames(client.Cluster, files) {
		secret, err := getSecret(ctx, client, name)
		if err != nil {
			return nil, apierr.Wrap(err, "reading the file mounts of cluster %s", client.Cluster)
		}
		archive = append(archive, secret.Data[podshape.PartKey]...)
	}
	return archive, nil
}
