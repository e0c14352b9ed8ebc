// Package sandbox gives tests a real Kubernetes. A package's tests share one of each tier,
// which starts at first use and ends with the test process, however that ends.
package sandbox

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/podscale/podscale/test/sandbox/internal/install"
)

// The images that the node tier has.
const (
	BusyboxImage = install.BusyboxImage
	RayImage     = install.RayImage
	DaskImage    = install.DaskImage
)

// Sandbox is a running Kubernetes.
type Sandbox struct {
	// Kubeconfig is the path of the administrator's.
	Kubeconfig string
	Config     *rest.Config
	Client     kubernetes.Interface
	// Programs is the folder that has kubectl.
	Programs string

	crds     sync.Once
	process  *exec.Cmd
	lifeline io.Closer
}

var shared struct {
	sync.Mutex
	started map[string]func() (*Sandbox, error)
	running []*Sandbox
}

// Main runs a package's tests, and then ends their sandboxes.
func Main(m *testing.M) {
	code := m.Run()
	for _, s := range shared.running {
		if err := s.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// ControlPlane returns the shared control plane, whose pods are simulated.
func ControlPlane(t testing.TB) *Sandbox { return sharedTier(t, "control-plane", nil) }

// Node returns the shared sandbox with a real node. flags, called before it first starts, gives further flags of the sandbox command.
func Node(t testing.TB, flags func() ([]string, error)) *Sandbox {
	return sharedTier(t, "node", flags)
}

func sharedTier(t testing.TB, tier string, flags func() ([]string, error)) *Sandbox {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.started == nil {
		shared.started = map[string]func() (*Sandbox, error){}
	}
	if shared.started[tier] == nil {
		shared.started[tier] = sync.OnceValues(func() (*Sandbox, error) {
			args := []string{"-tier", tier}
			if flags != nil && install.CanRunNode() == nil {
				more, err := flags()
				if err != nil {
					return nil, err
				}
				args = append(args, more...)
			}
			s, err := start(args...)
			if err == nil {
				shared.running = append(shared.running, s)
			}
			return s, err
		})
	}
	s, err := shared.started[tier]()
	need(t, err)
	return s
}

// Start runs a sandbox of its own for one test, with the flags of the sandbox command.
func Start(t testing.TB, args ...string) *Sandbox {
	t.Helper()
	s, err := start(args...)
	need(t, err)
	t.Cleanup(func() { _ = s.Stop() })
	return s
}

// need skips a test that this machine cannot run, except in CI.
func need(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, install.ErrMissing) && os.Getenv("CI") != "true" {
		// go test shows a skip only with -v, so `make test` prints this list.
		if list, openErr := os.OpenFile(install.Cache("skipped"), os.O_APPEND|os.O_WRONLY, 0); openErr == nil {
			fmt.Fprintf(list, "left out %s: %v\n", t.Name(), err)
			_ = list.Close()
		}
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
}

func start(args ...string) (*Sandbox, error) {
	if err := install.Build(context.Background(), install.Cache("bin"), "./test/sandbox/cmd/sandbox"); err != nil {
		return nil, err
	}
	var log strings.Builder
	s := &Sandbox{process: exec.Command(install.Cache("bin", "sandbox"), append(args, "-until-eof")...)}
	s.process.Stderr = &log
	stdout, stdoutErr := s.process.StdoutPipe()
	lifeline, stdinErr := s.process.StdinPipe()
	if err := errors.Join(stdoutErr, stdinErr, s.process.Start()); err != nil {
		return nil, err
	}
	s.lifeline = lifeline
	lines := bufio.NewScanner(stdout)
	for _, value := range []*string{&s.Kubeconfig, &s.Programs} {
		if !lines.Scan() {
			_ = s.process.Wait()
			if s.process.ProcessState.ExitCode() == install.ExitMissing {
				_, cause, _ := strings.Cut(log.String(), install.ErrMissing.Error())
				return nil, fmt.Errorf("%w%s", install.ErrMissing, strings.TrimSpace(cause))
			}
			return nil, fmt.Errorf("the sandbox did not start:\n%s", &log)
		}
		*value = strings.Split(lines.Text(), "'")[1]
	}
	var err error
	if s.Config, err = clientcmd.BuildConfigFromFlags("", s.Kubeconfig); err != nil {
		return nil, err
	}
	s.Config.QPS, s.Config.WarningHandler = -1, rest.NoWarnings{}
	s.Client, err = kubernetes.NewForConfig(s.Config)
	return s, err
}

// Stop ends the sandbox as the death of the test process would, and waits until it is gone.
func (s *Sandbox) Stop() error {
	_ = s.lifeline.Close()
	if err := s.process.Wait(); err != nil {
		return fmt.Errorf("the sandbox failed: %w\n%s", err, s.process.Stderr)
	}
	return nil
}

// Interrupt is Ctrl-C.
func (s *Sandbox) Interrupt() error {
	return errors.Join(s.process.Process.Signal(syscall.SIGINT), s.process.Wait())
}

// Python returns a command that runs an environment's [Interpreter] in a network that reaches only the API server.
func (s *Sandbox) Python(t testing.TB, environment string, args ...string) *exec.Cmd {
	t.Helper()
	need(t, install.CanRunNode())
	args = append([]string{"-isolate", Interpreter(t, environment), "-B"}, args...)
	cmd := exec.Command(install.Cache("bin", "sandbox"), args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+s.Kubeconfig, "RAY_USAGE_STATS_ENABLED=0", "PYTHONDONTWRITEBYTECODE=1")
	return cmd
}
