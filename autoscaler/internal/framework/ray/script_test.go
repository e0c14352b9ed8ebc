package ray

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// standIn takes the place of `ray`. It prints what it was started with, and fails so that no script waits for Ray.
const standIn = `#!/bin/sh
echo "program=$0"
echo "flags=$*"
echo "folder=$PWD"
echo "files=$(ulimit -Sn)"
env
exit 7
`

// node runs the command of a head on this machine, in a home of its own.
type node struct {
	t    *testing.T
	home string
	env  []string
	// before is a script that runs first, such as one that lowers a limit.
	before string
}

func newNode(t *testing.T) *node {
	t.Parallel()
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	n := &node{t: t, home: home}
	n.write("venv/bin/ray", standIn)
	n.env = []string{"HOME=" + home, "PATH=" + home + "/venv/bin:" + home + "/conda/bin:/usr/bin:/bin"}
	return n
}

func (n *node) write(name, content string) {
	n.t.Helper()
	// A child writes the file, since a descriptor that a parallel test's child inherits would keep it from running.
	cmd := exec.Command("sh", "-c", `mkdir -p "${0%/*}" && cat >"$0" && chmod +x "$0"`, filepath.Join(n.home, name))
	cmd.Stdin = strings.NewReader(content)
	if err := cmd.Run(); err != nil {
		n.t.Fatal(err)
	}
}

