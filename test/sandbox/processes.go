package sandbox

import (
	"os/exec"
	"strconv"
	"strings"
)

// processes lists a column of ps for every process, by id.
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
	commands := processes("args")
	for pid, parent := range processes("ppid") {
		if parent == strconv.Itoa(host) && strings.HasSuffix(commands[pid], "podscale-provider-kubernetes") {
			return pid
		}
	}
	panic("process " + strconv.Itoa(host) + " has no plugin")
}

// Running reports whether a process exists and has not ended.
func Running(pid int) bool {
	state := processes("stat")[pid]
	return state != "" && state[0] != 'Z'
}
