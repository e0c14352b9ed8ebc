package e2e

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/podscale/podscale/test/sandbox"
)

// process is a command that runs in the background. It collects its standard output and standard error together.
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

// background starts a command, and kills it when the test ends.
func (u *user) background(cmd *exec.Cmd) *process {
	p := &process{Cmd: cmd, t: u.t, wait: sync.OnceValue(cmd.Wait)}
	cmd.Stdout, cmd.Stderr = p, p
	must(u.t, cmd.Start())
	u.t.Cleanup(func() {
		_ = p.Process.Kill()
		_ = p.wait()
		if u.t.Failed() {
			u.t.Logf("%s printed:\n%s", cmd.Args[3:], p)
		}
	})
	return p
}

func (u *user) start(args ...string) *process { return u.background(u.command(args...)) }

// await waits until the process has printed some text.
func (p *process) await(words string) {
	p.t.Helper()
	sandbox.Eventually(p.t, func() error {
		return unless(strings.Contains(p.String(), words), "it has not printed %q", words)
	})
}

// interrupt presses Ctrl-C, and waits for the process to exit successfully.
func (p *process) interrupt() {
	p.t.Helper()
	must(p.t, p.Process.Signal(os.Interrupt))
	must(p.t, p.wait())
}

// up starts a cluster, and leaves its autoscaler running.
func (u *user) up(file string, flags ...string) *process {
	u.t.Helper()
	p := u.start(append([]string{"up", file, "--metrics-address=0"}, flags...)...)
	p.await("autoscaling; Ctrl-C")
	return p
}

// forwardedPort is the local end of a running `podscale forward`.
type forwardedPort struct {
	*process
	url string
}

func (u *user) forward(args ...string) forwardedPort {
	u.t.Helper()
	p := u.start(append([]string{"forward"}, args...)...)
	p.await("Forwarding from 127.0.0.1:")
	return forwardedPort{p, "http://" + regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(p.String())}
}

// awaitPage waits until the port serves a page with exactly this content.
func (f forwardedPort) awaitPage(want string) {
	f.t.Helper()
	sandbox.Eventually(f.t, func() error {
		body, err := fetch(f.url)
		if err != nil {
			return err
		}
		return unless(body == want, "got %q", body)
	})
}

func fetch(url string) (string, error) {
	response, err := http.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}
