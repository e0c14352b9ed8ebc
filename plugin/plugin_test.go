package plugin_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/sirupsen/logrus"
	"go.uber.org/goleak"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/podscale/podscale/plugin"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/providertest"
	"github.com/podscale/podscale/test/sandbox"
)

// roleVariable makes the test binary run as a plugin or as a host, instead of running tests.
const roleVariable = "TEST_BINARY_ROLE"

var must = sandbox.Must

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "plugin":
		plugin.Serve(func(ctx context.Context, config provider.Config) (provider.Provider, error) {
			p, err := new(providertest.Memory).Open(ctx, config)
			return scriptedProvider{p}, err
		})
	case "host":
		p, _ := plugin.Load(context.Background(), os.Args[1], provider.Config{}, plugin.LoadOptions{})
		fmt.Println(sandbox.PluginOf(os.Getpid()))
		_, _ = os.Stdin.Read(make([]byte, 1))
		_ = p.Close()
	default:
		sandbox.Main(m)
	}
}

var kinds = []error{
	provider.ErrNotFound, provider.ErrInvalid, provider.ErrDenied, provider.ErrNoCapacity,
	provider.ErrUnavailable, provider.ErrIndeterminate, provider.ErrConflict, provider.ErrUnsupported,
}

// scriptedProvider takes the id given to Get as an instruction: "die", "log", or the index of a kind of error to
// return.
type scriptedProvider struct{ provider.Provider }

func (a scriptedProvider) Get(_ context.Context, id string) (provider.Node, error) {
	switch id {
	case "die":
		os.Exit(1)
	case "log":
		for range 1000 {
			logrus.WithField("size", 1024).Warn(strings.Repeat("x", 1024))
		}
		logrus.Debug("unwanted")
		return provider.Node{}, nil
	}
	kind, _ := strconv.Atoi(id)
	return provider.Node{}, provider.Errorf(kinds[kind], "the very words")
}

