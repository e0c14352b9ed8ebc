package store

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

// GetEvidence reads the Secret that holds the evidence. It returns nil if there is none, and fails with
// [provider.ErrConflict] if somebody else's Secret has that name.
func GetEvidence(ctx context.Context, client *kube.Client) (*corev1.Secret, error) {
	name := client.Cluster.Own(names.ComponentEvidence)
	secret, err := getSecret(ctx, client, name)
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, apierr.Wrap(err, "reading secret/%s", name)
	case !client.Cluster.Owns(secret.Labels):
		return nil, provider.Errorf(provider.ErrConflict, "secret/%s does not belong to this cluster", name)
	}
	return secret, nil
}

// ReadEvidence implements [provider.EvidenceKeeper].
func (s *Store) ReadEvidence(ctx context.Context) ([]byte, error) {
	client, err := s.connector.ForCluster()
	if err != nil {
		return nil, err
	}
	secret, err := GetEvidence(ctx, client)
	if secret == nil {
		return nil, err
	}
	return secret.Data[names.ComponentEvidence], nil
}

// WriteEvidence implements [provider.EvidenceKeeper].
//
// The first write creates the Secret, so that bringing a cluster up needs no right to Secrets.
func (s *Store) WriteEvidence(ctx context.Context, evidence []byte) error {
	client, err := s.connector.ForCluster()
	if err != nil {
		return err
	}
	// This read keeps the apply from overwriting somebody else's Secret.
	if _, err := GetEvidence(ctx, client); err != nil {
		return err
	}
	secret := &corev1.Secret{Data: map[string][]byte{names.ComponentEvidence: evidence}}
	return applyOwn(ctx, client, names.ComponentEvidence, apply.From(secret))
}
