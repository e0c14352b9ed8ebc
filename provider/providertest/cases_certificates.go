package providertest

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"

	"github.com/podscale/podscale/provider"
)

var certificateCases = map[string]func(*fixture){
	"TheSharedCertificateIsTrustedAndOutlastsABootstrap": func(c *fixture) {
		spec := c.spec()
		inspection, err := c.Inspect(c.ctx, spec)
		c.must(err)
		if !inspection.Protects {
			c.Skip("the provider does not report Protects")
		}
		certifier, ok := c.Provider.(provider.Certifier)
		if !ok {
			c.Fatal("the provider reports Protects, and is no Certifier")
		}
		_, err = certifier.Credentials(c.ctx)
		c.wantError(err, provider.ErrNotFound, "the credentials of a cluster that is not up")

		spec.Templates[0].Process.Certificate = provider.SharedCertificate
		var seen []provider.Credentials
		for range 2 {
			_, err = c.Bootstrap(c.ctx, spec, provider.BootstrapOptions{})
			c.must(err)
			credentials, err := certifier.Credentials(c.ctx)
			c.must(err)
			seen = append(seen, credentials)
		}
		if !bytes.Equal(seen[0].Certificate, seen[1].Certificate) {
			c.Error("the second bootstrap has replaced the certificate")
		}
		pair, err := tls.X509KeyPair(seen[1].Certificate, seen[1].Key)
		c.must(err)
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(seen[1].Authority)
		for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
			options := x509.VerifyOptions{Roots: roots, DNSName: "localhost", KeyUsages: []x509.ExtKeyUsage{usage}}
			_, err = pair.Leaf.Verify(options)
			c.must(err)
		}
		if pair.Leaf.IsCA {
			c.Error("a client's certificate can sign others")
		}
	},
}
