package sandbox

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// processes returns one column of ps for every process, by process id.
func processes(column string) map[int]string {
	out, _ := exec.Command("ps", "-A", "-o", "pid=", "-o", column+"=").Output()
	values := map[int]string{}
	for line := range strings.Lines(string(out)) {
		id, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		pid, _ := strconv.Atoi(id)
		values[pid] = strings.TrimSpace(value)
	}
	return values
}

// PluginOf returns the id of the Kubernetes plugin that a process has started. It panics if there is none.
func PluginOf(host int) int {
	if pid := descendant(host, "podscale-provider-kubernetes"); pid != 0 {
		return pid
	}
	panic("process " + strconv.Itoa(host) + " has no plugin")
}

// KillPlugin kills the Kubernetes plugin that a process has started, and reports whether there was one.
func KillPlugin(host int) bool {
	pid := descendant(host, "podscale-provider-kubernetes")
	return pid != 0 && syscall.Kill(pid, syscall.SIGKILL) == nil
}

// Pause stops a process, its plugin or both, as Ctrl-Z or a frozen machine does, and returns what lets them go on.
func Pause(host int, pauseHost, pausePlugin bool) (resume func()) {
	var pids []int
	if pauseHost {
		pids = append(pids, host)
	}
	if plugin := descendant(host, "podscale-provider-kubernetes"); pausePlugin && plugin != 0 {
		pids = append(pids, plugin)
	}
	// Unlike a bare id, a handle cannot come to name another process once this one has ended.
	var paused []*os.Process
	for _, pid := range pids {
		if process, err := os.FindProcess(pid); err == nil && process.Signal(syscall.SIGSTOP) == nil {
			paused = append(paused, process)
		}
	}
	return sync.OnceFunc(func() {
		for _, process := range paused {
			_ = process.Signal(syscall.SIGCONT)
		}
	})
}

// descendant returns the id of a process that runs a program and descends from ancestor, or 0 if there is none.
func descendant(ancestor int, program string) int {
	parents := processes("ppid")
	for pid, command := range processes("args") {
		path, _, _ := strings.Cut(command, " ")
		if filepath.Base(path) != program {
			continue
		}
		for above := pid; above > 1; {
			above, _ = strconv.Atoi(parents[above])
			if above == ancestor {
				return pid
			}
		}
	}
	return 0
}

// APIServer returns the process id of the sandbox's API server, or 0 if it is not running.
func (s *Sandbox) APIServer() int { return descendant(s.process.Process.Pid, "kube-apiserver") }

// RestartAPIServer kills the sandbox's API server, and waits until the next one is ready.
func (s *Sandbox) RestartAPIServer(t testing.TB) {
	t.Helper()
	pid := s.APIServer()
	Must(t, Unless(pid != 0, "the sandbox has no API server"))
	Must(t, syscall.Kill(pid, syscall.SIGKILL))
	Eventually(t, func() error {
		if Running(pid) {
			return errors.New("the API server still runs")
		}
		return s.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(t.Context()).Error()
	})
}

// Running reports whether a process exists and has not ended.
func Running(pid int) bool {
	state := processes("stat")[pid]
	return state != "" && state[0] != 'Z'
}
