package plugin

import (
	"context"

	"github.com/podscale/podscale/plugin/internal/wire"
	"github.com/podscale/podscale/provider"
)

var (
	_ provider.Certifier = (*client)(nil)

	errNoCertificates = provider.Errorf(provider.ErrUnsupported, "this provider issues no certificates")
)

func (s *server) ReadCredentials(ctx context.Context, _ *empty) (*wire.Credentials, error) {
	certifier, ok := s.provider.(provider.Certifier)
	if !ok {
		return nil, errNoCertificates
	}
	c, err := certifier.Credentials(ctx)
	return &wire.Credentials{Certificate: c.Certificate, Key: c.Key, Authority: c.Authority}, err
}

func (c *client) Credentials(ctx context.Context) (provider.Credentials, error) {
	r, err := call(ctx, c, quickTimeout, stub.ReadCredentials, &empty{})
	return provider.Credentials{Certificate: r.GetCertificate(), Key: r.GetKey(), Authority: r.GetAuthority()}, err
}

func (s *server) IssueCertificates(_ *empty, stream wire.Provider_IssueCertificatesServer) error {
	certifier, ok := s.provider.(provider.Certifier)
	if !ok {
		return errNoCertificates
	}
	return certifier.IssueCertificates(stream.Context())
}

func (c *client) IssueCertificates(ctx context.Context) error {
	return receive(ctx, c, stub.IssueCertificates, &empty{}, func(*empty) error { return nil })
}
