package stoppable

import (
	"context"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/podscale/podscale/provider"
)

// local runs commands on this machine, with one more variable. test/e2e has the tests on real pods.
type local struct {
	provider.Access
	variable string
}

func (l local) Exec(ctx context.Context, request provider.ExecRequest) (int, error) {
	cmd := exec.CommandContext(ctx, request.Command[0], request.Command[1:]...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), l.variable}
	cmd.Stdout = request.Stdout
	err := cmd.Run()
	if cmd.ProcessState == nil {
		return 0, err
	}
	return cmd.ProcessState.ExitCode(), nil
}

func TestACommandGetsEveryVariableOfItsContainer(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the check reads Linux's /proc")
	}
	for _, name := range []string{"PLAIN", "spark.master", "with-dash"} {
		var out strings.Builder
		request := provider.ExecRequest{Command: []string{"printenv", name}, Stdout: &out}
		l := newLaunch(local{variable: name + "=a\nb"}, request)
		if code, err := l.run(t.Context()); code != 0 || err != nil || out.String() != "a\nb\n" {
			t.Errorf("%s: got %q, the code %d and the error %v", name, &out, code, err)
		}
		if name == "PLAIN" && !isClosed(l.started) {
			t.Error("a command with plain variables cannot be stopped")
		}
	}
}
