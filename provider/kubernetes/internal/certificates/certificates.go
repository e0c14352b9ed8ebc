// Package certificates keeps a cluster's certificates in its Secrets, and issues those of its pods.
//
// There are two Secrets. One has the authority's key, and no pod mounts it. The other has one key that all nodes and
// clients share, with a certificate for it. A pod that needs its own address in its certificate gets another one for
// the same key. That is no secret, so it reaches the pod through an annotation.
package certificates

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/desired"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/pki"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
	"github.com/podscale/podscale/provider/kubernetes/internal/store"
)

// Certifier implements [provider.Certifier].
type Certifier struct {
	connector *kube.Connector
}

// New returns the certifier of the connector's cluster.
func New(connector *kube.Connector) *Certifier { return &Certifier{connector: connector} }

// Credentials implements [provider.Certifier].
func (c *Certifier) Credentials(ctx context.Context) (provider.Credentials, error) {
	client, err := c.connector.ForCluster()
	if err != nil {
		return provider.Credentials{}, err
	}
	secret, err := store.GetSecret(ctx, client, podshape.TLSComponent)
	if err != nil {
		return provider.Credentials{}, err
	}
	return provider.Credentials{
		Certificate: secret.Data[corev1.TLSCertKey],
		Key:         secret.Data[corev1.TLSPrivateKeyKey],
		Authority:   secret.Data[podshape.AuthorityKey],
	}, nil
}

// Settle returns the certificates that a bootstrap is to store: those that the cluster has, renewed if they end soon,
// or else new ones. record is empty for a new cluster.
func Settle(ctx context.Context, client *kube.Client, record *corev1.ConfigMap) (desired.Certificates, error) {
	ofAuthority, authorityErr := store.GetSecretOf(ctx, client, record, podshape.AuthorityComponent)
	ofNodes, err := store.GetSecretOf(ctx, client, record, podshape.TLSComponent)
	if err := cmp.Or(authorityErr, err); err != nil {
		return desired.Certificates{}, err
	}
	authority, shared := pairOf(ofAuthority), pairOf(ofNodes)
	now := time.Now()
	switch {
	case authority.Key == nil && shared.Key != nil:
		err = provider.Errorf(provider.ErrConflict, "someone has deleted secret/%s, which signs the certificates of "+
			"the running nodes; `podscale down` and `up` make a new one",
			client.Cluster.Own(podshape.AuthorityComponent))
	case authority.Key == nil:
		authority, err = pki.NewAuthority(now)
	}
	settled := desired.Certificates{Authority: authority, Shared: shared}
	if err != nil || shared.LastsUntil(now.Add(provider.RenewBefore)) {
		return settled, err
	}
	// The key stays, because the certificates that running pods have of their own are for it.
	settled.Renewed = shared.Key != nil
	if ofAuthority == nil {
		settled.Shared.Key = pki.NewKey()
	} else if ofNodes == nil {
		settled.Shared.Key = ofAuthority.Data[podshape.SharedKeyKey]
	}
	settled.Shared.Certificate, err = authority.Issue(settled.Shared.Key, sharedHosts(client), now)
	return settled, err
}

// pairOf returns an empty pair for a nil Secret.
func pairOf(secret *corev1.Secret) pki.Pair {
	if secret == nil {
		return pki.Pair{}
	}
	return pki.Pair{Certificate: secret.Data[corev1.TLSCertKey], Key: secret.Data[corev1.TLSPrivateKeyKey]}
}

// sharedHosts lists the names under which clients reach the head: through a port-forward, or through any Service of
// the namespace. A RayCluster manifest gives its head a second Service.
func sharedHosts(client *kube.Client) []string {
	hosts := []string{"localhost", "127.0.0.1", "::1", client.Cluster.Head(), client.Cluster.Head() + "-svc"}
	for _, domain := range []string{"", ".svc", ".svc.cluster.local"} {
		hosts = append(hosts, "*."+client.Namespace+domain, client.Cluster.Head()+"."+client.Namespace+domain)
	}
	return hosts
}
