package framework

import (
	"fmt"
	"strings"

	"github.com/podscale/podscale/internal/shell"
)

// ExitOnTerm lets SIGTERM end a script. A container's first process ignores a signal for which it has no handler.
const ExitOnTerm = "trap 'exit 143' TERM\n"

// loginShell defines the shell function `login SCRIPT ARG...`. It replaces the current shell with a login shell that
// runs SCRIPT, like the shell in which Ray's launcher runs users' commands.
//
// The shell is interactive because ~/.bashrc usually does nothing otherwise, and its warning that there is no
// terminal is discarded. The image's PATH is restored, because /etc/profile may reset it. Only folders that are new
// to it may then come before it: Ray's image puts conda first in ~/.bashrc, which would hide a virtual environment.
const loginShell = `login() {
  export PODSCALE_PATH="$PATH"
  script='exec 2>&3 3>&-; case :$PATH: in *:"$PODSCALE_PATH":*) ;; *) PATH=$PODSCALE_PATH:$PATH ;; esac
[ -z "$BASH_VERSION" ] || [ ! -f ~/.bashrc ] || . ~/.bashrc
podscale_path() {
  case :$PATH: in *:"$PODSCALE_PATH":*) set -- ":$PATH:" ;; *) set -- ":$PATH:$PODSCALE_PATH:" ;; esac
  set -- "${1%%:"$PODSCALE_PATH":*}:" "$PODSCALE_PATH:${1#*:"$PODSCALE_PATH":}"
  PATH=
  while [ -n "$1" ]; do
    [ -z "${1%%:*}" ] || case :$PODSCALE_PATH: in *:"${1%%:*}":*) ;; *) PATH=$PATH${1%%:*}: ;; esac
    set -- "${1#*:}" "$2"
  done
  PATH=$PATH${2%:}
}
podscale_path
'$1
  shift
  command -v bash >/dev/null && exec bash --login -i -c "$script" bash "$@" 3>&2 2>/dev/null
  exec sh -l -c "$script" sh "$@" 3>&2
}
`

// reportFailure defines the shell function `podscale_failed NAME CODE`. It mentions a home that cannot be written,
// which is why `pip install` fails where the cluster, as OpenShift does, runs an image as another user than its own.
const reportFailure = `podscale_failed() {
  [ -w ~ ] || set -- "$1" "$2; user $(id -u) cannot write to its home, $HOME"
  echo "podscale: $1 failed with code $2" >&2
}
`

// separateSteps returns a script that runs each command in a login shell of its own, and exits if one fails. It needs
// [loginShell] before it. A command is identified by its number, because its text may contain a secret.
func separateSteps(what string, commands []string) string {
	var script strings.Builder
	script.WriteString(reportFailure + `step() {
  login "$2" &
  wait $! || { code=$?; podscale_failed "$1" $code; exit $code; }
}
`)
	for i, command := range commands {
		fmt.Fprintf(&script, "step '%s %d' %s\n", what, i+1, shell.Word(command))
	}
	return script.String()
}

// sharedSteps is like [separateSteps], but runs the commands in the current shell. A trap reports the failure, since
// a command may also end that shell itself, by `exit` or under `set -e`.
func sharedSteps(what string, commands []string) string {
	var script strings.Builder
	script.WriteString(reportFailure)
	script.WriteString(`trap 'podscale_code=$?; [ $podscale_code = 0 ] || ` +
		`podscale_failed "$podscale_step" $podscale_code' EXIT` + "\n")
	for i, command := range commands {
		fmt.Fprintf(&script, "podscale_step='%s %d'\neval %s\n", what, i+1, shell.Word(command))
		script.WriteString("podscale_code=$?; [ $podscale_code = 0 ] || exit $podscale_code\n")
	}
	// A trace that a command has turned on would print the cluster's token, which later lines handle.
	script.WriteString("trap - EXIT; set +euxv\n")
	return script.String()
}

// StartSteps returns a script that runs a user's start commands in order, and exits if one fails. The process's
// command must be `bash -c` with a script that contains it, for [Prepare] to run that in a shared shell.
func StartSteps(commands []string, sharedShell bool) string {
	const what = "start command"
	if !sharedShell {
		return loginShell + separateSteps(what, commands)
	}
	// A command may block for the node's whole life, and the shell handles a signal only while it waits.
	return "(\n" + sharedSteps(what, commands) + ") &\nwait $! || exit\n"
}
