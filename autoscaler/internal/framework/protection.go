package framework

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// TagSecurity is on a head that was started with switches of the file's security key, and lists them.
const TagSecurity = provider.ReservedPrefix + "security"

// NeedsTokenEnv names a variable that is set on a head that must not start unless it checks a token.
const NeedsTokenEnv = "PODSCALE_NEEDS_TOKEN"

// SecurityTag returns the [TagSecurity] of a head that is started from a file.
func SecurityTag(security config.Security) string {
	var switches []string
	if security.Token {
		switches = append(switches, "token")
	}
	if security.TLS {
		switches = append(switches, "tls")
	}
	return strings.Join(switches, ".")
}

// SpeaksTLS reports whether a head was started with TLS.
func SpeaksTLS(head provider.Node) bool {
	return slices.Contains(strings.Split(head.Tags[TagSecurity], "."), "tls")
}

// Protect gives a node's process, and the cluster's clients, the variables that one of the security switches needs.
// A template's own variable would win over these, so one that sets any of them is refused.
func (s *Start) Protect(
	cluster *config.Cluster, t config.NodeType, shape provider.Shape, key string, env map[string]string,
) {
	if s.Client.Env == nil {
		s.Client.Env = map[string]string{}
	}
	maps.Copy(s.Client.Env, env)
	maps.Copy(s.Process.Env, env)
	for _, name := range shape.Env {
		if _, isNeeded := env[name]; isNeeded {
			message := fmt.Sprintf("sets %s, which security.%s sets itself; remove one of the two", name, key)
			s.Problems = append(s.Problems, Locate(cluster, provider.Problem{NodeType: t.Name, Message: message}))
		}
	}
}

// Credentials returns the cluster's certificate for clients.
func Credentials(ctx context.Context, p provider.Provider) (provider.Credentials, error) {
	certifier, ok := p.(provider.Certifier)
	if !ok {
		return provider.Credentials{}, provider.Errorf(provider.ErrUnsupported, "this provider issues no certificates")
	}
	return certifier.Credentials(ctx)
}

// DialTLS is [Dial] with mutual TLS, for a cluster whose head [SpeaksTLS]. protocols are offered by ALPN.
// Each connection reads the credentials again, so that it has any that were renewed.
func DialTLS(ctx context.Context, p provider.Provider, node string, port int, protocols ...string) (net.Conn, error) {
	credentials, err := Credentials(ctx, p)
	if err != nil {
		return nil, err
	}
	own, err := tls.X509KeyPair(credentials.Certificate, credentials.Key)
	if err != nil {
		return nil, fmt.Errorf("reading the cluster's certificate: %w", err)
	}
	authority := x509.NewCertPool()
	authority.AppendCertsFromPEM(credentials.Authority)
	plain, err := Dial(ctx, p, node, port)
	if err != nil {
		return nil, err
	}
	conn := tls.Client(plain, &tls.Config{
		Certificates: []tls.Certificate{own},
		RootCAs:      authority,
		ServerName:   "localhost",
		NextProtos:   protocols,
	})
	if err := conn.HandshakeContext(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("starting TLS with %s: %w", node, err), plain.Close())
	}
	return conn, nil
}

// LocalClient is what a program outside the cluster needs in order to connect through forwarded ports.
type LocalClient struct {
	// Env holds variables. Those of Paths are to hold the path of one of Files.
	Env, Paths map[string]string
	// Files holds secrets, by a plain file name.
	Files map[string][]byte
}

// The names of the files that [LocalClient.AddCredentials] adds.
const (
	LocalCertificate = "tls.crt"
	LocalKey         = "tls.key"
	LocalAuthority   = "ca.crt"
)

// AddCredentials adds the cluster's certificate for clients to the files.
func (c *LocalClient) AddCredentials(ctx context.Context, p provider.Provider) error {
	credentials, err := Credentials(ctx, p)
	c.Files[LocalCertificate] = credentials.Certificate
	c.Files[LocalKey] = credentials.Key
	c.Files[LocalAuthority] = credentials.Authority
	return err
}

// ClientConfigurer is an optional interface for a [Framework] whose clients can run outside the cluster.
type ClientConfigurer interface {
	// ConfigureClient fills in a client, whose maps are empty.
	ConfigureClient(ctx context.Context, p provider.Provider, head provider.Node, client *LocalClient) error
}
