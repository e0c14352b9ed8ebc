package kube

import (
	"sync"
	"sync/atomic"

	"github.com/sirupsen/logrus"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

// Connector builds a provider's one [Client] at first use, so that a provider can be opened without a kubeconfig.
type Connector struct {
	cluster names.Cluster
	connect func() (*Client, error)
	// built is the client once it exists. Close reads it, because closing must not connect.
	built atomic.Pointer[Client]
}

// NewConnector returns a connector for a cluster, whose name may be empty. The API server's warnings go to log.
func NewConnector(target Target, cluster names.Cluster, log logrus.FieldLogger) *Connector {
	c := &Connector{cluster: cluster}
	c.connect = sync.OnceValues(func() (*Client, error) {
		client, err := newClient(target, cluster, log)
		c.built.Store(client)
		return client, err
	})
	return c
}

// ForNamespace returns the client for a call that works without a cluster's name.
func (c *Connector) ForNamespace() (*Client, error) { return c.connect() }

// ForCluster returns the client for a call about the cluster. It fails if the provider was opened without a name.
func (c *Connector) ForCluster() (*Client, error) {
	if c.cluster == "" {
		return nil, provider.Errorf(provider.ErrInvalid, "this call needs a cluster's name")
	}
	return c.connect()
}

// Close closes the client's network connections, if there are any.
func (c *Connector) Close() {
	if client := c.built.Load(); client != nil {
		client.dialer.CloseAll()
	}
}
