package framework

import (
	"fmt"
	"strings"

	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/internal/shell"
	"github.com/podscale/podscale/provider"
)

// LoginShell is a script that defines two shell functions:
//   - `login COMMAND ARG...` replaces the current shell with a login shell that runs COMMAND, like the shell in which
//     Ray's launcher runs users' commands.
//   - `step NAME COMMAND` runs COMMAND in such a shell, and exits if it fails.
//
// The shell is interactive because ~/.bashrc usually does nothing otherwise, and its warning that there is no
// terminal is discarded. The image's PATH is restored, because /etc/profile may reset it.
const LoginShell = `trap 'exit 143' TERM
login() {
  export PODSCALE_PATH="$PATH"
  script='exec 2>&3 3>&-; case :$PATH: in *:"$PODSCALE_PATH":*) ;; *) PATH=$PODSCALE_PATH:$PATH ;; esac
[ -z "$BASH_VERSION" ] || [ ! -f ~/.bashrc ] || . ~/.bashrc
'$1
  shift
  command -v bash >/dev/null && exec bash --login -i -c "$script" bash "$@" 3>&2 2>/dev/null
  exec sh -l -c "$script" sh "$@" 3>&2
}
step() {
  login "$2" &
  wait $! || { code=$?; echo "podscale: $1 failed with code $code" >&2; exit $code; }
}
`

// Steps returns a script that runs commands in order, and needs [LoginShell] before it. Its messages identify a
// command by its number, because the command's text may contain a secret.
func Steps(what string, commands []string) string {
	var script strings.Builder
	for i, command := range commands {
		fmt.Fprintf(&script, "step '%s %d' %s\n", what, i+1, shell.Word(command))
	}
	return script.String()
}

// unpackFiles extracts the archive of the file mounts into a temporary directory. It also defines the shell function
// `place INDEX DESTINATION NAME`, which copies one mount from there to its destination.
const unpackFiles = `files=$(mktemp -d) && cat ` + provider.FilesDir + `/[0-9]* | tar -xzmof - -C "$files" || exit
place() {
  case $2 in "~" | "~/"*) set -- "$1" "$HOME${2#"~"}" "$3" ;; /*) ;; *) set -- "$1" "$HOME/$2" "$3" ;; esac
  if [ -d "$files/$1" ]; then mkdir -p "$2" && cp -RPf "$files/$1/." "$2"
  else case $2 in */) set -- "$1" "$2$3" ;; esac; mkdir -p "${2%/*}/" && cp -f "$files/$1" "$2"
  fi || { echo "podscale: file_mounts: cannot write $2" >&2; exit 1; }
}
`

// Prepare wraps a node's process in a script that first unpacks the file mounts and runs the setup commands.
func Prepare(process *provider.Process, cluster *config.Cluster, t config.NodeType, files provider.Files) {
	if len(cluster.FileMounts)+len(t.SetupCommands) == 0 {
		return
	}
	script := LoginShell
	if len(cluster.FileMounts) > 0 {
		process.Files = files
		script += unpackFiles
		for i, mount := range cluster.FileMounts {
			baseName := mount.Local[strings.LastIndexByte(mount.Local, '/')+1:]
			script += fmt.Sprintf("place %d %s %s\n", i, shell.Word(mount.Remote), shell.Word(baseName))
		}
		script += `rm -rf "$files"` + "\n"
	}
	script += Steps("setup command", t.SetupCommands)
	if len(t.SetupCommands) > 0 {
		// What the setup commands installed may be only on the PATH of a login shell.
		script += `login 'exec "$@"' "$@"`
	} else {
		script += `exec "$@"`
	}
	process.Wrapper = []string{"sh", "-c", script, "podscale"}
}
