package desired

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

// hasToken reports whether the cluster gets a Secret with a token.
func (s *State) hasToken() bool { return s.needsToken() || s.WantsOptionalToken() && !s.TokenRefused }

func (s *State) needsToken() bool {
	return slices.ContainsFunc(s.Spec.Templates, func(t provider.Template) bool { return t.Process.TokenEnv != "" })
}

// WantsOptionalToken reports whether the nodes could use a token, and can also do without.
func (s *State) WantsOptionalToken() bool {
	wants := func(t provider.Template) bool { return t.Process.OptionalTokenEnv != "" }
	return !s.needsToken() && slices.ContainsFunc(s.Spec.Templates, wants)
}

// TokenSecret returns the Secret that holds a token.
func (s *State) TokenSecret(token string) *apply.Object {
	secret := s.own(podshape.TokenComponent, &corev1.Secret{Data: map[string][]byte{podshape.TokenKey: []byte(token)}})
	secret.CreateOnly = true
	return secret
}

// TokenRule is what a user needs to make and remove the token's Secret.
func TokenRule() rbacv1.PolicyRule { return kindRule(apply.Secret, "get", "list", "create", "delete") }

// RequiredKinds returns the kinds of the objects that the cluster cannot do without. Whoever updates it or takes it
// down needs rights on those.
func (s *State) RequiredKinds() []apply.Kind {
	required := *s
	required.TokenRefused = true
	return apply.KindsOf(required.Objects(Secrets{}), s.NodeSamples())
}
