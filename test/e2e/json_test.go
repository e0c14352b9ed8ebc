package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/podscale/podscale/test/sandbox"
)

// shapeOf adds the path and the type of each value in some decoded JSON to a set.
func shapeOf(value any, path string, shape map[string]bool) {
	shape[fmt.Sprintf("%s (%T)", path, value)] = true
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			shapeOf(inner, path+"."+key, shape)
		}
	case []any:
		for _, inner := range value {
			shapeOf(inner, path+"[]", shape)
		}
	}
}

// keepsShape fails the test if a field of the released JSON is missing from the current JSON, or has another type.
func keepsShape(t *testing.T, name, released, current string) {
	t.Helper()
	before, now := map[string]bool{}, map[string]bool{}
	shapeOf(decode[any](t, released), "", before)
	shapeOf(decode[any](t, current), "", now)
	for _, path := range slices.Sorted(maps.Keys(before)) {
		if !now[path] {
			t.Errorf("%s has lost %s", name, path)
		}
	}
}

// firstJSON returns the first JSON value that a long-running command prints, and then kills the command.
func (u *user) firstJSON(args ...string) string {
	u.t.Helper()
	cmd := u.command(append(args, "-o", "json")...)
	stdout, err := cmd.StdoutPipe()
	must(u.t, err)
	must(u.t, cmd.Start())
	var value json.RawMessage
	err = json.NewDecoder(stdout).Decode(&value)
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	must(u.t, err)
	return string(value)
}

// unsampledJSON runs each command that needs a cluster and has no sample in testdata/released.
// It returns their JSON output by name.
func (u *user) unsampledJSON() map[string]string {
	outputs := map[string]string{}
	record := func(name string, args ...string) {
		outputs[name] = u.run(append(args, "-o", "json")...)
	}
	file := example("pods/cluster.yaml")
	record("up --dry-run", "up", file, "--dry-run")
	u.run("up", file, "--no-autoscale")
	record("scale", "scale", "pool", "worker=1:2", "--wait")
	record("request", "request", "pool", "--cpus", "1", "--wait")
	record("wait", "wait", "pool")
	outputs["status --watch"] = u.firstJSON("status", "pool", "--watch")
	worker := u.pods(workers)[0]
	record("nodes ip", "nodes", "ip", "pool", worker)
	outputs["forward"] = u.firstJSON("forward", "pool", "--node", worker, "0:80")
	record("nodes create", "nodes", "create", "pool", "--type", "worker")

	gizmo := u.file("{apiVersion: json.example.org/v1, kind: Gizmo, metadata: {name: g}, spec: {size: 2}}")
	record("objects apply", "objects", "apply", gizmo)
	record("objects list", "objects", "list", "gizmos")
	record("objects get", "objects", "get", "gizmo/g")
	record("objects scale", "objects", "scale", "gizmo/g", "--replicas", "1")
	record("objects delete", "objects", "delete", "gizmo/g")

	outputs["a logged error"] = u.try("status", "nobody", "--log-format", "json").stderr
	return outputs
}

func TestJSONOutputWithoutASampleKeepsTheLastReleasesFields(t *testing.T) {
	releasePrograms := sandbox.ReleasePrograms(t)
	u := onControlPlane(t)
	u.box.Kubectl(t, smallCRD("json.example.org", "Gizmo", ".spec.size"), "apply", "-f", "-")
	u.box.AwaitKinds(t, "gizmos")
	released := newUser(t, u.box).withPrograms(releasePrograms).unsampledJSON()
	for name, current := range u.unsampledJSON() {
		keepsShape(t, name, released[name], current)
	}
}
