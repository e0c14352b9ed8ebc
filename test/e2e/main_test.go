// Package e2e runs the podscale command as a user does: from outside the sandbox, with only a kubeconfig.
package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

func TestMain(m *testing.M) { sandbox.Main(m) }

const (
	workers         = provider.TagRole + "=worker"
	autoscalerImage = "podscale:dev"
)

var must, unless = sandbox.Must, sandbox.Unless

// user has a namespace and a shell.
type user struct {
	t          *testing.T
	box        *sandbox.Sandbox
	namespace  string
	kubeconfig string
	bin        string
}

func newUser(t *testing.T, box *sandbox.Sandbox) *user {
	return &user{t: t, box: box, namespace: box.Namespace(t), kubeconfig: box.Kubeconfig, bin: sandbox.Build(t, "./cmd/...")}
}

func onControlPlane(t *testing.T) *user {
	t.Parallel()
	return newUser(t, sandbox.ControlPlane(t))
}

// onNode also takes the flags of the sandbox command from SANDBOX_FLAGS, to try other versions of Ray.
func onNode(t *testing.T) *user {
	t.Parallel()
	return newUser(t, sandbox.Node(t, func() ([]string, error) {
		out := filepath.Join(sandbox.Root(), ".cache", "test-image")
		build := exec.Command("go", "run", "./internal/tools/mkimage", "-arch", runtime.GOARCH, "-out", out)
		build.Dir, build.Env = sandbox.Root(), append(os.Environ(), "CGO_ENABLED=0")
		if text, err := build.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("%w: %s", err, text)
		}
		return append(strings.Fields(os.Getenv("SANDBOX_FLAGS")), "-image", filepath.Join(out, "podscale-image-"+runtime.GOARCH+".tar")), nil
	}))
}

func example(path string) string { return filepath.Join(sandbox.Root(), "examples", path) }

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func (u *user) file(text string) string {
	path := filepath.Join(u.t.TempDir(), "cluster.yaml")
	must(u.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (u *user) command(args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(u.bin, "podscale"), append([]string{"-n", u.namespace}, args...)...)
	cmd.Env = []string{"KUBECONFIG=" + u.kubeconfig, "HOME=" + u.t.TempDir(), "PATH=/nowhere"}
	return cmd
}

type result struct {
	stdout, stderr string
	code           int
}

func finish(cmd *exec.Cmd, stdin string) result {
	var stdout, stderr strings.Builder
	if cmd.Stdout, cmd.Stderr = &stdout, &stderr; stdin != "" {
		cmd.Stdin = strings.NewReader(stdin)
	}
	_ = cmd.Run()
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (u *user) try(args ...string) result { return finish(u.command(args...), "") }

// feed runs a command that must succeed, and returns its standard output.
func (u *user) feed(stdin string, args ...string) string {
	u.t.Helper()
	r := finish(u.command(args...), stdin)
	if r.code != 0 {
		u.t.Fatalf("podscale %s: exit %d\n%s%s", strings.Join(args, " "), r.code, r.stdout, r.stderr)
	}
	return strings.TrimSpace(r.stdout)
}

func (u *user) run(args ...string) string {
	u.t.Helper()
	return u.feed("", args...)
}

// python runs a script on the head. The limit ends one that would wait for ever.
func (u *user) python(cluster, script string) string {
	u.t.Helper()
	return u.feed(script, "exec", cluster, "--", "timeout", "120", "python", "-")
}

// process is a command that runs beside the test.
type process struct {
	*exec.Cmd
	t      *testing.T
	mu     sync.Mutex
	output bytes.Buffer
	wait   func() error
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(data)
}

func (p *process) String() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

func (u *user) background(cmd *exec.Cmd) *process {
	p := &process{Cmd: cmd, t: u.t, wait: sync.OnceValue(cmd.Wait)}
	cmd.Stdout, cmd.Stderr = p, p
	must(u.t, cmd.Start())
	u.t.Cleanup(func() {
		_ = p.Process.Kill()
		if _ = p.wait(); u.t.Failed() {
			u.t.Logf("%s printed:\n%s", cmd.Args[3:], p)
		}
	})
	return p
}

func (u *user) start(args ...string) *process { return u.background(u.command(args...)) }

func (p *process) await(words string) {
	p.t.Helper()
	sandbox.Eventually(p.t, func() error { return unless(strings.Contains(p.String(), words), "it has not printed %q", words) })
}

// up starts a cluster, and leaves its autoscaler running.
func (u *user) up(file string, flags ...string) *process {
	u.t.Helper()
	p := u.start(append([]string{"up", file, "--metrics-address=0"}, flags...)...)
	p.await("autoscaling; Ctrl-C")
	return p
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &value))
	return value
}

func (u *user) await(cluster, what string, holds func(autoscaler.Status) bool) (status autoscaler.Status) {
	u.t.Helper()
	sandbox.Eventually(u.t, func() error {
		text := u.run("status", cluster, "-o", "json")
		status = decode[autoscaler.Status](u.t, text)
		return unless(holds(status), "waiting for %s: %s", what, text)
	})
	return status
}

func (u *user) awaitWords(cluster, words string) {
	u.t.Helper()
	sandbox.Eventually(u.t, func() error {
		text := u.run("status", cluster)
		return unless(strings.Contains(text, words), "the status lacks %q:\n%s", words, text)
	})
}

// pods lists the pods that a selector matches, terminating ones too.
func (u *user) pods(selector string) []string {
	return strings.Fields(u.kubectl("get", "pods", "-l", cmp.Or(selector, provider.TagCluster), "-o", "jsonpath={.items[*].metadata.name}"))
}

func (u *user) awaitPods(selector string, n int) (names []string) {
	u.t.Helper()
	sandbox.Eventually(u.t, func() error {
		names = u.pods(selector)
		return unless(len(names) == n, "want %d pods of %q, have %v", n, selector, names)
	})
	return names
}

func ofType(name string) string { return provider.TagNodeType + "=" + name }

func (u *user) kubectl(args ...string) string {
	u.t.Helper()
	return u.box.Kubectl(u.t, "", append([]string{"-n", u.namespace}, args...)...)
}

func (u *user) downLeavesNothing(cluster string) {
	u.t.Helper()
	u.run("down", cluster, "--yes")
	equal(u.t, "what is left", fmt.Sprint(u.box.Owned(u.t, u.namespace)), "[]")
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is not in:\n%s", word, text)
		}
	}
}
