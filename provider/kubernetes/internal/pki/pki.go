// Package pki makes a cluster's certificate authority, and signs certificates with it. It needs no API server.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"

	"github.com/podscale/podscale/provider"
)

const (
	// authorityLifetime outlasts any cluster, since a new authority would cut new nodes off from those that run.
	authorityLifetime = 30 * provider.CertificateLifetime
	// clockSkew lets a machine whose clock is behind accept a new certificate.
	clockSkew = time.Hour
)

// Pair is a certificate and its key, in PEM form.
type Pair struct{ Certificate, Key []byte }

// NewKey returns a new private key.
func NewKey() []byte {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // The system's source of randomness does not fail.
	der, _ := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
}

// NewAuthority returns a new certificate authority.
func NewAuthority(now time.Time) (Pair, error) {
	template := &x509.Certificate{
		// The random name keeps a client that trusts two clusters from mistaking one's authority for the other's.
		Subject:               pkix.Name{CommonName: "podscale authority " + rand.Text()},
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.Add(authorityLifetime),
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,
	}
	authority := Pair{Key: NewKey()}
	key, err := parseKey(authority.Key)
	if err == nil {
		authority.Certificate, err = sign(template, template, key, key)
	}
	return authority, err
}

// Issue returns a certificate for a key, which is good for servers and clients at the given host names and addresses.
func (authority Pair) Issue(key []byte, hosts []string, now time.Time) ([]byte, error) {
	parent, err := tls.X509KeyPair(authority.Certificate, authority.Key)
	if err != nil {
		return nil, err
	}
	subject, err := parseKey(key)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "podscale"},
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.Add(provider.CertificateLifetime),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return sign(template, parent.Leaf, subject, parent.PrivateKey)
}

// LastsUntil reports whether a certificate fits its key, and is valid until some time.
func (p Pair) LastsUntil(then time.Time) bool {
	pair, err := tls.X509KeyPair(p.Certificate, p.Key)
	return err == nil && pair.Leaf.NotAfter.After(then)
}

func sign(template, parent *x509.Certificate, subject *ecdsa.PrivateKey, signer any) ([]byte, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, parent, &subject.PublicKey, signer)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), err
}

func parseKey(text []byte) (*ecdsa.PrivateKey, error) {
	if block, _ := pem.Decode(text); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(*ecdsa.PrivateKey); ok {
			return key, nil
		}
	}
	return nil, provider.Errorf(provider.ErrInvalid, "the key is not one that podscale has made")
}
