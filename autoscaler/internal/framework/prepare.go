package framework

import (
	"fmt"
	"strings"

	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/internal/shell"
	"github.com/podscale/podscale/provider"
)

// LeftOutSuffix follows a mount's index in the name of an entry of the archive, to say that the mount is left out.
const LeftOutSuffix = ".left-out"

// unpackFiles extracts the archive of the file mounts into a temporary directory. It also defines the shell function
// `place INDEX DESTINATION NAME`, which copies one mount from there to its destination. It skips a mount
// of a single file that rsync_exclude leaves out.
const unpackFiles = `unwritable() {
  set -- "$1 as user $(id -u)"
  [ -w ~ ] || set -- "$1, who cannot write to its home, $HOME"
  echo "podscale: file_mounts: cannot write $1" >&2; exit 1
}
files=$(mktemp -d) || unwritable "${TMPDIR:-/tmp}"
cat ` + provider.FilesDir + `/[0-9]* | tar -xzmof - -C "$files" || exit
place() {
  [ ! -e "$files/$1` + LeftOutSuffix + `" ] || return 0
  case $2 in "~" | "~/"*) set -- "$1" "$HOME${2#"~"}" "$3" ;; /*) ;; *) set -- "$1" "$HOME/$2" "$3" ;; esac
  if [ -d "$files/$1" ]; then mkdir -p "$2" && cp -RPf "$files/$1/." "$2"
  else case $2 in */) set -- "$1" "$2$3" ;; esac; mkdir -p "${2%/*}/" && cp -f "$files/$1" "$2"
  fi || unwritable "$2"
}
`

// sourceFirst runs its first argument as a script. An interactive bash announces each background job and its own
// exit, except in a file that it sources.
const sourceFirst = `podscale_script=$1; shift
if [ -n "$BASH_VERSION" ]; then eval '. <(printf %s "$podscale_script")'; else eval "$podscale_script"; fi`

// saveCommand moves the script's arguments, which are the node's command, into variables. A setup command in the same
// shell could otherwise change them, or take them for its own, as conda's `activate` does.
const saveCommand = `podscale_count=0 podscale_command=
for podscale_word; do
  podscale_count=$((podscale_count + 1))
  eval "podscale_$podscale_count=\$podscale_word"
  podscale_command="$podscale_command \"\$podscale_$podscale_count\""
done
set --
`

const (
	// preparedFile marks a node whose file mounts and setup commands are done. Its folder is the one that is writable
	// in nearly every container. It may be the machine's own, so the name is the node's.
	preparedFile = `"/dev/shm/podscale-prepared-$PODSCALE_NODE_ID"`
	// The file outlives a container that is restarted in place.
	markUnprepared = "rm -f " + preparedFile + " 2>/dev/null\n"
	markPrepared   = "true 2>/dev/null >" + preparedFile + "\n"
	isPrepared     = "[ -e " + preparedFile + " ] || [ ! -w /dev/shm ]"
)

// Prepare wraps a node's process in a script that first unpacks the file mounts and runs the setup commands.
func Prepare(process *provider.Process, cluster *config.Cluster, t config.NodeType, files provider.Files) {
	sharesShell := cluster.SharedShell && len(t.SetupCommands)+len(t.StartCommands) > 0
	if len(cluster.FileMounts)+len(t.SetupCommands) == 0 && !sharesShell {
		return
	}
	script := ExitOnTerm
	finish := ""
	// A framework tells when its node has started. Without one, a node would be ready while its setup can still fail.
	if cluster.Framework == config.None {
		script += markUnprepared
		finish = markPrepared
		process.StartCheck = []string{"sh", "-c", isPrepared}
	}
	if len(cluster.FileMounts) > 0 {
		process.Files = files
		script += placeMounts(cluster.FileMounts)
	}
	switch {
	case sharesShell:
		script += loginShell + "login " + shell.Word(sourceFirst) + " " + shell.Word(sharedScript(t, finish)) + ` "$@"`
	case len(t.SetupCommands) > 0:
		// What the setup commands installed may be only on the PATH of a login shell.
		script += loginShell + separateSteps("setup command", t.SetupCommands) + finish + `login 'exec "$@"' "$@"`
	default:
		script += finish + `exec "$@"`
	}
	process.Wrapper = []string{"sh", "-c", script, "podscale"}
}

func placeMounts(mounts []config.FileMount) string {
	script := unpackFiles
	for i, mount := range mounts {
		baseName := mount.Local[strings.LastIndexByte(mount.Local, '/')+1:]
		script += fmt.Sprintf("place %d %s %s\n", i, shell.Word(mount.Remote), shell.Word(baseName))
	}
	return script + `rm -rf "$files"` + "\n"
}

// sharedScript returns the script of the one shell that runs a type's setup commands, then finish, and then its
// arguments.
func sharedScript(t config.NodeType, finish string) string {
	script := ExitOnTerm + saveCommand + sharedSteps("setup command", t.SetupCommands) + finish
	if len(t.StartCommands) > 0 {
		// The command is `bash -c SCRIPT`. A new shell would lack the functions, and the variables not exported.
		return script + `eval "$podscale_3"`
	}
	return script + `eval "exec $podscale_command"`
}
