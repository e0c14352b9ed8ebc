package sandbox

import (
	"path/filepath"
	"testing"

	"github.com/podscale/podscale/test/sandbox/internal/install"
)

// IstioCRDs installs Istio's CRDs, with none of its programs. They stay for the sandbox's life.
func (s *Sandbox) IstioCRDs(t testing.TB) {
	t.Helper()
	module, err := install.ModuleDir(t.Context(), "istio", "istio.io/api")
	need(t, err)
	s.Kubectl(t, "", "apply", "--server-side", "-f", filepath.Join(module, "kubernetes", "customresourcedefinitions.gen.yaml"))
	s.AwaitKinds(t, "virtualservices.v1.networking.istio.io")
}
