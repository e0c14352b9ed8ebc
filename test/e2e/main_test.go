// Package e2e runs the podscale command as a user does: from outside the sandbox, with only a kubeconfig.
package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd/api"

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

// user runs podscale commands in a namespace of its own.
type user struct {
	t          *testing.T
	box        *sandbox.Sandbox
	namespace  string
	kubeconfig string
	bin        string
}

func newUser(t *testing.T, box *sandbox.Sandbox) *user {
	return &user{
		t:          t,
		box:        box,
		namespace:  box.Namespace(t),
		kubeconfig: box.Kubeconfig,
		bin:        sandbox.Build(t, "./cmd/..."),
	}
}

func onControlPlane(t *testing.T) *user {
	t.Parallel()
	return newUser(t, sandbox.ControlPlane(t))
}

// onNode returns a user on the sandbox with real pods. SANDBOX_FLAGS may hold further flags of the sandbox command,
// for example to try another version of Ray.
func onNode(t *testing.T) *user {
	t.Parallel()
	return newUser(t, sandbox.Node(t, func() ([]string, error) {
		out := filepath.Join(sandbox.Root(), ".cache", "test-image")
		build := exec.Command("go", "run", "./internal/tools/mkimage", "-arch", runtime.GOARCH, "-out", out)
		build.Dir = sandbox.Root()
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if text, err := build.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("%w: %s", err, text)
		}
		image := filepath.Join(out, "podscale-image-"+runtime.GOARCH+".tar")
		return append(strings.Fields(os.Getenv("SANDBOX_FLAGS")), "-image", image), nil
	}))
}

// withPrograms returns the same user with the podscale programs of another folder.
func (u *user) withPrograms(bin string) *user {
	other := *u
	other.bin = bin
	return &other
}

func example(path string) string { return filepath.Join(sandbox.Root(), "examples", path) }

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

// file writes a cluster file, and returns its path.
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

// finish runs a command to its end, whether it succeeds or not.
func finish(cmd *exec.Cmd, stdin string) result {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if stdin != "" {
		cmd.Stdin = strings.NewReader(stdin)
	}
	_ = cmd.Run()
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (u *user) try(args ...string) result { return finish(u.command(args...), "") }

// feed runs a command that must succeed on some standard input, and returns its standard output.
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

// python runs a script on the head. The time limit makes a script that hangs fail the test.
func (u *user) python(cluster, script string) string {
	u.t.Helper()
	return u.feed(script, "exec", cluster, "--", "timeout", "120", "python", "-")
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &value))
	return value
}

func encode(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	must(t, err)
	return string(text)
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

// pods names the pods that a selector matches, including terminating ones. An empty selector matches every cluster's.
func (u *user) pods(selector string) []string {
	selector = cmp.Or(selector, provider.TagCluster)
	return strings.Fields(u.kubectl("get", "pods", "-l", selector, "-o", "jsonpath={.items[*].metadata.name}"))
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

// kubeconfigWithNamespace returns a kubeconfig whose context has the user's namespace, for programs that take no -n.
func (u *user) kubeconfigWithNamespace() string {
	return u.box.EditKubeconfig(u.t, func(_ *api.Cluster, _ *api.AuthInfo, c *api.Context) {
		c.Namespace = u.namespace
	})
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
