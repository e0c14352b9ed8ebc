package ray

import (
	"context"
	"slices"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// awaitCertificate waits until the autoscaler has issued the certificate for this pod's address. Ray's nodes dial each
// other by address, and check it against the certificate.
const awaitCertificate = `if [ "$RAY_TLS_SERVER_CERT" = ` + provider.CertificateFile + ` ]; then
  podscale_waited=0
  until [ -s ` + provider.CertificateFile + ` ]; do
    [ $((podscale_waited += 1)) != 100 ] ||
      echo "podscale: waiting for this pod's certificate, which the cluster's autoscaler issues" >&2
    sleep 0.1
  done
fi
`

// secure turns on what the file's security key asks for.
func secure(start *framework.Start, cluster *config.Cluster, t config.NodeType, shape provider.Shape) {
	if cluster.Security.Token {
		start.Protect(cluster, t, shape, "token", map[string]string{"RAY_AUTH_MODE": "token"})
		if !slices.Contains(shape.Env, "RAY_AUTH_TOKEN") && !slices.Contains(shape.Env, "RAY_AUTH_TOKEN_PATH") {
			start.Process.TokenEnv = "RAY_AUTH_TOKEN"
			start.Process.OptionalTokenEnv = ""
			start.Client.TokenEnv = start.Process.TokenEnv
			start.NeedsExec = false
		}
	}
	if cluster.Security.TLS {
		start.Protect(cluster, t, shape, "tls", map[string]string{
			"RAY_USE_TLS":         "1",
			"RAY_TLS_SERVER_CERT": provider.CertificateFile,
			"RAY_TLS_SERVER_KEY":  provider.KeyFile,
			"RAY_TLS_CA_CERT":     provider.AuthorityFile,
		})
		start.Process.Certificate = provider.OwnCertificate
		start.Client.Certificate = provider.SharedCertificate
	}
}

// ConfigureClient implements [framework.ClientConfigurer]. Only the head can tell which token it takes, if any, since
// its image or its template may have turned that on.
func (Framework) ConfigureClient(
	ctx context.Context, p provider.Provider, head provider.Node, client *framework.LocalClient,
) error {
	s := connect(p, head)
	defer s.Close()
	if _, err := s.Observe(ctx); err != nil {
		return provider.Errorf(provider.ErrUnavailable, "the head does not answer: %v", err)
	}
	client.Env["RAY_API_SERVER_ADDRESS"] = "http://127.0.0.1:8265"
	// Each variable is set even where it is off, since the shell may have the settings of another cluster.
	client.Env["RAY_AUTH_MODE"] = "disabled"
	client.Env["RAY_USE_TLS"] = "0"
	if token := s.auth.token.Load(); token != nil {
		client.Env["RAY_AUTH_MODE"] = "token"
		client.Paths["RAY_AUTH_TOKEN_PATH"] = "token"
		client.Files["token"] = []byte(*token)
	}
	if !framework.SpeaksTLS(head) {
		return nil
	}
	client.Env["RAY_USE_TLS"] = "1"
	client.Paths["RAY_TLS_SERVER_CERT"] = framework.LocalCertificate
	client.Paths["RAY_TLS_SERVER_KEY"] = framework.LocalKey
	client.Paths["RAY_TLS_CA_CERT"] = framework.LocalAuthority
	return client.AddCredentials(ctx, p)
}
