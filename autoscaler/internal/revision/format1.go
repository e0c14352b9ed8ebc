package revision

import (
	"embed"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// process has the fields that provider.Process had in format 1. Their names and their order are hashed.
type process struct {
	Command, Args []string
	Wrapper       []string
	Files         archive
	Env           map[string]string
	Aliases       map[string]string
	TokenEnv      string
	Ports         []port
	BeforeStop    []string
	SharedMemory  bool
	RunOnce       bool
	ManagesNodes  bool
}

type archive struct {
	Digest string `json:"digest"`
	Size   int    `json:"size"`
}

type port struct {
	Name   string
	Number int
}

//go:embed format1/*.txt
var scripts embed.FS

// script returns one of the scripts of format 1.
func script(name string) string {
	text, _ := scripts.ReadFile("format1/" + name + ".txt") // The golden revisions would show a wrong name.
	return string(text)
}

// addSetup adds the file mounts and the setup commands.
func (p *process) addSetup(cluster *config.Cluster, nodeType config.NodeType, files provider.Files) {
	if len(cluster.FileMounts)+len(nodeType.SetupCommands) == 0 {
		return
	}
	text := script("login_shell")
	if len(cluster.FileMounts) > 0 {
		p.Files = archive{Digest: files.Digest, Size: files.Size}
		text += script("unpack")
		for i, mount := range cluster.FileMounts {
			base := mount.Local[strings.LastIndexByte(mount.Local, '/')+1:]
			text += fmt.Sprintf("place %d %s %s\n", i, quote(mount.Remote), quote(base))
		}
		text += `rm -rf "$files"` + "\n"
	}
	if len(nodeType.SetupCommands) > 0 {
		text += steps("setup command", nodeType.SetupCommands) + `login 'exec "$@"' "$@"`
	} else {
		text += `exec "$@"`
	}
	p.Wrapper = []string{"sh", "-c", text, "podscale"}
}

func steps(what string, commands []string) string {
	var text strings.Builder
	for i, command := range commands {
		fmt.Fprintf(&text, "step '%s %d' %s\n", what, i+1, quote(command))
	}
	return text.String()
}

var needsNoQuotes = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func quote(text string) string {
	if needsNoQuotes.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// resources returns the pod's resources, overridden by those that the node type states.
func resources(nodeType config.NodeType, shape provider.Shape) map[string]float64 {
	all := map[string]float64{}
	maps.Copy(all, shape.Resources)
	maps.Copy(all, nodeType.Resources)
	return all
}
