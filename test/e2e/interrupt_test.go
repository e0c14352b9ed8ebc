package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/podscale/podscale/test/sandbox"
)

// Both mounts are left out, so the head also shows that a node starts from an archive that holds nothing.
const shellCluster = `
cluster_name: box
framework: none
head_node_type: head
file_mounts: {/tmp/secret: /etc/passwd, /tmp/other: /etc/group}
rsync_exclude: [passwd, "gr[!x]up"]
available_node_types:
  head:
    node_config:
      image: busybox:1.36
      command: [sh, -c, "trap exit TERM; sleep infinity & wait"]
`

// startScript runs a script on the head, in a process group as a shell would, until the script prints "ready".
func (u *user) startScript(script string, flags ...string) *process {
	cmd := u.command(append(append([]string{"exec", "box"}, flags...), "--", "sh", "-c", script)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p := u.background(cmd)
	p.await("ready")
	return p
}

// signalGroup signals the command and its plugin, as a terminal or timeout(1) does.
func (p *process) signalGroup(signal syscall.Signal) { must(p.t, syscall.Kill(-p.Process.Pid, signal)) }

func (p *process) exitCode() int {
	_ = p.wait()
	return p.ProcessState.ExitCode()
}

func TestASignalToExecStopsTheCommand(t *testing.T) {
	u := onNode(t)
	u.up(u.file(shellCluster))
	runs := func(command string) bool { return strings.Contains(u.run("exec", "box", "--", "ps"), command) }
	u.run("exec", "box", "--", "test", "!", "-e", "/tmp/secret")
	// This is what nohup does, which the sandbox's busybox lacks.
	u.run("exec", "box", "--", "sh", "-c", `trap "" HUP; sleep 7000 >/dev/null 2>&1 &`)
	bystander := u.startScript("echo ready; sleep 7001")

	// These two take their time, so the other cases run meanwhile.
	deaf := u.startScript(`trap "" INT TERM; echo ready; sleep 8000`)
	deaf.signalGroup(syscall.SIGINT)
	abandoned := u.startScript(`trap "echo not yet" INT; echo ready; while :; do sleep 8001 & wait; done`)
	abandoned.signalGroup(syscall.SIGINT)
	abandoned.await("not yet")
	abandoned.signalGroup(syscall.SIGINT)
	equal(t, "the code after a second Ctrl-C", abandoned.exitCode(), 130)

	const family = `sleep 9000 & setsid sh -c "sleep 9000; :" & (sleep 9000 &); sh -c "echo ready; exec sleep 9000"; :`
	for _, test := range []struct {
		script, flag string
		signal       syscall.Signal
		code         int
		output       string
	}{
		{family, "--tty=false", syscall.SIGINT, 130, "ready\n"},
		{family, "--tty=false", syscall.SIGTERM, 143, "ready\n"},
		{"echo ready; exec sleep 9000", "--tty", syscall.SIGINT, 130, "ready\r\n"},
		{`trap "echo saved; exit 3" INT; sleep 9000 & echo ready; wait`, "--tty=false", syscall.SIGINT, 3, "saved\n"},
	} {
		p := u.startScript(test.script, test.flag)
		p.signalGroup(test.signal)
		equal(t, "the code of "+test.script, p.exitCode(), test.code)
		contains(t, p.String(), test.output)
		equal(t, "something is left of "+test.script, runs("sleep 9000"), false)
	}

	equal(t, "the code of a command that ignores Ctrl-C", deaf.exitCode(), 130)
	equal(t, "it still runs", runs("sleep 8000"), false)
	sandbox.Eventually(t, func() error { return unless(!runs("sleep 8001"), "the abandoned command still runs") })
	equal(t, "the background command still runs", runs("sleep 7000"), true)
	equal(t, "the command of another exec still runs", runs("sleep 7001"), true)
	must(t, bystander.Process.Signal(syscall.SIGTERM))
	equal(t, "the code after SIGTERM to podscale alone", bystander.exitCode(), 143)

	const echo = `cat; printf "[%s]" "$@" >&2; exit 137`
	r := finish(u.command("exec", "box", "--", "sh", "-c", echo, "-", "", "a\n'b", "*"), "\x00in")
	equal(t, "an undisturbed result", r, result{"\x00in", "[][a\n'b][*]", 137})
	r = u.try("exec", "box", "--", "no-such-program")
	equal(t, "the code for a missing program", r.code, 1)
	contains(t, r.stderr, "running no-such-program")

	u.run("exec", "box", "--", "rm", "/bin/sh")
	equal(t, "the result with no shell", finish(u.command("exec", "box", "--", "cat"), "in"), result{"in", "", 0})
	shellless := u.start("exec", "box", "--", "ash", "-c", "echo ready; sleep 6000")
	shellless.await("ready")
	must(t, shellless.Process.Signal(os.Interrupt))
	equal(t, "the code with no shell", shellless.exitCode(), 1)
	contains(t, shellless.String(), "interrupted")
}