// parse returns a cluster that has some top-level keys, and whose only type is a head with some further keys.
func parse(t *testing.T, topLevel, headKeys string) *config.Cluster {
	t.Helper()
	text := "cluster_name: c\nhead_node_type: h\navailable_node_types:\n  h: {node_config: {}, " + headKeys + "}\n"
	cluster, err := config.Parse("cluster.yaml", []byte(text+topLevel), config.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return cluster
}

// run returns the output and the exit code of the head's command.
func (n *node) run(topLevel, headKeys string) (string, int) {
	n.t.Helper()
	cluster := parse(n.t, topLevel, headKeys)
	process := Framework{}.Start(cluster, cluster.NodeTypes[0], provider.Shape{}).Process
	framework.Prepare(&process, cluster, cluster.NodeTypes[0], provider.Files{})
	first := []string{"-c", n.before + "\n" + `exec "$@"`, "test"}
	cmd := exec.Command("sh", slices.Concat(first, process.Wrapper, process.Command)...)
	cmd.Dir = os.TempDir()
	cmd.Env = n.env
	output, _ := cmd.CombinedOutput()
	return strings.ReplaceAll(string(output), n.home, "~"), cmd.ProcessState.ExitCode()
}

// prints checks that the head's command prints some texts, and returns all that it printed.
func (n *node) prints(topLevel, headKeys string, texts ...string) string {
	n.t.Helper()
	output, _ := n.run(topLevel, headKeys)
	for _, text := range texts {
		if !strings.Contains(output, text) {
			n.t.Errorf("with %q, %q is not in:\n%s", topLevel+headKeys, text, output)
		}
	}
	return output
}

const (
	shared      = "setup_shell: shared\n"
	ownCommands = "head_start_ray_commands: [ray start --head]\n"
)

func TestOnlyASharedShellCarriesTheSetupToRay(t *testing.T) {
	n := newNode(t)
	n.write("other/bin/ray", standIn)
	n.write("other/activate", `export PATH=~/other/bin:$PATH GIVEN=$#`)
	setup := `setup_commands: ["set -eu; export A='a b' # why", cd ~/other, source ~/other/activate, set -- x]` + "\n"
	carried := []string{"\nA=a b\n", "folder=~/other\n", "program=~/other/bin/ray\n", "\nGIVEN=0\n"}
	n.prints(shared+setup, `start_flags: ["--x=it's $A"]`, append(carried, " --x=it's $A\n")...)
	n.prints(shared+setup+ownCommands, "", carried...)
	n.prints(shared+`setup_commands: [N=3]
head_start_ray_commands: [M=4, ray start --n=$N$M]`, "", "flags=start --n=34\n")
	if output := n.prints(setup, "", "program=~/venv/bin/ray\n"); strings.Contains(output, "\nA=") {
		t.Errorf("separate shells passed on a variable:\n%s", output)
	}
}

func TestATraceThatASetupCommandTurnsOnEndsWithTheSetup(t *testing.T) {
	output := newNode(t).prints(shared+`setup_commands: ["set -x; echo traced"]`+"\n"+ownCommands, "", "echo traced")
	if strings.Contains(output, "auth_token") {
		t.Errorf("the lines that handle the token were traced:\n%s", output)
	}
}

func TestAFailingCommandEndsTheNodeWithItsNumberAndCode(t *testing.T) {
	n := newNode(t)
	for _, mode := range []string{"", shared} {
		for _, command := range []string{"(exit 3)", "exit 3", "set -e; (exit 3); echo on"} {
			for key, what := range map[string]string{"setup_commands": "setup", "head_start_ray_commands": "start"} {
				output, code := n.run(mode+key+`: ["true", "`+command+`", echo on]`, "")
				last := "podscale: " + what + " command 2 failed with code 3\n"
				if mode != shared {
					output = strings.TrimPrefix(output, "logout\n") // A login shell answers `exit` with this.
				}
				if code != 3 || output != last {
					t.Errorf("%s%s with %q: code %d, and:\n%s", mode, key, command, code, output)
				}
			}
		}
	}
}

func TestAFailureNamesAHomeThatCannotBeWritten(t *testing.T) {
	n := newNode(t)
	n.env = append(n.env, "HOME=/nowhere")
	want := "failed with code 1; user " + strconv.Itoa(os.Getuid()) + " cannot write to its home, /nowhere\n"
	n.prints("setup_commands: [touch ~/x]", "", want)
	n.prints(shared+"setup_commands: [touch ~/x]", "", want)
}

func TestALoginShellKeepsTheOrderOfTheImagesPath(t *testing.T) {
	n := newNode(t)
	n.write("conda/bin/ray", standIn)
	const want = "\nPATH=~/new bin:~/venv/bin:~/conda/bin:/usr/bin:/bin"
	for _, bashrc := range []string{
		`export PATH="$HOME/conda/bin:$HOME/new bin:$PATH:/last"`,
		`export PATH="$HOME/conda/bin:$HOME/new bin:/bin"`,
	} {
		n.write(".bashrc", bashrc)
		for _, keys := range []string{"setup_commands: [ls ~]", shared + "setup_commands: [ls ~]", ownCommands} {
			n.prints(keys, "", "program=~/venv/bin/ray\n", want)
		}
	}
}

func TestTheLimitOnOpenFilesRisesAsFarAsAllowed(t *testing.T) {
	n := newNode(t)
	n.before = "ulimit -Sn 1024 && ulimit -Hn 8192 || exit"
	want := "files=8192\n"
	if exec.Command("sh", "-c", n.before+"; ulimit -Hn 65536").Run() == nil {
		want = "files=65536\n" // This user may raise the hard limit too.
	}
	for _, keys := range []string{"", ownCommands, shared + ownCommands} {
		n.prints(keys, "", want)
	}
}

func TestTheDashboardBindsByTheFamilyOfTheNodesAddress(t *testing.T) {
	n := newNode(t)
	n.env = append(n.env, "PODSCALE_NODE_IP=192.0.2.1")
	n.prints("", "", "--node-ip-address=192.0.2.1 --dashboard-host=0.0.0.0\n")
	n.env = append(n.env, "PODSCALE_NODE_IP=2001:db8::1")
	n.prints("", "", "--node-ip-address=2001:db8::1 --dashboard-host=::\n")
}

func TestRayGetsTheMetricsPortUnlessItIsTaken(t *testing.T) {
	n := newNode(t)
	n.env = append(n.env, "PODSCALE_METRICS_PORT=0") // Nothing can listen there.
	n.prints("", "start_flags: [--metrics-export-port=9]", " --metrics-export-port=0 --metrics-export-port=9\n")

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	n.env = append(n.env, "PODSCALE_METRICS_PORT="+port)
	n.prints("", "", "port "+port+" is taken", "--dashboard-host=0.0.0.0\n")
}

func TestTheMetricsPortFollowsTheStartFlags(t *testing.T) {
	for flags, want := range map[string]int{
		"":                              8080,
		"--metrics-export-port, '9000'": 9000,
		"--metrics-export-port=8080":    8080,
		"--dashboard-port=8080":         0,
		"--min-worker-port=8000":        0,
	} {
		if got := metricsPort(parse(t, "", "start_flags: ["+flags+"]").NodeTypes[0]); got != want {
			t.Errorf("with %q: got %d, want %d", flags, got, want)
		}
	}
}
