package sandbox

import (
	"path/filepath"
	"testing"

	"github.com/podscale/podscale/test/sandbox/internal/install"
)

// IstioCRDs installs Istio's CRDs, without its programs. They stay until the sandbox stops.
func (s *Sandbox) IstioCRDs(t testing.TB) {
	t.Helper()
	module, err := install.ModuleDir(t.Context(), "istio", "istio.io/api")
	need(t, err)
	crds := filepath.Join(module, "kubernetes", "customresourcedefinitions.gen.yaml")
	s.Kubectl(t, "", "apply", "--server-side", "-f", crds)
	s.AwaitKinds(t, "virtualservices.v1.networking.istio.io")
}
