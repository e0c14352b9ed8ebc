package provider

import (
	"context"
	"time"
)

// CertificateKind says which certificate a process gets. See [Process.Certificate].
type CertificateKind string

// The kinds of certificate. Both are for servers and for clients.
const (
	// SharedCertificate is the one in [Credentials]. It names the head's address and localhost, and no node's address.
	SharedCertificate CertificateKind = "shared"
	// OwnCertificate also names the node's own address. Its file is empty until [Certifier.IssueCertificates] has
	// issued it, and until then the node has the tag [TagAwaitsCertificate].
	OwnCertificate CertificateKind = "own"
)

// Where a process finds its certificate, the key for it, and the certificate of the authority that has signed it.
const (
	CertificateDir  = "/podscale/tls"
	CertificateFile = CertificateDir + "/tls.crt"
	KeyFile         = CertificateDir + "/tls.key"
	AuthorityFile   = CertificateDir + "/ca.crt"
)

const (
	// CertificateLifetime is how long a certificate lasts.
	CertificateLifetime = 365 * 24 * time.Hour
	// RenewBefore is how long before its end [Lifecycle.Bootstrap] renews the [SharedCertificate].
	RenewBefore = 60 * 24 * time.Hour

	// TagAwaitsCertificate marks a node whose [OwnCertificate] has not been issued yet.
	TagAwaitsCertificate = ReservedPrefix + "awaits-certificate"
	// TagServes has the value "true" on the nodes that get the requests for [Spec.Served]. It has no reserved prefix,
	// so that [NodeProvider.SetTags] can change it.
	TagServes = "podscale-serves"
)

// Certifier is an optional interface for a [Provider] that keeps a certificate authority for each cluster.
// A plugin's client always has it, and returns [ErrUnsupported] if the provider in the plugin does not.
type Certifier interface {
	// Credentials returns what a client needs to connect by TLS, or [ErrNotFound] if the cluster has no certificates.
	Credentials(ctx context.Context) (Credentials, error)
	// IssueCertificates issues each [OwnCertificate] of the cluster's nodes and drivers as soon as their addresses are
	// known, until ctx ends or something fails.
	IssueCertificates(ctx context.Context) error
}

// Credentials is the [SharedCertificate], its key, and the authority's certificate. All are in PEM form.
type Credentials struct {
	Certificate, Key, Authority []byte
}

// NetworkPolicy lets only the cluster's own pods connect to its nodes, drivers and companions, with some exceptions.
type NetworkPolicy struct {
	// Allow is a list of further peers in the back end's own terms, as YAML or JSON.
	Allow []byte
	// OpenPorts are the TCP ports to which anyone may connect.
	OpenPorts []int
}

// Redis is a Redis that a process uses. The process gets [RedisAddressEnv] and, if there is a password,
// [RedisPasswordEnv].
type Redis struct {
	// Companion names a companion. If the provider runs that, it gives it a password. Otherwise Address is used.
	Companion, Address string
	// PasswordSecret and PasswordKey say where the back end keeps the password for Address, if there is one.
	PasswordSecret, PasswordKey string
}

// The variables of a process that has a [Redis].
const (
	RedisAddressEnv  = "PODSCALE_REDIS_ADDRESS"
	RedisPasswordEnv = "PODSCALE_REDIS_PASSWORD"
)

// The values of [Problem.Part].
const (
	PartNetworkPolicy = "network-policy"
	PartRedis         = "redis"
	PartServed        = "served"
)
