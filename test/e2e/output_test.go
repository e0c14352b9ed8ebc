package e2e

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/podscale/podscale/autoscaler"
)

// startWith starts a command with one or both of its streams going to a file. The process collects the other.
func (u *user) startWith(cmd *exec.Cmd, stdout, stderr *os.File) *process {
	p := &process{Cmd: cmd, t: u.t, wait: sync.OnceValue(cmd.Wait)}
	cmd.Stdout, cmd.Stderr = stdout, p
	if stderr != nil {
		cmd.Stderr = stderr
	}
	must(u.t, cmd.Start())
	u.t.Cleanup(func() {
		_ = p.Process.Kill()
		_ = p.wait()
	})
	return p
}

func newPipe(t *testing.T) (reader, writer *os.File) {
	reader, writer, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
	return reader, writer
}

// checkFailsToWrite runs a command with a full disk, and then with a closed pipe, as its standard output.
func (u *user) checkFailsToWrite(line, file string) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	must(u.t, err)
	defer full.Close()
	reader, closed := newPipe(u.t)
	must(u.t, reader.Close())
	for _, stdout := range []*os.File{full, closed} {
		p := u.startWith(u.commandOnFile(line, file), stdout, nil)
		equal(u.t, "the code of "+line, p.awaitExit(), 1)
		contains(u.t, p.String(), "cannot write the output")
	}
}

func TestEveryCommandFailsIfItCannotWriteItsOutput(t *testing.T) {
	u := onControlPlane(t)
	file := u.poolWithMinimum(1)
	u.run("up", "--no-autoscale", file)
	for name, call := range everyCommand {
		if call.waits == waitsForNothing {
			u.checkFailsToWrite(name, "")
		}
	}
	for _, line := range []string{
		"--help", "--version", "nodes", "up --help", "__complete st", "validate FILE", "render FILE", "convert FILE",
		"up FILE --dry-run", "up FILE --metrics-address=off", "status FILE --watch", "list", "nodes list FILE",
		"forward FILE 0:80 --node=" + u.pods(workers)[0], "scale FILE worker=1", "down FILE --yes -o json",
	} {
		u.checkFailsToWrite(line, file)
	}
}

func TestExecAndLogsFailIfTheyCannotWriteAndExecStopsItsCommandAtTheTimeout(t *testing.T) {
	u := onNode(t)
	u.run("up", "--no-autoscale", u.file(shellCluster))
	u.run("exec", "box", "--", "sh", "-c", "echo line >/proc/1/fd/1")
	u.checkFailsToWrite("exec box -- echo line", "")
	u.checkFailsToWrite("logs box --follow", "")

	p := u.start("exec", "box", "--timeout=3s", "--", "sleep", "7000")
	equal(t, "the code at the timeout", p.awaitExit(), 1)
	contains(t, p.String(), "timed out")
	equal(t, "the command still runs", strings.Contains(u.run("exec", "box", "--", "ps"), "sleep 7000"), false)
}

// fullPipe returns a pipe that takes no further byte.
func fullPipe(t *testing.T) (reader, writer *os.File) {
	reader, writer = newPipe(t)
	raw, err := writer.SyscallConn()
	must(t, err)
	must(t, raw.Control(func(descriptor uintptr) {
		for err == nil {
			_, err = syscall.Write(int(descriptor), []byte("\n")) // A new pipe is in non-blocking mode.
		}
	}))
	return reader, writer
}

func TestAnAutoscalerWhoseOutputIsNotReadKeepsActingAndExitsOnASignal(t *testing.T) {
	u := onControlPlane(t)
	_, blocked := fullPipe(t)
	up := u.startWith(u.command("up", u.poolWithMinimum(1), "--metrics-address=0"), blocked, blocked)
	u.awaitPods(workers, 1)
	isAutoscaling := func(status autoscaler.Status) bool { return status.Autoscaling }
	u.await("pool", "an autoscaler", isAutoscaling)
	u.run("scale", "pool", "worker=3")
	u.awaitPods(workers, 3)
	must(t, up.Process.Signal(syscall.SIGTERM))
	equal(t, "the code of up, whose results were never read", up.awaitExit(), 1)

	reader, blocked := fullPipe(t)
	next := u.startWith(u.command("autoscale", "pool", "--metrics-address=0"), blocked, blocked)
	must(t, blocked.Close())
	u.await("pool", "an autoscaler", isAutoscaling) // Without one, scale would do the work itself.
	u.run("scale", "pool", "worker=4")
	u.awaitPods(workers, 4)
	go func() { _, _ = io.Copy(next, reader) }()
	next.await("metrics are at")
	next.interrupt()
}