func loadScripted(t *testing.T, log *logrus.Logger) provider.Provider {
	t.Setenv(roleVariable, "plugin")
	p, err := plugin.Load(t.Context(), os.Args[0], provider.Config{Cluster: "test"}, plugin.LoadOptions{Log: log})
	must(t, err)
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func TestTheKubernetesProviderConformsThroughItsPlugin(t *testing.T) {
	box := sandbox.ControlPlane(t)
	path := sandbox.Plugin(t)
	config := provider.Config{Kubeconfig: box.Kubeconfig, Namespace: box.Namespace(t)}
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	providertest.Suite{
		Open: func(ctx context.Context, config provider.Config) (provider.Provider, error) {
			return plugin.Load(ctx, path, config, plugin.LoadOptions{})
		},
		Config: config, Template: provider.Template{Type: "cpu", Config: []byte("image: busybox")},
	}.Run(t)
}

func TestEachKindOfErrorSurvivesTheWireWithItsWords(t *testing.T) {
	p := loadScripted(t, nil)
	for i, want := range kinds {
		_, err := p.Get(t.Context(), strconv.Itoa(i))
		for _, kind := range kinds {
			if errors.Is(err, kind) != errors.Is(want, kind) || err.Error() != "the very words" {
				t.Errorf("sent %v; got %q, which is %v: %v", want, err, kind, errors.Is(err, kind))
			}
		}
	}
}

func TestAMegabyteOfLogsReachesTheHostWithLevelsAndFields(t *testing.T) {
	var out bytes.Buffer
	p := loadScripted(t, &logrus.Logger{Out: &out, Formatter: &logrus.JSONFormatter{}, Level: logrus.InfoLevel})
	_, err := p.Get(t.Context(), "log")
	must(t, errors.Join(err, p.Close()))
	lines := strings.Count(out.String(), "\n")
	warnings := strings.Count(out.String(), `"size":1024,`)
	if lines != 1000 || warnings != 1000 || !strings.HasPrefix(out.String(), `{"level":"warning"`) {
		t.Errorf("got %d lines, %d of them ours, starting %.80s", lines, warnings, &out)
	}
}

func TestACallThatAlwaysKillsThePluginEndsAndTheNextWorks(t *testing.T) {
	p := loadScripted(t, nil)
	if _, err := p.Get(t.Context(), "die"); !errors.Is(err, provider.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
	_, err := p.List(t.Context(), provider.Filter{})
	must(t, err)
}

func TestKillingThePluginInTheMiddleOfACreateEndsWithTheExactCount(t *testing.T) {
	box := sandbox.ControlPlane(t)
	proxy := box.Proxy(t)
	namespace := box.Namespace(t)
	config := provider.Config{Cluster: "big", Kubeconfig: proxy.Kubeconfig, Namespace: namespace}
	p, err := plugin.Load(t.Context(), sandbox.Plugin(t), config, plugin.LoadOptions{})
	must(t, err)
	defer p.Close()
	var killed sync.Once
	proxy.Inject(`^POST .*/pods$`, 200, sandbox.Pass)
	proxy.Inject(`^POST .*/pods$`, 1, func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		upstream.ServeHTTP(w, r)
		killed.Do(func() { _ = syscall.Kill(sandbox.PluginOf(os.Getpid()), syscall.SIGKILL) })
	})
	nodes, err := p.Create(t.Context(), provider.CreateRequest{ID: "once", Count: 500, Template: provider.Template{
		Type: "cpu", Config: []byte("spec: {schedulerName: nobody, containers: [{image: busybox}]}"),
	}})
	must(t, err)
	pods := len(box.LivePods(t, namespace, ""))
	plugins := proxy.Count(`^GET .*/pods$`) // Each plugin lists the pods once.
	if len(nodes) != 500 || pods != 500 || plugins != 2 {
		t.Errorf("got %d nodes and %d pods from %d plugins", len(nodes), pods, plugins)
	}
}

func TestAPluginThatIsStartedAgainStaysWhereItWas(t *testing.T) {
	box := sandbox.ControlPlane(t)
	namespace := box.Namespace(t)
	kubeconfig := box.EditKubeconfig(t, func(_ *api.Cluster, _ *api.AuthInfo, c *api.Context) {
		c.Namespace = namespace
	})
	config := provider.Config{Cluster: "c", Kubeconfig: kubeconfig}
	p, err := plugin.Load(t.Context(), sandbox.Plugin(t), config, plugin.LoadOptions{})
	must(t, err)
	defer p.Close()
	changes := []string{"set-context --current --namespace elsewhere", "set-context other", "use-context other"}
	for _, change := range changes {
		box.Kubectl(t, "", append([]string{"--kubeconfig", kubeconfig, "config"}, strings.Fields(change)...)...)
	}
	must(t, syscall.Kill(sandbox.PluginOf(os.Getpid()), syscall.SIGKILL))
	template := provider.Template{Type: "cpu", Config: []byte("image: busybox")}
	_, err = p.Create(t.Context(), provider.CreateRequest{ID: "one", Count: 1, Template: template})
	must(t, err)
	if len(box.LivePods(t, namespace, "")) != 1 {
		t.Error("the pod is not in the namespace that the first plugin had")
	}
}

func TestAPluginDoesNotOutliveAKilledHost(t *testing.T) {
	temporary, err := os.MkdirTemp("", "host")
	must(t, err)
	defer os.RemoveAll(temporary)
	host := exec.Command(os.Args[0], sandbox.Plugin(t))
	host.Env = append(os.Environ(), roleVariable+"=host", "TMPDIR="+temporary)
	stdout, _ := host.StdoutPipe()
	_, _ = host.StdinPipe()
	must(t, host.Start())
	var pid int
	_, err = fmt.Fscan(bufio.NewReader(stdout), &pid)
	must(t, err)
	sockets, _ := filepath.Glob(temporary + "/*")
	if info, err := os.Stat(sockets[0]); err != nil || info.Mode().Perm() != 0o700 || !sandbox.Running(pid) {
		t.Fatalf("the plugin does not run from a private folder: %v, %v", info, err)
	}
	must(t, host.Process.Kill())
	_ = host.Wait()
	sandbox.Eventually(t, func() error {
		left, _ := os.ReadDir(temporary)
		return sandbox.Unless(!sandbox.Running(pid) && len(left) == 0, "the plugin runs, or has left %v", left)
	})
}

func TestAProgramThatIsNotOurPluginGivesOneClearLine(t *testing.T) {
	for script, want := range map[string]string{
		"echo '1|2|unix|/tmp/none|grpc|'; exec sleep 60": "speaks protocol version 2, and this podscale version 1",
		"echo hello": "did not start as a podscale plugin",
		"exit 3":     "did not start as a podscale plugin",
	} {
		path := filepath.Join(t.TempDir(), "plugin")
		must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o700))
		_, err := plugin.Load(t.Context(), path, provider.Config{}, plugin.LoadOptions{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v", script, err)
		}
	}
	if _, err := plugin.Find("../../bin/sh"); !errors.Is(err, provider.ErrInvalid) {
		t.Errorf("a path as a type: got %v", err)
	}
}

func TestCloseEndsAPluginThatIsFrozen(t *testing.T) {
	p, err := plugin.Load(t.Context(), sandbox.Plugin(t), provider.Config{}, plugin.LoadOptions{})
	must(t, err)
	pid := sandbox.PluginOf(os.Getpid())
	must(t, syscall.Kill(pid, syscall.SIGSTOP))
	must(t, p.Close())
	if sandbox.Running(pid) {
		t.Error("it is still there")
	}
}
