package desired

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/pki"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

// Certificates is the content of a cluster's two Secrets for TLS.
type Certificates struct {
	Authority, Shared pki.Pair
	// Renewed says that Shared is to replace the certificate that is stored.
	Renewed bool
}

// Secrets is the content of the Secrets that podscale generates. Each is used only if its Secret does not exist yet.
type Secrets struct {
	Token, RedisPassword string
	Certificates
}

// placeholders stand for the secrets in what is only printed.
func placeholders() Secrets {
	const text = "made-when-the-cluster-starts"
	pair := pki.Pair{Certificate: []byte(text), Key: []byte(text)}
	return Secrets{Token: text, RedisPassword: text, Certificates: Certificates{Authority: pair, Shared: pair}}
}

// NeedsCertificates reports whether any node of a spec has a certificate.
func NeedsCertificates(spec provider.Spec) bool {
	return slices.ContainsFunc(spec.Templates, func(t provider.Template) bool { return t.Process.Certificate != "" })
}

// redisOf returns the Redis in which a spec's head keeps its state. It is empty if there is none.
func redisOf(spec provider.Spec) provider.Redis {
	for _, template := range spec.Templates {
		if template.Role == provider.Head {
			return template.Process.Redis
		}
	}
	return provider.Redis{}
}

// ProtectingComponents lists the components, apart from the token, whose Secrets a spec may have.
func ProtectingComponents(spec provider.Spec) []string {
	var components []string
	if NeedsCertificates(spec) {
		components = append(components, podshape.AuthorityComponent, podshape.TLSComponent)
	}
	if redisOf(spec).Companion != "" {
		components = append(components, podshape.PasswordComponent)
	}
	return components
}

// protectingSecrets lists the Secrets with the certificates and Redis's password. The authority comes first, so that
// a bootstrap that is cut short never leaves a certificate without it.
func (s *State) protectingSecrets(secrets Secrets) []*apply.Object {
	var objects []*apply.Object
	add := func(component string, data map[string][]byte, replaces bool) {
		object := s.own(component, &corev1.Secret{Data: data})
		object.CreateOnly = !replaces
		objects = append(objects, object)
	}
	if NeedsCertificates(s.Spec) {
		add(podshape.AuthorityComponent, map[string][]byte{
			corev1.TLSCertKey:       secrets.Authority.Certificate,
			corev1.TLSPrivateKeyKey: secrets.Authority.Key,
			podshape.SharedKeyKey:   secrets.Shared.Key,
		}, false)
		add(podshape.TLSComponent, map[string][]byte{
			podshape.AuthorityKey:   secrets.Authority.Certificate,
			corev1.TLSCertKey:       secrets.Shared.Certificate,
			corev1.TLSPrivateKeyKey: secrets.Shared.Key,
		}, secrets.Renewed)
	}
	if s.Shaper.RunsRedis(redisOf(s.Spec)) {
		add(podshape.PasswordComponent, map[string][]byte{podshape.PasswordKey: []byte(secrets.RedisPassword)}, false)
	}
	return objects
}
