// Package sandbox gives tests a real Kubernetes, in one of two tiers: a control plane whose pods are simulated, or
// one with a real node. A package's tests share one sandbox of each tier. It starts at first use, and stops when the
// test process ends, even if that process is killed.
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
	// Kubeconfig is the path of the administrator's kubeconfig.
	Kubeconfig string
	Config     *rest.Config
	Client     kubernetes.Interface
	// Programs is the folder that has kubectl.
	Programs string

	crds, enforcer, kueue sync.Once
	enforcerErr           error
	process               *exec.Cmd
	// stdin is the process's standard input. The sandbox stops when it is closed.
	stdin io.Closer
}

var shared struct {
	sync.Mutex
	started map[string]func() (*Sandbox, error)
	running []*Sandbox
}

// Main runs a package's tests, and then stops their shared sandboxes. Call it from TestMain.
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

// Node returns the shared sandbox with a real node. flags may be nil. It is called once, before the sandbox starts,
// and returns further flags for the sandbox command.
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

// need fails the test on an error. If the error says that the machine lacks something, it skips the test instead,
// unless CI=true.
func need(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, install.ErrMissing) && os.Getenv("CI") != "true" {
		recordSkip(t.Name(), err)
		t.Skip(err)
	}
	Must(t, err)
}

// recordSkip adds a test to the list that `make test` prints at its end, because go test shows a skip only with -v.
func recordSkip(test string, cause error) {
	list, err := os.OpenFile(install.Cache("skipped"), os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		return // only `make test` creates the list
	}
	defer list.Close()
	fmt.Fprintf(list, "left out %s: %v\n", test, cause)
}

func start(args ...string) (*Sandbox, error) {
	if err := install.Build(context.Background(), install.Cache("bin"), "./test/sandbox/cmd/sandbox"); err != nil {
		return nil, err
	}
	var log strings.Builder
	s := &Sandbox{process: exec.Command(install.Cache("bin", "sandbox"), append(args, "-until-eof")...)}
	s.process.Stderr = &log
	stdout, stdoutErr := s.process.StdoutPipe()
	stdin, stdinErr := s.process.StdinPipe()
	if err := errors.Join(stdoutErr, stdinErr, s.process.Start()); err != nil {
		return nil, err
	}
	s.stdin = stdin
	// The command prints two shell exports, each with its value in single quotes.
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
	config, err := clientcmd.BuildConfigFromFlags("", s.Kubeconfig)
	if err != nil {
		return nil, err
	}
	s.Config = config
	s.Config.QPS = -1
	s.Config.WarningHandler = rest.NoWarnings{}
	s.Client, err = kubernetes.NewForConfig(s.Config)
	return s, err
}

// Stop stops the sandbox in the same way as the end of the test process would, and waits until it is gone.
func (s *Sandbox) Stop() error {
	_ = s.stdin.Close()
	if err := s.process.Wait(); err != nil {
		return fmt.Errorf("the sandbox failed: %w\n%s", err, s.process.Stderr)
	}
	return nil
}

// Interrupt stops the sandbox as Ctrl-C would, and waits until it is gone.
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
