// Package bench measures podscale beside its peers, and beside the API server's own ceiling. `make bench` runs it.
package bench

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/podscale/podscale"
	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/test/sandbox"
)

func TestMain(m *testing.M) { sandbox.Main(m) }

const pods = 1000

var (
	rounds = flag.Int("rounds", 3, "how often each contestant has its turn")
	must   = sandbox.Must
	quiet  = &logrus.Logger{Out: os.Stderr, Formatter: &logrus.TextFormatter{}, Level: logrus.ErrorLevel}
)

// samples holds repeated measures, by name.
type samples map[string][]float64

func (s samples) add(name string, value float64) { s[name] = append(s[name], value) }

func (s samples) median(name string) float64 {
	sorted := slices.Sorted(slices.Values(s[name]))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// spread writes a median with its range.
func (s samples) spread(name, format, unit string) string {
	return fmt.Sprintf(format+" %s ("+format+"–"+format+")", s.median(name), unit, slices.Min(s[name]), slices.Max(s[name]))
}

func printTable(header string, rows ...string) {
	fmt.Printf("\n| %s |\n|%s\n", header, strings.Repeat(" --- |", strings.Count(header, "|")+1))
	for _, row := range rows {
		fmt.Printf("| %s |\n", row)
	}
	fmt.Println()
}

func script(b *testing.B, name string) string {
	path, err := filepath.Abs(name)
	must(b, err)
	return path
}

// peer is a Python program that answers each line with "answer" and some numbers.
type peer struct {
	b   *testing.B
	in  io.Writer
	out *bufio.Scanner
}

func connect(b *testing.B, cmd *exec.Cmd) *peer {
	in, err := cmd.StdinPipe()
	must(b, err)
	out, err := cmd.StdoutPipe()
	must(b, err)
	cmd.Stderr = os.Stderr
	must(b, cmd.Start())
	b.Cleanup(func() {
		_ = in.Close()
		_ = cmd.Wait()
	})
	return &peer{b, in, bufio.NewScanner(out)}
}

func startPeer(b *testing.B, cmd *exec.Cmd) *peer {
	p := connect(b, cmd)
	p.ask("hello") // its imports are no part of any measure
	return p
}

func (p *peer) ask(line string) []float64 {
	_, err := fmt.Fprintln(p.in, line)
	must(p.b, err)
	return p.answer()
}

func (p *peer) answer() (numbers []float64) {
	for more := true; more; more = !strings.HasPrefix(p.out.Text(), "answer ") {
		if !p.out.Scan() {
			p.b.Fatal("a Python program has ended with no answer")
		}
	}
	for _, field := range strings.Fields(p.out.Text())[1:] {
		var number float64
		_, err := fmt.Sscan(field, &number)
		must(p.b, err)
		numbers = append(numbers, number)
	}
	return numbers
}

// running is a cluster with the real `podscale up` beside it.
type running struct {
	*autoscaler.Cluster
	namespace string
	command   func(args ...string) *exec.Cmd
	pid       int
}

func up(b *testing.B, box *sandbox.Sandbox, text string) running {
	bin, file := sandbox.Build(b, "./cmd/..."), filepath.Join(b.TempDir(), "cluster.yaml")
	must(b, os.WriteFile(file, []byte(text), 0o600))
	b.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	r := running{namespace: box.Namespace(b)}
	r.command = func(args ...string) *exec.Cmd {
		return exec.Command("podscale", append([]string{"--kubeconfig", box.Kubeconfig, "-n", r.namespace, "--log-level=error"}, args...)...)
	}
	cmd := r.command("up", file, "--metrics-address=off")
	out, err := cmd.StdoutPipe()
	must(b, err)
	cmd.Stderr = os.Stderr
	must(b, cmd.Start())
	b.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	for lines := bufio.NewScanner(out); !strings.Contains(lines.Text(), "take it down"); {
		if !lines.Scan() {
			b.Fatal("podscale up has failed")
		}
	}
	r.pid = cmd.Process.Pid
	r.Cluster, err = podscale.Open(b.Context(), file, podscale.Options{Namespace: r.namespace, Kubeconfig: box.Kubeconfig, Log: quiet})
	must(b, err)
	b.Cleanup(func() { _ = r.Close() })
	return r
}

func (r running) scale(b *testing.B, workers int) {
	must(b, r.Scale(b.Context(), map[string]autoscaler.Size{"worker": autoscaler.Exactly(workers)}, autoscaler.ScaleOptions{}))
}

// breathe lets the server finish what the last turn left it.
func breathe() { time.Sleep(time.Second) }
