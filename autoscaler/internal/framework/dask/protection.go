package dask

import (
	"context"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

const (
	requireEncryption = "DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION"
	tlsPrefix         = "DASK_DISTRIBUTED__COMM__TLS__"
)

// scheme returns how the addresses of a cluster's processes begin.
func scheme(tls bool) string {
	if tls {
		return "tls"
	}
	return "tcp"
}

// secure turns on TLS if the file asks for it. Dask checks no host name, so one certificate serves all pods.
func secure(start *framework.Start, cluster *config.Cluster, t config.NodeType, shape provider.Shape) {
	if !cluster.Security.TLS {
		return
	}
	env := map[string]string{
		requireEncryption:     "True",
		tlsPrefix + "CA_FILE": provider.AuthorityFile,
		"PODSCALE_SCHEME":     scheme(true),
	}
	for _, role := range []string{"SCHEDULER", "WORKER", "CLIENT"} {
		env[tlsPrefix+role+"__CERT"] = provider.CertificateFile
		env[tlsPrefix+role+"__KEY"] = provider.KeyFile
	}
	start.Protect(cluster, t, shape, "tls", env)
	start.Process.Certificate = provider.SharedCertificate
	start.Client.Certificate = provider.SharedCertificate
}

// ConfigureClient implements [framework.ClientConfigurer].
func (Framework) ConfigureClient(
	ctx context.Context, p provider.Provider, head provider.Node, client *framework.LocalClient,
) error {
	tls := framework.SpeaksTLS(head)
	client.Env["DASK_SCHEDULER_ADDRESS"] = scheme(tls) + "://127.0.0.1:8786"
	if !tls {
		client.Env[requireEncryption] = "False" // The shell may have the settings of another cluster.
		return nil
	}
	client.Env[requireEncryption] = "True"
	client.Paths[tlsPrefix+"CA_FILE"] = framework.LocalAuthority
	client.Paths[tlsPrefix+"CLIENT__CERT"] = framework.LocalCertificate
	client.Paths[tlsPrefix+"CLIENT__KEY"] = framework.LocalKey
	return client.AddCredentials(ctx, p)
}
