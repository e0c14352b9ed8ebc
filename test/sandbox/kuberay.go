package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"testing"

	"github.com/podscale/podscale/test/sandbox/internal/install"
)

const kubeRayModule = "github.com/ray-project/kuberay/ray-operator"

var operatorStarted = regexp.MustCompile(`(?i)Starting workers.*raycluster|raycluster.*Starting workers`)

// KubeRayCRDFolder returns the folder with the CRDs of the KubeRay that test/tools/kuberay pins.
// If the module cannot be had, the test is skipped, or fails with CI=true.
func KubeRayCRDFolder(t testing.TB) string {
	t.Helper()
	module, err := install.ModuleDir(t.Context(), "kuberay", kubeRayModule)
	need(t, err)
	return filepath.Join(module, "config", "crd", "bases")
}

// KubeRayCRDs installs KubeRay's CRDs, without the operator. They stay until the sandbox stops.
func (s *Sandbox) KubeRayCRDs(t testing.TB) {
	t.Helper()
	s.crds.Do(func() {
		s.Kubectl(t, "", "apply", "--server-side", "-f", KubeRayCRDFolder(t))
		s.AwaitKinds(t, "rayclusters.v1.ray.io", "rayjobs.v1.ray.io", "rayservices.v1.ray.io")
	})
}

// KubeRay runs the real operator on one namespace, until the test ends or stop is called.
func (s *Sandbox) KubeRay(t testing.TB, namespace, kubeconfig string, flags ...string) (stop func()) {
	t.Helper()
	s.KubeRayCRDs(t)
	path, err := install.Tool(t.Context(), "kuberay", "ray-operator", kubeRayModule)
	need(t, err)
	// The shell kills the operator when its standard input closes, so the operator cannot outlive the test process.
	operator := exec.Command("sh", "-c", `"$@" & read _; kill -9 $!; wait`, "sh", path,
		"--watch-namespace="+namespace, "--enable-leader-election=false",
		"--metrics-addr=0", "--health-probe-bind-address=127.0.0.1:0")
	operator.Args = append(operator.Args, flags...)
	operator.Env = []string{"KUBECONFIG=" + kubeconfig, "PATH=" + os.Getenv("PATH")}
	operator.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	log, err := os.Create(filepath.Join(t.TempDir(), "operator.log"))
	Must(t, err)
	operator.Stdout, operator.Stderr = log, log
	stdin, err := operator.StdinPipe()
	Must(t, err)
	Must(t, operator.Start())
	stop = sync.OnceFunc(func() {
		_ = stdin.Close()
		_ = operator.Wait()
	})
	t.Cleanup(func() {
		stop()
		_ = log.Close()
		if t.Failed() {
			text, _ := os.ReadFile(log.Name())
			t.Logf("the operator's log ends with:\n%s", text[max(0, len(text)-4000):])
		}
	})
	Eventually(t, func() error {
		text, _ := os.ReadFile(log.Name())
		return Unless(operatorStarted.Match(text), "the operator has not started")
	})
	return stop
}
