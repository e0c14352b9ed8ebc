package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/test/sandbox"
)

func TestValidateSaysWhatEachMountHolds(t *testing.T) {
	u := &user{t: t, namespace: "offline", bin: sandbox.Build(t, "./cmd/...")}
	file := u.file(`
cluster_name: c
framework: none
file_mounts: {/code: project, /key: project/id.pem}
rsync_exclude: ["*.pem"]
rsync_filter: [.gitignore]
available_node_types: {w: {node_config: {image: busybox, command: [sleep, "1"]}}}
`)
	project := filepath.Join(filepath.Dir(file), "project")
	must(t, os.MkdirAll(filepath.Join(project, "sub"), 0o755))
	for name, text := range map[string]string{".gitignore": ".env\n", "sub/.env": "a", "id.pem": "b", "sub/c": "123"} {
		must(t, os.WriteFile(filepath.Join(project, name), []byte(text), 0o644))
	}
	contains(t, u.run("validate", file), "/code holds 2 files and 8 bytes", "/key holds 0 files and 0 bytes")
	got := decode[struct{ Mounts []autoscaler.Mount }](t, u.run("validate", file, "-o", "json")).Mounts
	equal(t, "the first mount", got[0], autoscaler.Mount{Remote: "/code", Local: "project", Files: 2, Bytes: 8})
}
