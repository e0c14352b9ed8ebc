package framework

import (
	"strings"

	"github.com/podscale/podscale/internal/shell"
	"github.com/podscale/podscale/provider"
)

// Where a job's inputs are, once a driver or a node has unpacked them.
const (
	// JobWorkdir is the work folder.
	JobWorkdir = provider.JobScratchDir + "/work"
	// JobArchive is the archive itself.
	JobArchive = provider.JobScratchDir + "/inputs.tar.gz"
	// JobMain is the script that prepares and runs the command.
	JobMain = provider.JobScratchDir + "/main.sh"
	// JobPrepare is the first part of that. It sets the variables, enters the work folder and installs the packages.
	JobPrepare = provider.JobScratchDir + "/prepare.sh"
)

// MarkStarted is the line of a driver's script that comes just before the command.
const MarkStarted = "{ date +%s || echo started; } >" + provider.DriverStartedFile + " 2>/dev/null\n"

// Work is what a job brings to its driver and to the workers.
type Work struct {
	// ID is the job's.
	ID      string
	Command []string
	// Files has a digest of each file in the work folder, by its path there. It is nil if there is no work folder.
	Files map[string]string
	Env   map[string]string
	// Requirements are the lines of a requirements file. WorkdirVariable stands in them for the work folder.
	Requirements []string
	// These are those of the file's job key.
	RuntimeEnv []byte
	Metadata   map[string]string
	Resources  map[string]float64
}

// WorkdirVariable names the variable that pip replaces with the work folder. It is the one that Ray sets.
const WorkdirVariable = "RAY_RUNTIME_ENV_CREATE_WORKING_DIR"

// Launch is a framework's part of a driver.
type Launch struct {
	// Script runs after [JobPrepare], with the command as its arguments. It must end by running that, after
	// [MarkStarted].
	Script string
	// Files are unpacked into [provider.JobScratchDir].
	Files map[string][]byte
	// InstallsPackages says that the framework installs the requirements for the driver too.
	InstallsPackages bool
}

// JobLauncher is an optional interface for a [Framework] that connects a driver, and brings its work to the workers.
type JobLauncher interface {
	Launch(work Work) (Launch, error)
}

// unpackInputs unpacks a job's inputs.
const unpackInputs = "cat " + provider.JobInputsDir + "/[0-9]* >" + JobArchive + " &&\n" +
	"  tar -xzmof " + JobArchive + " -C " + provider.JobScratchDir + " || exit\n"

// superviseDriver runs its arguments. All output goes through one pipe, so that it stays in order.
//
// It hands SIGTERM on to its whole process group and waits for all of that, because the command may be a shell, which
// would not hand it on. With a log volume, it also waits a while for tee, whose pipe a leftover process may hold.
//
// When a container exits, containerd may drop the output that is still in its pipes. So the script ends by writing more
// zero bytes than those hold, which pushes the real output through. Package joblog leaves them out.
const superviseDriver = `exec 2>&1 9>&1
push() { dd if=/dev/zero bs=65536 count=4 >&9 2>/dev/null; }
trap push EXIT
` + ExitOnTerm + `if [ -n "$podscale_log" ]; then
  mkdir -p "${podscale_log%/*}" && true >>"$podscale_log" && mkfifo ` + provider.JobScratchDir + `/output ||
    { echo "podscale: cannot write to the job's log_volume as user $(id -u)"; exit 1; }
  (trap '' TERM; exec tee -a "$podscale_log" <` + provider.JobScratchDir + `/output) &
  tee=$!
  exec >` + provider.JobScratchDir + `/output 2>&1
  trap 'exec >/dev/null 2>&1; (sleep 5; kill -KILL $tee) & wait $tee; push' EXIT
fi
others_run() {
  read -r line </proc/$$/stat; set -- ${line##*) }; group=$3
  for file in /proc/[0-9]*/stat; do
    { read -r line <"$file"; } 2>/dev/null || continue
    set -- "${line%% *}" ${line##*) }
    [ "$4" != "$group" ] || [ "$2" = Z ] || [ "$1" = $$ ] || [ "$1" = "$tee" ] || [ "$1" = "$PPID" ] || return 0
  done
  return 1
}
` + unpackInputs + `"$@" 9>&- &
child=$!
trap 'trap "" TERM; stopping=1; kill -TERM 0' TERM
wait $child 2>/dev/null
code=$?
while [ -n "$stopping" ] && others_run; do sleep 0.1; done
exit $code`

// DriverCommand returns the command of a driver. prepare is the wrapper of [Prepare], and logFile may be empty.
func DriverCommand(prepare []string, logFile string) []string {
	script := "podscale_log=" + shell.Word(logFile) + "\n" + superviseDriver
	return append(append([]string{"sh", "-c", script, "podscale"}, prepare...), "sh", JobMain)
}

// JobWrapper returns the wrapper with which a plain pod gets a job's work before its own command starts.
func JobWrapper() []string {
	script := strings.Join([]string{ExitOnTerm + unpackInputs, ". " + JobPrepare + "\n", `exec "$@"`}, "")
	return []string{"sh", "-c", script, "podscale"}
}
