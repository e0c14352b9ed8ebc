package sandbox

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/podscale/podscale/test/sandbox/internal/install"
)

// enforcedPrefix starts the names of the namespaces whose NetworkPolicies are enforced.
const enforcedPrefix = "enforced-"

// EnforcedNamespace is [Sandbox.Namespace] on the node tier, for a namespace in which kube-router's controller enforces
// NetworkPolicies. In any other they are only stored.
func (s *Sandbox) EnforcedNamespace(t testing.TB) string {
	t.Helper()
	s.enforcer.Do(func() { s.enforcerErr = s.startEnforcer() })
	need(t, s.enforcerErr)
	Eventually(t, func() error {
		log, _ := os.ReadFile(s.enforcerLog())
		return Unless(strings.Contains(string(log), "enforcing"), "the enforcer has not started:\n%s", log)
	})
	return s.namespace(t, enforcedPrefix+NewName())
}

func (s *Sandbox) enforcerLog() string {
	return filepath.Join(filepath.Dir(s.Kubeconfig), "enforcer.log")
}

// startEnforcer runs the enforcer in the node's network, and among its processes, so that it ends with those.
func (s *Sandbox) startEnforcer() error {
	path, err := install.OwnTool(context.Background(), "enforcer")
	if err != nil {
		return err
	}
	log, err := os.Create(s.enforcerLog())
	if err != nil {
		return err
	}
	defer log.Close()
	kubeconfig := filepath.Join(filepath.Dir(s.Kubeconfig), "inner.kubeconfig")
	enforcer := exec.Command("nsenter", "--target", strconv.Itoa(s.APIServer()), "--net", "--pid", "--mount",
		path, kubeconfig, enforcedPrefix)
	enforcer.Stdout, enforcer.Stderr = log, log
	if err := enforcer.Start(); err != nil {
		return err
	}
	go func() { _ = enforcer.Wait() }()
	return nil
}
