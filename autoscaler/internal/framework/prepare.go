package framework

import (
	"fmt"
	"strings"

	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/internal/shell"
	"github.com/podscale/podscale/provider"
)

// LoginShell defines `login COMMAND ARG...`, which turns into a shell like the one that Ray's launcher gives users'
// commands, and `step COMMAND`, which runs one there and ends the node if it fails. The shell is interactive because
// ~/.bashrc does nothing otherwise; its complaint that there is no terminal is thrown away. /etc/profile may reset the image's PATH.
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

// Steps is a script that runs commands in turn. Messages name a command by its number: its text may hold a secret.
func Steps(what string, commands []string) string {
	var script strings.Builder
	for i, command := range commands {
		fmt.Fprintf(&script, "step '%s %d' %s\n", what, i+1, shell.Word(command))
	}
	return script.String()
}

const unpack = `files=$(mktemp -d) && cat ` + provider.FilesDir + `/[0-9]* | tar -xzmof - -C "$files" || exit
place() {
  case $2 in "~" | "~/"*) set -- "$1" "$HOME${2#"~"}" "$3" ;; /*) ;; *) set -- "$1" "$HOME/$2" "$3" ;; esac
  if [ -d "$files/$1" ]; then mkdir -p "$2" && cp -RPf "$files/$1/." "$2"
  else case $2 in */) set -- "$1" "$2$3" ;; esac; mkdir -p "${2%/*}/" && cp -f "$files/$1" "$2"
  fi || { echo "podscale: file_mounts: cannot write $2" >&2; exit 1; }
}
`

// Prepare has a node unpack the file mounts and run its setup commands before its process starts.
func Prepare(process *provider.Process, cluster *config.Cluster, t config.NodeType, files provider.Files) {
	if len(cluster.FileMounts)+len(t.SetupCommands) == 0 {
		return
	}
	script, finish := LoginShell, `exec "$@"`
	if len(cluster.FileMounts) > 0 {
		process.Files, script = files, script+unpack
		for i, mount := range cluster.FileMounts {
			script += fmt.Sprintf("place %d %s %s\n", i, shell.Word(mount.Remote), shell.Word(mount.Local[strings.LastIndexByte(mount.Local, '/')+1:]))
		}
		script += `rm -rf "$files"` + "\n"
	}
	if len(t.SetupCommands) > 0 { // what they installed may be on the login shell's PATH only
		finish = `login 'exec "$@"' "$@"`
	}
	process.Wrapper = []string{"sh", "-c", script + Steps("setup command", t.SetupCommands) + finish, "podscale"}
}
